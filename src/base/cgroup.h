/* The limits of the process's container: the tightest of its cgroup (v1 or v2) and that group's ancestors.
 * Each is UINT64_MAX if there is none. `root` goes before every path, and is "" except in tests. */
#ifndef TOW_BASE_CGROUP_H
#define TOW_BASE_CGROUP_H

#include <stdint.h>

/* The CPU quota, rounded up to whole cores. */
uint64_t tow__cgroup_cores(const char *root);

uint64_t tow__cgroup_memory_bytes(const char *root);

#endif
