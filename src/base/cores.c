#include "base/cores.h"

#include "base/cgroup.h"

#include <sched.h>
#include <unistd.h>

enum {
    MOST_CPUS = 8192 /* the kernel's own limit */
};

uint32_t tow__cores_usable(void) {
    cpu_set_t masks[MOST_CPUS / CPU_SETSIZE];
    long cores = sched_getaffinity(0, sizeof masks, masks) == 0 ? CPU_COUNT_S(sizeof masks, masks)
                                                                : sysconf(_SC_NPROCESSORS_ONLN);
    uint64_t quota = tow__cgroup_cores("");
    if (cores < 1)
        return 1;
    return (uint32_t)((uint64_t)cores < quota ? (uint64_t)cores : quota);
}
