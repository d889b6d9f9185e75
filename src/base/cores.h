/* How many cores the process may use. */
#ifndef TOW_BASE_CORES_H
#define TOW_BASE_CORES_H

#include <stdint.h>

/* The lesser of the affinity mask and the cgroup quota: 1 or more. */
uint32_t tow__cores_usable(void);

#endif
