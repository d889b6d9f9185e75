/* The worker threads, and the count of usable cores. */
#include "base/cgroup.h"
#include "base/cores.h"
#include "base/ram.h"
#include "base/thread.h"
#include "host/workers.h"
#include "support/check.h"

#include <ftw.h>
#include <limits.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum {
    TASKS = 40
};

static void await_count(atomic_int *counter, int wanted) {
    for (int waits = 0; *counter < wanted; waits++) {
        CHECK_THAT(waits < 300000, "only %d of %d arrived", *counter, wanted);
        tow__thread_sleep(100000);
    }
}

typedef struct meeting {
    int size;
    atomic_int arrived;
    atomic_int *release;
} meeting;

/* Returns only if all the tasks run at once. */
static void meet(void *context, int64_t index) {
    (void)index;
    meeting *group = context;
    group->arrived++;
    await_count(&group->arrived, group->size);
    if (group->release)
        await_count(group->release, 1);
}

static void *hold_meeting(void *context) {
    meeting *group = context;
    tow__workers_run(group->size, (uint32_t)group->size, meet, group);
    return NULL;
}

static void test_blocked_caller_starves_nobody(void) {
    atomic_int release = 0;
    meeting blocked = {.size = 8, .release = &release};
    tow__thread thread;
    CHECK_OK(tow__thread_start("blocked", hold_meeting, &blocked, &thread));
    await_count(&blocked.arrived, blocked.size);
    hold_meeting(&(meeting){.size = 8});
    release = 1;
    tow__thread_join(thread);
}

typedef struct tally {
    int runs[TASKS];
    atomic_int running;
    int threads;
} tally;

static void count_run(void *context, int64_t index) {
    tally *counts = context;
    CHECK(++counts->running <= counts->threads);
    counts->runs[index]++;
    if (index % 16 == 0)
        tow__thread_yield();
    counts->running--;
}

static void run_many_jobs(void *context, int64_t index) {
    (void)context;
    for (int round = 0; round < test_scaled(100); round++) {
        tally counts = {.threads = 1 + (round + (int)index) % 5};
        tow__workers_run(round % TASKS, (uint32_t)counts.threads, count_run, &counts);
        for (int i = 0; i < TASKS; i++)
            CHECK_EQUAL(counts.runs[i], i < round % TASKS);
    }
}

typedef struct relay {
    atomic_int begun;
    atomic_int seats_in_use;
    atomic_int ended;
} relay;

/* The first task outlasts all the others. */
static void run_leg(void *context, int64_t index, int seat) {
    relay *legs = context;
    CHECK(seat >= 0 && seat < 3 && !(atomic_fetch_or(&legs->seats_in_use, 1 << seat) >> seat & 1));
    legs->begun++;
    if (index == 0)
        await_count(&legs->ended, TASKS - 1);
    legs->seats_in_use -= 1 << seat;
    legs->ended++;
}

static void test_added_tasks_overtake_a_slow_one(void) {
    relay legs = {0};
    tow__crew crew;
    tow__crew_start(&crew, 3, run_leg, &legs);
    tow__crew_add(&crew, 4);
    await_count(&legs.begun, 4);
    for (int added = 4; added < TASKS; added += 4) {
        /* The idle worker has left by the end of a long pause, and must be called in again. */
        tow__thread_sleep(added % 8 ? 3000000 : 0);
        tow__crew_add(&crew, 4);
        await_count(&legs.ended, added + 3);
    }
    tow__crew_finish(&crew);
    CHECK_EQUAL(legs.ended, TASKS);
}

static void test_idle_workers_sleep(void) {
    hold_meeting(&(meeting){.size = 8});
    /* Workers that kept spinning would never leave a quiet tenth of a second. */
    for (int attempt = 0; attempt < 50; attempt++) {
        clock_t before = clock();
        tow__thread_sleep(100000000);
        if (clock() - before < CLOCKS_PER_SEC / 500)
            return;
    }
    FAIL("idle workers use the CPU");
}

static void test_fork(void) {
    if (getenv("TOWPATH_TEST_EMULATED")) {
        puts("skipped: qemu-user aborts when the child of a threaded process starts a thread");
        return;
    }
    hold_meeting(&(meeting){.size = 4});
    pid_t child = fork();
    if (child == 0) {
        hold_meeting(&(meeting){.size = 4});
        _exit(0);
    }
    int status;
    CHECK(child > 0 && waitpid(child, &status, 0) == child);
    CHECK_EQUAL(status, 0);
}

/* ThreadSanitizer's hook for its settings: by default it ends a forked child that starts threads. */
__attribute__((visibility("default"))) const char *
__tsan_default_options(void);              // NOLINT(bugprone-reserved-identifier)
const char *__tsan_default_options(void) { // NOLINT(bugprone-reserved-identifier)
    return "die_after_fork=0";
}

