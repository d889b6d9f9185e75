#include "order/lease_wait.h"

#include "base/interrupt.h"
#include "base/lock.h"
#include "base/log.h"
#include "base/process.h"
#include "base/thread.h"

#include <inttypes.h>
#include <string.h>

static struct {
    tow__lock retry_lock;
    int *retry_is_awaited; /* under `retry_lock` */

    tow__lock lock;
    tow__condition passed;
    tow__condition retried;
    tow__lease_wait *waiting;
} waits;

static void forget_parent(void) {
    memset(&waits, 0, sizeof waits);
}

static void watch_forks(void) {
    tow__process_on_fork(forget_parent);
}

void tow__lease_wait_join(tow__lease_wait *wait, tow__operation *holder) {
    static tow__once once;
    tow__once_run(&once, watch_forks);
    atomic_store_explicit(&holder->awaited, true, memory_order_relaxed);
    tow__lock_acquire(&waits.lock);
    *wait = (tow__lease_wait){
        .holder = holder, .holder_thread = holder->thread, .thread = tow__thread_id(), .next = waits.waiting};
    waits.waiting = wait;
    tow__lock_release(&waits.lock);
}

/* The number of threads in the cycle that `wait` would close, or 0. A thread that is not yet asleep may still
 * have claims to give up, so it is no link; it looks for the cycle itself when it has. */
static int cycle_length(const tow__lease_wait *wait) {
    int length = 1;
    for (uint64_t thread = wait->holder_thread; thread != wait->thread; length++) {
        const tow__lease_wait *link = waits.waiting;
        while (link && !(link->thread == thread && link->asleep && link->holder))
            link = link->next;
        if (!link)
            return 0;
        thread = link->holder_thread;
    }
    return length;
}

/* Sleeps under the lock, which it lets go of for the thread's interrupt check. */
static tow_status sleep_for_holder(const tow__lease_wait *wait) {
    if (!tow__interrupt_is_set()) {
        tow__condition_wait(&waits.passed, &waits.lock);
        return TOW_OK;
    }
    tow__condition_wait_for(&waits.passed, &waits.lock, TOW__INTERRUPT_NANOSECONDS);
    if (!wait->holder)
        return TOW_OK;
    tow__lock_release(&waits.lock);
    tow_status status = tow__interrupt_check();
    tow__lock_acquire(&waits.lock);
    if (status != TOW_OK && wait->holder_awaits) {
        /* The holder let go meanwhile, and awaits a retry that will not come. */
        --*wait->holder_awaits;
        tow__condition_broadcast(&waits.retried);
    }
    return status;
}

tow_status tow__lease_wait_block(tow__lease_wait *wait, bool lost_before) {
    tow__log(TOW__LOG_WAITS, "thread %" PRIu64 " waits for a lease of thread %" PRIu64, wait->thread,
             wait->holder_thread);
    tow__lock_acquire(&waits.lock);
    int cycle = wait->holder ? cycle_length(wait) : 0;
    wait->asleep = true;
    wait->lost_before = lost_before;
    tow_status status = TOW_OK;
    while (wait->holder && cycle == 0 && status == TOW_OK)
        status = sleep_for_holder(wait);
    tow__lease_wait **link = &waits.waiting;
    while (*link != wait)
        link = &(*link)->next;
    *link = wait->next;
    tow__lock_release(&waits.lock);
    TOW__TRY(status);
    if (cycle > 0)
        return tow__fail(TOW_ERROR_DEADLOCK,
                         "waiting for another thread's lease would close a cycle of %d threads; release this "
                         "thread's leases, and take all the uses in one acquire",
                         cycle);
    tow__lock_acquire(&waits.retry_lock);
    waits.retry_is_awaited = wait->holder_awaits;
    return TOW_OK;
}

void tow__lease_wait_end_retry(void) {
    int *awaited = waits.retry_is_awaited;
    tow__lock_release(&waits.retry_lock);
    if (!awaited)
        return;
    tow__lock_acquire(&waits.lock);
    --*awaited;
    tow__condition_broadcast(&waits.retried);
    tow__lock_release(&waits.lock);
}

void tow__lease_wait_wake(tow__operation *holder, bool politely) {
    int awaited = 0;
    atomic_store_explicit(&holder->awaited, false, memory_order_relaxed);
    tow__lock_acquire(&waits.lock);
    for (tow__lease_wait *wait = waits.waiting; wait; wait = wait->next) {
        if (wait->holder != holder)
            continue;
        wait->holder = NULL;
        if (politely && wait->lost_before) {
            wait->holder_awaits = &awaited;
            awaited++;
        }
    }
    tow__condition_broadcast(&waits.passed);
    while (awaited > 0)
        tow__condition_wait(&waits.retried, &waits.lock);
    tow__lock_release(&waits.lock);
}
