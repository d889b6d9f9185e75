#include "sim/core/stall.h"

#include "check/events.h"
#include "sim/core/worker.h"
#include "sim/core/world.h"

#include <dirent.h>
#include <inttypes.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

/* Counted in ticks, not read from a clock, so that stopping the whole process changes no schedule. */
#define TICK_NANOSECONDS 10000000
#define IDLE_TICKS 25

/* A program that has sat idle this often beside a kernel with system atomics is taken to wait for those. */
#define SLOW_HANDSHAKES 2

static pthread_cond_t has_work = PTHREAD_COND_INITIALIZER;
static bool is_watching;
static sim_waiter *waiters;
static uint64_t waits_begun;

double sim_stall_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

/* A thread that waits inside the driver runs its own work, but a blocked host function may need more. */
static bool is_program_active(uint64_t activity_before) {
    return sim.counts.calls + waits_begun != activity_before || (waiters && !sim_worker_is_busy());
}

static void *watch(void *unused) {
    (void)unused;
    pthread_mutex_lock(&sim.lock);
    for (int quiet = 0, handshakes = 0;;) {
        for (; !sim.counts.pending_operations; quiet = 0)
            pthread_cond_wait(&has_work, &sim.lock);
        uint64_t activity = sim.counts.calls + waits_begun;
        sim_unlock();
        nanosleep(&(struct timespec){.tv_nsec = TICK_NANOSECONDS}, NULL);
        pthread_mutex_lock(&sim.lock);
        quiet = is_program_active(activity) ? 0 : quiet + 1;
        bool may_shake_hands = quiet > 0 && sim_schedule_has_ready(CHECK_SYSTEM_ATOMICS);
        if (quiet < IDLE_TICKS && !(may_shake_hands && handshakes == SLOW_HANDSHAKES))
            continue;
        handshakes += may_shake_hands && handshakes < SLOW_HANDSHAKES;
        sim_schedule_drain();
    }
    return NULL;
}

void sim_stall_watch(void) {
    if (!is_watching)
        sim_start_thread(watch, NULL);
    is_watching = true;
    pthread_cond_signal(&has_work);
}

void sim_stall_enter(sim_waiter *waiter, sim_op *op) {
    *waiter = (sim_waiter){.next = waiters, .call = sim_self.call, .op = op};
    waiters = waiter;
    waits_begun++;
}

void sim_stall_leave(sim_waiter *waiter) {
    sim_waiter **link = &waiters;
    while (*link != waiter)
        link = &(*link)->next;
    *link = waiter->next;
}

static bool is_any_thread_free(void) {
    size_t accounted = sim_worker_count() + is_watching, threads = 0;
    for (const sim_waiter *waiter = waiters; waiter; waiter = waiter->next)
        accounted += !waiter->op->is_done;
    DIR *tasks = opendir("/proc/self/task");
    if (!tasks)
        return true;
    for (const struct dirent *entry; (entry = readdir(tasks));)
        threads += entry->d_name[0] != '.';
    closedir(tasks);
    return threads > accounted;
}

static void report(const sim_ops *blocked) {
    fputs("towpath sim: deadlock\n", stderr);
    for (const sim_waiter *waiter = waiters; waiter; waiter = waiter->next) {
        fprintf(stderr, "  a thread waits in %s\n", waiter->call);
        for (size_t i = 0; i < blocked->count; i++) {
            const sim_work *work = &blocked->items[i]->work;
            if (!sim_op_follows(waiter->op, blocked->items[i]))
                continue;
            if (blocked->items[i]->polls_at)
                fprintf(
                    stderr, "    for stream %" PRIu64 " of device %d, whose kernel %s polls memory in %s\n",
                    work->stream, work->device, sim_readable_name(work->name), blocked->items[i]->polls_at);
            else
                fprintf(stderr,
                        "    for stream %" PRIu64 " of device %d, which waits in %s for the value %" PRIu64
                        " at 0x%" PRIx64 "\n",
                        work->stream, work->device, work->name, work->word.value, work->word.address);
        }
    }
    fputs("  and no work that can run writes it\n", stderr);
}

void sim_stall_judge(sim_waiter *waiter, const sim_ops *blocked) {
    double now = sim_stall_seconds();
    if (waiter->quiet_since == 0 || waiter->calls_seen != sim.counts.calls) {
        waiter->quiet_since = now;
        waiter->calls_seen = sim.counts.calls;
    }
    /* A thread may have written the word and ended since the word was read, so it is read once more. */
    bool was_alone = waiter->is_alone;
    waiter->is_alone = !is_any_thread_free();
    /* A kernel that polls may give up after some tries, so it is given all the patience. */
    for (size_t i = 0; i < blocked->count; i++)
        waiter->is_alone &= !blocked->items[i]->polls_at;
    if (!(was_alone && waiter->is_alone) && now - waiter->quiet_since < (double)sim.settings.patience_seconds)
        return;
    fflush(stdout);
    report(blocked);
    _exit(TOW_SIM_EXIT_STATUS);
}
