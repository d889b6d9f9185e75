#include "host/workers.h"

#include "base/cores.h"
#include "base/environment.h"
#include "base/error.h"
#include "base/lock.h"
#include "base/process.h"
#include "base/thread.h"

#include <stdatomic.h>
#include <string.h>

enum {
    /* Bridges the gap between the chunks of one transfer; waking a sleeper takes tens of microseconds. */
    SPIN_NANOSECONDS = 100000,
    PAUSES_BETWEEN_YIELDS = 128,
    /* Whoever joins a job wakes this many more, so that the caller pays for two wakes and not for all. */
    WAKE_FAN_OUT = 2,
    MOST_WORKERS = 2 * TOW__MAX_THREADS,
};

/* Lives on its caller's stack. */
typedef struct job {
    _Alignas(64) _Atomic int64_t begun;
    struct job *next;
    void (*task)(void *context, int64_t index);
    void *context;
    int64_t count;
    int seats; /* workers that may still join */
    atomic_int helpers;
} job;

static struct {
    _Alignas(64) atomic_int seats; /* of all jobs; changed under the lock, and watched by spinners */
    char rest_of_line[60];
    tow__lock lock;
    tow__condition woken;
    tow__condition helper_left;
    job *jobs; /* those with seats, oldest first */
    int workers;
    int searching; /* spinning, or on their way to */
    int sleeping;
    int wakes; /* given, and not yet taken by a sleeper */
} pool;

static void forget_pool(void) {
    memset(&pool, 0, sizeof pool);
}

static void watch_forks(void) {
    tow__process_on_fork(forget_pool);
}

/* The lock is held for a few instructions, and sleeping on it would cost more than a small job. */
static void lock_pool(void) {
    for (int i = 0; i < PAUSES_BETWEEN_YIELDS; i++) {
        if (tow__lock_try(&pool.lock))
            return;
        tow__thread_pause();
    }
    tow__lock_acquire(&pool.lock);
}

/* Spins until `*value` is zero, or is not; false at the deadline. Yields, in case cores are short. */
static bool spin_until(atomic_int *value, bool zero, int64_t deadline) {
    do {
        for (int i = 0; i < PAUSES_BETWEEN_YIELDS; i++) {
            if ((atomic_load_explicit(value, memory_order_acquire) == 0) == zero)
                return true;
            tow__thread_pause();
        }
        tow__thread_yield();
    } while (tow__clock_nanoseconds() < deadline);
    return false;
}

static void *work(void *unused);

static void start_worker(void) {
    /* The job does without a worker that cannot start, so that is no failure of the caller's. */
    tow__error earlier;
    tow__error_save(&earlier, TOW_ERROR_OUT_OF_MEMORY);
    if (tow__thread_start("towpath-worker", work, NULL, NULL) == TOW_OK)
        return;
    tow__error_restore(&earlier);
    lock_pool();
    pool.workers--;
    pool.searching--;
    tow__lock_release(&pool.lock);
}

/* Calls in workers for the seats that no searcher will take. */
static void recruit_and_unlock(void) {
    int wakes = 0;
    int starts = 0;
    while (wakes + starts < WAKE_FAN_OUT && pool.searching < pool.seats) {
        if (pool.sleeping > 0) {
            pool.sleeping--;
            pool.wakes++;
            wakes++;
        } else if (pool.workers < MOST_WORKERS) {
            pool.workers++;
            starts++;
        } else {
            break;
        }
        pool.searching++;
    }
    tow__lock_release(&pool.lock);
    for (; wakes > 0; wakes--)
        tow__condition_signal(&pool.woken);
    for (; starts > 0; starts--)
        start_worker();
}

static void run_tasks(job *open) {
    for (int64_t index; (index = atomic_fetch_add(&open->begun, 1)) < open->count;)
        open->task(open->context, index);
}

/* With the lock held. */
static void close_seats(job *open, int seats) {
    open->seats -= seats;
    pool.seats -= seats;
    if (seats == 0 || open->seats > 0)
        return;
    job **link = &pool.jobs;
    while (*link != open)
        link = &(*link)->next;
    *link = open->next;
}

/* Called, and returns, with the lock held. */
static void help(job *open) {
    close_seats(open, 1);
    open->helpers++;
    pool.searching--;
    recruit_and_unlock();
    run_tasks(open);
    lock_pool();
    pool.searching++;
    close_seats(open, open->seats);
    /* The job may be gone as soon as this count falls. */
    if (--open->helpers == 0)
        tow__condition_broadcast(&pool.helper_left);
}

/* Called with the lock held. Returns with it held and a job open. */
static void await_job(void) {
    int64_t deadline = tow__clock_nanoseconds() + SPIN_NANOSECONDS;
    while (!pool.jobs) {
        tow__lock_release(&pool.lock);
        bool seen = spin_until(&pool.seats, false, deadline);
        lock_pool();
        if (seen || pool.jobs)
            continue;
        pool.searching--;
        pool.sleeping++;
        while (pool.wakes == 0)
            tow__condition_wait(&pool.woken, &pool.lock);
        pool.wakes--;
        deadline = tow__clock_nanoseconds() + SPIN_NANOSECONDS;
    }
}

static void *work(void *unused) {
    (void)unused;
    lock_pool();
    for (;;) {
        await_job();
        help(pool.jobs);
    }
    return NULL;
}

static void post(job *open) {
    static tow__once once;
    tow__once_run(&once, watch_forks);
    lock_pool();
    job **link = &pool.jobs;
    while (*link)
        link = &(*link)->next;
    *link = open;
    pool.seats += open->seats;
    recruit_and_unlock();
}

static void withdraw(job *open) {
    lock_pool();
    close_seats(open, open->seats);
    tow__lock_release(&pool.lock);
    if (spin_until(&open->helpers, true, tow__clock_nanoseconds() + SPIN_NANOSECONDS))
        return;
    lock_pool();
    while (open->helpers > 0)
        tow__condition_wait(&pool.helper_left, &pool.lock);
    tow__lock_release(&pool.lock);
}

void tow__workers_run(int64_t count, uint32_t threads, void (*task)(void *context, int64_t index),
                      void *context) {
    int64_t thread_count = threads < TOW__MAX_THREADS ? threads : TOW__MAX_THREADS;
    thread_count = count < thread_count ? count : thread_count;
    if (thread_count <= 1) {
        for (int64_t index = 0; index < count; index++)
            task(context, index);
        return;
    }
    job open = {.task = task, .context = context, .count = count, .seats = (int)thread_count - 1};
    post(&open);
    run_tasks(&open);
    withdraw(&open);
}

tow_status tow__workers_default_count(uint32_t *out_count) {
    int64_t count = 0;
    TOW__TRY(tow__environment_integer("TOWPATH_THREADS", 1, TOW__MAX_THREADS, &count));
    if (count == 0)
        count = tow__cores_usable();
    *out_count = count < TOW__MAX_THREADS ? (uint32_t)count : TOW__MAX_THREADS;
    return TOW_OK;
}
