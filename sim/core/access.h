/* What running work may touch. A bad access raises the sticky fault and gives null. */
#ifndef SIM_CORE_ACCESS_H
#define SIM_CORE_ACCESS_H

#include "sim/core/block.h"
#include "sim/core/world.h"

/* A range that one kernel was allowed into, so that its next access need not ask again. */
typedef struct sim_window {
    uint64_t start, bytes;
    char *place;
    bool is_remote;
} sim_window;

static inline void *sim_window_reach(const sim_window *window, uint64_t address, uint64_t bytes) {
    uint64_t offset = address - window->start;
    if (offset >= window->bytes || bytes > window->bytes - offset)
        return NULL;
    sim.counts.direct_bytes += window->is_remote ? bytes : 0;
    return window->place + offset;
}

/* Whether the work's context holds the grant that this kind of memory needs. */
bool sim_access_is_granted(uint64_t context, int device, const sim_block *block, bool write);

/* Why a kernel may not make this access, or null if it may. This raises no fault. */
const char *sim_access_refusal(const sim_work *work, uint64_t address, uint64_t bytes, bool write);

/* A kernel needs the grant. `window` may be null. */
void *sim_access_as_kernel(const sim_work *work, uint64_t address, uint64_t bytes, bool write,
                           sim_window *window);

/* A copy or a fill does not: the driver finds a way. */
void *sim_access_as_engine(const sim_work *work, uint64_t address, uint64_t bytes, bool write);

#endif
