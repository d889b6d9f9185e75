/* One of the host's threads is held up inside a chunk of a pageable copy. The others go on to later chunks,
 * and that chunk's slot is neither sent nor refilled before the thread has finished with it. */
#include "base/thread.h"
#include "support/buffers.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    CHUNK_BYTES = 1 << 20,
    BYTES = 8 * CHUNK_BYTES,
    /* Long enough for the other threads to do all that they may. */
    LINGERING_NANOSECONDS = 30000000,
    PATIENCE_MILLISECONDS = 30000,
};

/* The thread that first touches the slow page stops there, until another has touched the later one. */
static unsigned char *slow_page, *later_page;
static size_t page_bytes;
static atomic_bool awaits_later, has_touched_later, was_overtaken, was_held;

static void on_fault(int signal_number, siginfo_t *fault, void *unused) {
    (void)signal_number, (void)unused;
    unsigned char *page = (unsigned char *)fault->si_addr - (uintptr_t)fault->si_addr % page_bytes;
    if (page == later_page) {
        has_touched_later = true;
    } else if (page == slow_page) {
        for (int waits = 0; awaits_later && !has_touched_later && waits < PATIENCE_MILLISECONDS; waits++)
            tow__thread_sleep(1000000);
        tow__thread_sleep(LINGERING_NANOSECONDS);
        was_overtaken = has_touched_later;
        was_held = true;
    } else {
        abort();
    }
    mprotect(page, page_bytes, PROT_READ | PROT_WRITE);
}

static void copy_past_traps(const tow_view *dst, const tow_view *src, tow_stream *stream,
                            bool must_overtake) {
    awaits_later = must_overtake;
    has_touched_later = was_overtaken = was_held = false;
    CHECK(mprotect(slow_page, page_bytes, PROT_NONE) == 0 &&
          mprotect(later_page, page_bytes, PROT_NONE) == 0);
    CHECK_OK(tow_copy(dst, src, stream, NULL));
    CHECK(was_held && (was_overtaken || !must_overtake));
}

int main(void) {
    page_bytes = (size_t)getpagesize();
    unsigned char *bytes = mmap(NULL, BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    unsigned char *expected = malloc(BYTES);
    CHECK(bytes != MAP_FAILED && expected);
    for (size_t i = 0; i < BYTES; i++)
        bytes[i] = expected[i] = (unsigned char)(1 + i % 251);
    slow_page = bytes + CHUNK_BYTES / 2;
    later_page = slow_page + 2L * CHUNK_BYTES;
    CHECK(sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO}, NULL) ==
          0);

    tow_runtime *runtime = runtime_open((tow_runtime_options){.host_threads = 4});
    tow_stream *stream = runtime_stream(runtime, 0);
    tow_buffer *wrapped;
    CHECK_OK(tow_buffer_wrap(runtime, bytes, BYTES, NULL, &wrapped));
    tow_view host = buffer_bytes(wrapped),
             device = buffer_bytes(buffer_new(runtime, TOW_MEMORY_DEVICE, BYTES, stream));
    copy_past_traps(&device, &host, stream, true);
    /* The caller may be the thread that is held, before the later chunk has arrived. */
    for (int round = 0; round < 4; round++) {
        memset(bytes, 0, BYTES);
        copy_past_traps(&host, &device, stream, false);
        CHECK(memcmp(bytes, expected, BYTES) == 0);
    }
    tow_buffer_free(wrapped);
    tow_buffer_free(device.buffer);
    tow_stream_free(stream);
    CHECK_OK(tow_close(runtime));
    free(expected);
    return 0;
}
