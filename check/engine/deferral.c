#include "check/engine/deferral.h"

#include "check/engine/log.h"
#include "check/engine/queue.h"
#include "check/engine/work.h"

#include <string.h>

enum {
    MOST_KERNELS = 64
};

typedef struct deferred_kernel {
    operation *op;
    bool has_launch;
    check_launch launch;
    size_t arguments_at;
} deferred_kernel;

static deferred_kernel kernels[MOST_KERNELS];
static size_t count;
static LIST(char) arguments;
static uint64_t their_stream;

void deferral_add(operation *kernel, uint64_t stream, const check_launch *launch) {
    deferral_turn_to(stream);
    kernels[count++] =
        (deferred_kernel){kernel, launch, launch ? *launch : (check_launch){0}, arguments.count};
    if (launch && launch->bytes) {
        arguments.items = heap_reserve(arguments.items, &arguments.room, arguments.count + launch->bytes, 1);
        memcpy(arguments.items + arguments.count, launch->arguments, launch->bytes);
        arguments.count += launch->bytes;
    }
    /* The process may be killed before they are judged. */
    log_counters()->gaps[CHECK_GAP_UNFINISHED]++;
    if (count == MOST_KERNELS)
        deferral_catch_up();
}

void deferral_catch_up(void) {
    if (!count)
        return;
    log_counters()->gaps[CHECK_GAP_UNFINISHED] -= count;
    for (deferred_kernel *each = kernels; each < kernels + count; each++) {
        each->launch.arguments = each->launch.bytes ? arguments.items + each->arguments_at : "";
        work_place(each->op, their_stream, each->has_launch ? &each->launch : NULL);
    }
    count = arguments.count = 0;
    queue_advance(false);
}

void deferral_turn_to(uint64_t stream) {
    if (stream != their_stream)
        deferral_catch_up();
    their_stream = stream;
}
