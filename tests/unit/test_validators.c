/* Each validator passes a sound structure, and aborts on a damaged one. */
#include "memory/cache.h"
#include "order/ledger.h"
#include "support/check.h"

#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static void check_ledger(bool damaged) {
    tow__ledger *ledger;
    tow__entry *entry;
    tow__region region;
    CHECK_OK(tow__ledger_create(&ledger));
    tow__region_from_range(&region, 4096, 64);
    CHECK_OK(tow__ledger_add(ledger, TOW__KIND_WRITE, (tow__bytes){&region, NULL}, NULL, &entry));
    entry->region.end += damaged;
    tow__ledger_validate(ledger);
}

static void check_timeline(bool damaged) {
    static tow__timeline timeline;
    timeline.issued = 3;
    timeline.completed = 3 + damaged;
    tow__timeline_validate(&timeline);
}

static void check_cache(bool damaged) {
    static tow__cache cache;
    static tow__block block = {.capacity = 512};
    tow__cache_put_idle(&cache, &block);
    block.capacity <<= damaged;
    tow__cache_validate(&cache);
}

static int status_of(void (*check)(bool), bool damaged) {
    int status;
    pid_t child = fork();
    if (child == 0) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0});
        check(damaged);
        _exit(0);
    }
    CHECK(child > 0 && waitpid(child, &status, 0) == child);
    return status;
}

int main(void) {
    void (*const checks[])(bool) = {check_ledger, check_timeline, check_cache};
    for (size_t i = 0; i < sizeof checks / sizeof checks[0]; i++) {
        CHECK_EQUAL(status_of(checks[i], false), 0);
        int status = status_of(checks[i], true);
        CHECK(WIFSIGNALED(status) && WTERMSIG(status) == SIGABRT);
    }
    return 0;
}
