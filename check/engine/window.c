#include "check/engine/window.h"

#include "check/engine/deferral.h"
#include "check/engine/engine.h"
#include "check/engine/log.h"
#include "check/engine/order.h"
#include "check/engine/prediction.h"

/* Cost is counted in bytes touched. On an H100, recording a training step of GPT-2 or ResNet-50 takes about a
 * second, and a window is meant to last for one to three such steps. */
static const uint64_t launch_cost = 2 << 20;

enum {
    USUAL_LAUNCHES = 1 << 15,
    /* A window stays open until this many launches have brought nothing new, or it has cost this many
     * windows' worth. */
    SETTLING_LAUNCHES = 256,
    LONGEST_WINDOW = 4,
    /* Each window for something new takes a credit. They come back ever more slowly, so a program that never
     * stops changing is still mostly predicted. New shapes leave half of them for new kernels. */
    MOST_CREDITS = 8,
    SLOWEST_REFILL = 1 << 20,
};

static struct {
    bool may_close, counts_bytes;
    uint64_t usual_cost, settling_launches;
} settings;

static bool is_open = true;
static uint64_t launches, test;
static uint64_t cost, least_cost;      /* of the window that is open */
static uint64_t unsettled_to, held_to; /* numbers of launches */
static uint64_t credits = MOST_CREDITS, refilled_at, refill_launches = USUAL_LAUNCHES;

void window_allow_closing(uint64_t first_launches) {
    uint64_t count = first_launches ? first_launches : USUAL_LAUNCHES;
    settings.may_close = true;
    settings.counts_bytes = !first_launches;
    settings.usual_cost = least_cost = count * launch_cost;
    settings.settling_launches = count < SETTLING_LAUNCHES ? count : SETTLING_LAUNCHES;
}

bool window_may_close(void) {
    return settings.may_close;
}

void window_charge(const operation *kernel) {
    for (size_t i = 0; settings.counts_bytes && i < kernel->spans.count; i++)
        cost += kernel->spans.items[i].width * kernel->spans.items[i].rows;
}

uint64_t window_launches(void) {
    return launches;
}

bool window_is_open(void) {
    return is_open;
}

static void open_window(uint64_t least) {
    is_open = true;
    cost = 0;
    least_cost = least;
}

void window_hold(uint64_t more) {
    open_window(settings.usual_cost);
    held_to = launches + more > held_to ? launches + more : held_to;
}

void window_release(void) {
    held_to = 0;
}

static bool take_credit(novelty news) {
    if (credits < MOST_CREDITS && launches - refilled_at >= refill_launches) {
        credits++;
        refilled_at = launches;
        refill_launches *= refill_launches < SLOWEST_REFILL ? 2 : 1;
    }
    if (credits <= (news == NEW_KERNEL ? 0 : MOST_CREDITS / 2))
        return false;
    credits--;
    return true;
}

static bool decide(uint64_t stream, const check_launch *launch) {
    launches++;
    uint64_t present_test = __atomic_load_n(&log_counters()->test, __ATOMIC_RELAXED);
    if (present_test != test) {
        test = present_test;
        credits = MOST_CREDITS;
        open_window(settings.usual_cost);
    }
    novelty news = prediction_novelty(launch);
    if (news == NEW_SHAPE)
        deferral_catch_up();
    /* Shapes may change for ever, as in decoding. They matter only beside other work. */
    bool is_new = news == NEW_KERNEL || (news == NEW_SHAPE && !order_runs_alone(stream));
    if (is_new && !is_open && take_credit(news))
        open_window(0);
    if (!is_open)
        return false;
    if (is_new)
        unsettled_to = launches + settings.settling_launches;
    bool is_unsettled = launches < unsettled_to && cost < LONGEST_WINDOW * settings.usual_cost;
    is_open = cost < least_cost || is_unsettled || launches < held_to;
    cost += launch_cost;
    return is_open;
}

bool check_wants_recording(uint64_t stream, const check_launch *launch) {
    if (!engine_lock())
        return true;
    deferral_turn_to(stream);
    bool wants = !settings.may_close || decide(stream, launch);
    engine_unlock();
    return wants;
}
