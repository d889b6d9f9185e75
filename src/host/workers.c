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
    /* Bridges the gap between two copies; waking a sleeper takes tens of microseconds. */
    SPIN_NANOSECONDS = 100000,
    /* Bridges the time that the link takes for the largest chunk. */
    CREW_SPIN_NANOSECONDS = 400000,
    PAUSES_BETWEEN_YIELDS = 128,
    /* Whoever joins a crew wakes this many more, so that the caller pays for two wakes and not for all. */
    WAKE_FAN_OUT = 2,
    MOST_WORKERS = 2 * TOW__MAX_THREADS,
};

static struct {
    _Alignas(64) atomic_int seats; /* of all crews; changed under the lock, and watched by spinners */
    char rest_of_line[60];
    tow__lock lock;
    tow__condition woken;
    tow__condition helper_left;
    tow__crew *crews; /* those with seats, oldest first */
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
    /* The crew does without a worker that cannot start, so that is no failure of the caller's. */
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

static bool has_tasks(const tow__crew *crew) {
    return crew->begun < crew->count;
}

static bool run_task(tow__crew *crew, int seat) {
    for (int64_t index = crew->begun; index < crew->count;) {
        if (atomic_compare_exchange_weak(&crew->begun, &index, index + 1)) {
            crew->task(crew->context, index, seat);
            return true;
        }
    }
    return false;
}

/* False if no task comes soon. */
static bool await_task(const tow__crew *crew) {
    int64_t deadline = crew->may_grow ? tow__clock_nanoseconds() + CREW_SPIN_NANOSECONDS : 0;
    for (int pauses = 1; crew->may_grow && !has_tasks(crew); pauses++) {
        tow__thread_pause();
        if (pauses % PAUSES_BETWEEN_YIELDS != 0)
            continue;
        if (tow__clock_nanoseconds() > deadline)
            break;
        tow__thread_yield();
    }
    return has_tasks(crew);
}

/* With the lock held. */
static void set_seats(tow__crew *crew, int seats) {
    if ((crew->seats > 0) != (seats > 0)) {
        tow__crew **link = &pool.crews;
        while (*link && *link != crew)
            link = &(*link)->next;
        *link = seats > 0 ? crew : crew->next;
        crew->next = NULL;
    }
    pool.seats += seats - crew->seats;
    crew->seats = seats;
}

static int take_seat(tow__crew *crew) {
    int word = 0;
    while (crew->taken_seats[word] == UINT64_MAX)
        word++;
    int bit = __builtin_ctzll(~crew->taken_seats[word]);
    crew->taken_seats[word] |= UINT64_C(1) << bit;
    set_seats(crew, crew->seats - 1);
    crew->helpers++;
    return 64 * word + bit;
}

/* Called, and returns, with the lock held. */
static void help(tow__crew *crew) {
    int seat = take_seat(crew);
    pool.searching--;
    recruit_and_unlock();
    while (run_task(crew, seat) || await_task(crew))
        ;
    lock_pool();
    pool.searching++;
    crew->taken_seats[seat / 64] &= ~(UINT64_C(1) << seat % 64);
    /* The owner may have added tasks meanwhile, counting on this thread. */
    set_seats(crew, has_tasks(crew) ? crew->seats + 1 : 0);
    /* The crew may be gone as soon as this count falls. */
    if (--crew->helpers == 0)
        tow__condition_broadcast(&pool.helper_left);
}

/* Called with the lock held. Returns with it held and a seat open. */
static void await_seat(void) {
    int64_t deadline = tow__clock_nanoseconds() + SPIN_NANOSECONDS;
    while (!pool.crews) {
        tow__lock_release(&pool.lock);
        bool seen = spin_until(&pool.seats, false, deadline);
        lock_pool();
        if (seen || pool.crews)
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
        await_seat();
        help(pool.crews);
    }
    return NULL;
}

void tow__crew_start(tow__crew *crew, uint32_t threads, tow__crew_task *task, void *context) {
    static tow__once once;
    tow__once_run(&once, watch_forks);
    threads = threads < TOW__MAX_THREADS ? threads : TOW__MAX_THREADS;
    *crew = (tow__crew){.may_grow = true,
                        .task = task,
                        .context = context,
                        .most_helpers = (int)threads - 1,
                        .taken_seats = {1}};
}

void tow__crew_add(tow__crew *crew, int64_t tasks) {
    int64_t wanted = (crew->count += tasks) - crew->begun - 1; /* the owner takes one */
    if (wanted <= 0 || crew->most_helpers <= 0)
        return;
    lock_pool();
    int room = crew->most_helpers - crew->helpers;
    set_seats(crew, wanted < room ? (int)wanted : room);
    recruit_and_unlock();
}

bool tow__crew_work(tow__crew *crew) {
    return run_task(crew, 0);
}

void tow__crew_finish(tow__crew *crew) {
    crew->may_grow = false;
    while (run_task(crew, 0))
        ;
    lock_pool();
    set_seats(crew, 0);
    tow__lock_release(&pool.lock);
    if (spin_until(&crew->helpers, true, tow__clock_nanoseconds() + SPIN_NANOSECONDS))
        return;
    lock_pool();
    while (crew->helpers > 0)
        tow__condition_wait(&pool.helper_left, &pool.lock);
    tow__lock_release(&pool.lock);
}

typedef struct plain_tasks {
    void (*task)(void *context, int64_t index);
    void *context;
} plain_tasks;

static void run_plain_task(void *context, int64_t index, int seat) {
    (void)seat;
    const plain_tasks *tasks = context;
    tasks->task(tasks->context, index);
}

void tow__workers_run(int64_t count, uint32_t threads, void (*task)(void *context, int64_t index),
                      void *context) {
    if (count <= 1 || threads <= 1) {
        for (int64_t index = 0; index < count; index++)
            task(context, index);
        return;
    }
    tow__crew crew;
    plain_tasks tasks = {task, context};
    tow__crew_start(&crew, threads, run_plain_task, &tasks);
    crew.may_grow = false;
    tow__crew_add(&crew, count);
    tow__crew_finish(&crew);
}

tow_status tow__workers_default_count(uint32_t *out_count) {
    int64_t count = 0;
    TOW__TRY(tow__environment_integer("TOWPATH_THREADS", 1, TOW__MAX_THREADS, &count));
    if (count == 0)
        count = tow__cores_usable();
    *out_count = count < TOW__MAX_THREADS ? (uint32_t)count : TOW__MAX_THREADS;
    return TOW_OK;
}
