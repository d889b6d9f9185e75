/* Devices, their contexts, and the grants between contexts. Functions that return a code are driver calls:
 * they take handles, and check them. */
#ifndef SIM_CORE_CONTEXT_H
#define SIM_CORE_CONTEXT_H

#include "check/support/heap.h"
#include "sim/core/code.h"

#include <stdbool.h>
#include <stdint.h>

/* CUDA numbers a context's limits from 0. Only that of the heap has an effect here. */
enum {
    SIM_HEAP_LIMIT = 2,
    SIM_LIMITS = 7,
};

typedef struct sim_context {
    void *handle;
    uint64_t id; /* a primary context gets a new one each time it is reset */
    int device;
    bool is_primary, is_active;
    int retains;
    LIST(struct sim_stream *) streams; /* destroyed ones too, until their work is done */
    struct sim_stream *legacy;
    LIST(uint64_t) guests; /* contexts that may reach this one's memory */
    int grants_held;
    bool is_kept_by_runtime;
    unsigned flags;
    size_t limits[SIM_LIMITS];
    uint64_t heap_bytes; /* that its kernels hold from malloc() */
} sim_context;

sim_code sim_device_check(int device);
bool sim_device_can_reach(int device, int owner);
sim_code sim_device_ask_reach(int *out_can, int device, int owner);

/* HIP's devices are primary contexts that nobody has to retain. */
sim_context *sim_context_of_device(int device);
sim_code sim_context_choose_device(int device);

/* CUDA's runtime retains a primary context once, and makes it current. With a device of -1 it keeps to the
 * current context, starts that again after a reset, and takes device 0 if there is none. */
sim_code sim_context_enter_primary(int device);

sim_context *sim_context_with_id(uint64_t id); /* null once it has ended */
sim_code sim_context_limit(int limit, size_t *value, bool sets);

sim_code sim_context_current(sim_context **out_context);
const sim_context *sim_context_peek(void); /* null, with no complaint, if no living one is current */
void *sim_context_current_handle(void);

/* A null handle means the current context. */
sim_code sim_context_find(const void *handle, sim_context **out_context);

bool sim_context_is_open_to(const sim_context *owner, uint64_t guest);

sim_code sim_context_retain_primary(void **out_handle, int device);
sim_code sim_context_release_primary(int device);
sim_code sim_context_reset_primary(int device);
uint64_t sim_context_primary_id(int device); /* 0 unless it is active */
sim_code sim_context_create(void **out_handle, int device);
sim_code sim_context_destroy(const void *handle);
sim_code sim_context_push(const void *handle);
sim_code sim_context_pop(void **out_handle);
sim_code sim_context_set(const void *handle);

sim_code sim_context_synchronize(const void *handle);

/* Waits for all that the context has queued, but not as a synchronisation that the program may rely on. */
sim_code sim_context_drain(sim_context *context);

/* Lets the current context reach `owner`'s plain memory, or ends that. */
sim_code sim_context_grant(const void *owner_handle);
sim_code sim_context_revoke(const void *owner_handle);

#endif
