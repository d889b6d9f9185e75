/* Talks to Towpath's simulated GPU driver about what the driver API cannot say.
 *
 * There is nothing to link (but -ldl before glibc 2.34), so one binary runs both on a GPU and under
 * `towpath sim`. Every function may be called from any thread. */
#ifndef TOWPATH_SIM_H
#define TOWPATH_SIM_H

#include <dlfcn.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The exit status of a process in which the simulator found a deadlock, or could not read its settings. */
#define TOW_SIM_EXIT_STATUS 86

typedef struct tow_sim_counts {
    uint64_t size; /* set to sizeof(tow_sim_counts) */

    /* Since the latest configure(). */
    uint64_t calls;             /* driver calls */
    uint64_t injected_failures; /* calls that a `fail` setting made fail */
    uint64_t staged_bytes;      /* copied between devices through the host, for want of a grant */
    uint64_t direct_bytes;      /* moved between devices under a grant, by copies and kernels */
    uint64_t kernels;           /* launches that have run */
    uint64_t copies;            /* driver copies that have run */
    uint64_t blocking_calls;    /* calls that may wait for unrelated work on a real driver, such as frees */
    uint64_t complaints;        /* misuses, faults and unmodelled calls, each also described on stderr */

    /* Now. */
    uint64_t fault;              /* the sticky error, or 0 */
    uint64_t pending_operations; /* queued, and not finished */
    uint64_t contexts;           /* created ones, and primary ones that are retained */
    uint64_t streams;            /* default streams left out */
    uint64_t events;
    uint64_t modules;
    uint64_t pools;  /* default pools left out */
    uint64_t graphs; /* executable ones too */
    uint64_t device_allocations;
    uint64_t device_bytes;
    uint64_t host_allocations; /* pinned and managed */
    uint64_t host_bytes;
    uint64_t registrations;
    uint64_t context_grants;
    uint64_t pool_grants; /* to devices other than the pool's own */

    char failed_call[48]; /* the latest call that was made to fail, or empty */

    uint64_t blocks; /* of the launches that have run since the latest configure() */
} tow_sim_counts;

typedef struct tow_sim {
    uint64_t size; /* of this table in the loaded simulator */

    /* Changes the settings that are named, as in "devices=4 peers=none seed=7 fail=any:12", and leaves the
     * rest. They are the options of `towpath sim`. Restarts the counts, clears a sticky fault, and forgets
     * earlier `fail` settings; "" does only that. Live objects and queued work stay.
     * Returns null, or what is wrong with `settings` (valid until the next call), having changed nothing. */
    const char *(*configure)(const char *settings);

    /* Returns where the `bytes` at `address` really are, for a host function that stands in for a kernel.
     * The access is checked as a kernel's on that function's stream would be: out of bounds, freed, pageable
     * or not granted, it raises the sticky fault and returns null.
     * Called from anywhere else, it looks at memory with no order, grant or fault; null if there is none. */
    void *(*memory)(const void *address, size_t bytes, int write);

    void (*count)(tow_sim_counts *counts);

    /* How often the driver function `name` ("cuEventRecord", no suffix) was called since configure(). */
    uint64_t (*calls)(const char *name);

    /* Runs all the queued work that can run, and returns. Work behind a closed gate stays queued. */
    void (*drain)(void);
} tow_sim;

/* Returns the simulator that this process runs on, or null. */
static inline const tow_sim *tow_sim_find(void) {
    static const char *const drivers[] = {"libcuda.so.1", "libamdhip64.so.7", "libamdhip64.so.6"};
    int mode = getenv("TOWPATH_SIM") ? RTLD_NOW : RTLD_NOW | RTLD_NOLOAD;
    for (size_t i = 0; i < sizeof drivers / sizeof *drivers; i++) {
        void *driver = dlopen(drivers[i], mode);
        void *table = driver ? dlsym(driver, "tow_sim_table") : NULL;
        if (table)
            return (const tow_sim *)table;
    }
    return NULL;
}

#ifdef __cplusplus
}
#endif

#endif
