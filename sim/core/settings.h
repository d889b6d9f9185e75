/* The simulator's settings, as text and as values. The command checks them with the same reader. */
#ifndef SIM_CORE_SETTINGS_H
#define SIM_CORE_SETTINGS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define SIM_SETTINGS_VARIABLE "TOWPATH_SIM"

enum {
    SIM_MAX_DEVICES = 16,
    SIM_MAX_FAILURES = 8,
    SIM_NAME_BYTES = 48,
    SIM_PROBLEM_BYTES = 256,
};

typedef enum sim_lie {
    SIM_HONEST,
    SIM_LIES_PEER_WRITES, /* writes through a peer grant succeed, and go nowhere */
    SIM_LIES_STALE_READ,  /* a small read into pageable memory misses a pinned upload before it */
} sim_lie;

typedef struct sim_failure {
    char call[SIM_NAME_BYTES]; /* without its suffix, or "any" */
    uint64_t nth;
    bool persists;
    int code; /* 0: one that suits the call */
} sim_failure;

typedef struct sim_settings {
    int devices;
    uint32_t peers[SIM_MAX_DEVICES]; /* bit j of peers[i]: device i can reach device j */
    int peer_limit;
    int capability; /* major * 10 + minor */
    bool has_pools;
    bool interprets_own_kernels; /* Otherwise Towpath's own kernels run as compiled for the host. */
    sim_lie lie;
    int hip_version; /* major * 100 + minor */
    char hip_architecture[16];
    uint64_t seed, memory, max_pitch, patience_seconds;
    sim_failure failures[SIM_MAX_FAILURES];
    int failure_count;
} sim_settings;

sim_settings sim_settings_default(void);
bool sim_settings_has(const char *name);

/* Applies one setting, or those in "name=value name=value". On failure, `problem` says why, and `settings`
 * may be partly changed. */
bool sim_settings_set(sim_settings *settings, const char *name, const char *value,
                      char problem[SIM_PROBLEM_BYTES]);
bool sim_settings_read(sim_settings *settings, const char *text, char problem[SIM_PROBLEM_BYTES]);

/* The length of a driver function's name without "_v2", "_ptsz" and the like. */
size_t sim_plain_name_length(const char *name);

#endif