static void test_default_count(void) {
    uint32_t count;
    setenv("TOWPATH_THREADS", "7", 1);
    CHECK_OK(tow__workers_default_count(&count));
    CHECK_EQUAL(count, 7);
    setenv("TOWPATH_THREADS", "0", 1);
    CHECK_ERROR(tow__workers_default_count(&count), TOW_ERROR_ARGUMENT, "TOWPATH_THREADS");
    unsetenv("TOWPATH_THREADS");
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    CHECK(sched_setaffinity(0, sizeof one, &one) == 0);
    CHECK_OK(tow__workers_default_count(&count));
    CHECK_EQUAL(count, 1);
}

static void put(const char *root, const char *name, const char *text) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", root, name);
    for (char *slash = path + strlen(root); (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(path, S_IRWXU);
        *slash = '/';
    }
    FILE *file = fopen(path, "w");
    CHECK(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk) {
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

static void test_quotas(void) {
    char root[] = "cgroups-XXXXXX";
    CHECK(mkdtemp(root));
    CHECK_EQUAL(tow__cgroup_cores(root), UINT64_MAX);

    put(root, "proc/self/cgroup", "0::/jobs/one\n");
    put(root, "proc/self/mountinfo",
        "20 1 8:1 / / rw - ext4 /dev/sda1 rw\n30 20 0:26 / /cg rw shared:4 - cgroup2 cgroup2 rw\n");
    put(root, "cg/jobs/one/cpu.max", "max 100000\n");
    CHECK_EQUAL(tow__cgroup_cores(root), UINT64_MAX);
    put(root, "cg/jobs/one/cpu.max", "800000 100000\n");
    CHECK_EQUAL(tow__cgroup_cores(root), 8);
    put(root, "cg/jobs/cpu.max", "125000 50000\n");
    CHECK_EQUAL(tow__cgroup_cores(root), 3);
    put(root, "cg/jobs/one/memory.max", "max\n");
    CHECK_EQUAL(tow__ram_usable_bytes(root), tow__ram_total_bytes());
    put(root, "cg/jobs/memory.max", "67108864\n");
    CHECK_EQUAL(tow__ram_usable_bytes(root), 64 << 20);

    /* Version 1 in a container, whose mount shows its own group at the top. */
    put(root, "proc/self/cgroup", "5:cpuset:/other\n4:cpu,cpuacct:/docker/a\n");
    put(root, "proc/self/mountinfo", "31 20 0:27 /docker/a /v1 ro - cgroup cgroup rw,cpu,cpuacct\n");
    put(root, "v1/cpu.cfs_period_us", "100000\n");
    put(root, "v1/cpu.cfs_quota_us", "-1\n");
    CHECK_EQUAL(tow__cgroup_cores(root), UINT64_MAX);
    put(root, "v1/cpu.cfs_quota_us", "50000\n");
    CHECK_EQUAL(tow__cgroup_cores(root), 1);
    put(root, "proc/self/cgroup", "4:cpu:/other\n3:memory:/docker/a\n");
    put(root, "proc/self/mountinfo", "31 20 0:27 /docker/a /v1 ro - cgroup cgroup rw,memory\n");
    put(root, "v1/memory.limit_in_bytes", "9223372036854771712\n");
    CHECK_EQUAL(tow__ram_usable_bytes(root), tow__ram_total_bytes());
    put(root, "v1/memory.limit_in_bytes", "33554432\n");
    CHECK_EQUAL(tow__ram_usable_bytes(root), 32 << 20);
    CHECK(nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS) == 0);
}

static void *check_signals(void *unused) {
    sigset_t blocked;
    CHECK(pthread_sigmask(SIG_SETMASK, NULL, &blocked) == 0);
    CHECK(sigismember(&blocked, SIGINT));
    CHECK(!sigismember(&blocked, SIGSEGV) && !sigismember(&blocked, SIGBUS) &&
          !sigismember(&blocked, SIGTRAP));
    return unused;
}

/* The checker steps a thread through a protected page, and a trap that is blocked kills the process. */
static void test_threads_take_their_own_faults(void) {
    tow__thread thread;
    CHECK_OK(tow__thread_start("test", check_signals, NULL, &thread));
    tow__thread_join(thread);
}

int main(void) {
    test_threads_take_their_own_faults();
    test_blocked_caller_starves_nobody();
    tow__workers_run(4, 4, run_many_jobs, NULL);
    test_added_tasks_overtake_a_slow_one();
    test_idle_workers_sleep();
    test_fork();
    test_quotas();
    test_default_count();
    return 0;
}
