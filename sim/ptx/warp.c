/* Runs one warp. Of its lanes, those that are deepest in calls and earliest in the code go first, so lanes
 * that have parted meet again where their paths do. */
#include "sim/ptx/machine.h"

#include <stdlib.h>
#include <string.h>

/* After this many steps the lanes that were left behind get a turn, in case the others are waiting for them.
 */
#define LONGEST_LEAD 200000

ptx_frame *ptx_frame_create(const ptx_function *function) {
    ptx_frame *frame = heap_zeroed(sizeof *frame + function->register_count * sizeof(ptx_row));
    frame->function = function;
    return frame;
}

void ptx_warp_reserve_local(ptx_warp *warp, uint32_t bytes) {
    if (bytes <= warp->local_bytes)
        return;
    uint32_t room = (uint32_t)ptx_align(bytes > 2 * warp->local_bytes ? bytes : 2 * warp->local_bytes, 16);
    uint8_t *local = heap_zeroed((size_t)room * PTX_LANES);
    for (size_t lane = 0; warp->local && lane < PTX_LANES; lane++)
        memcpy(local + lane * room, warp->local + lane * warp->local_bytes, warp->local_bytes);
    free(warp->local);
    warp->local = local;
    warp->local_bytes = room;
}

void ptx_warp_unwind(ptx_warp *warp, uint32_t lanes) {
    PTX_EACH_LANE (lane, lanes) {
        for (ptx_frame *frame; (frame = warp->frames[lane])->caller;) {
            warp->frames[lane] = frame->caller;
            frame->lanes &= ~(UINT32_C(1) << lane);
            if (!frame->lanes)
                free(frame);
        }
    }
}

/* Lanes at one place. They run until they reach `meeting`, where others wait. */
typedef struct group {
    uint32_t lanes;
    uint32_t place;
    uint32_t meeting;
} group;

static group choose(ptx_warp *warp, uint32_t ready) {
    uint32_t best = (uint32_t)__builtin_ctz(ready);
    PTX_EACH_LANE (lane, ready) {
        const ptx_frame *frame = warp->frames[lane], *other = warp->frames[best];
        if (frame == other ? warp->places[lane] < warp->places[best] : frame->depth > other->depth)
            best = lane;
    }
    group chosen = {0, warp->places[best], UINT32_MAX};
    warp->frame = warp->frames[best];
    warp->constants = (const ptx_row *)warp->frame->function->constants.items;
    PTX_EACH_LANE (lane, ready) {
        uint32_t place = warp->frames[lane] == warp->frame ? warp->places[lane] : UINT32_MAX;
        chosen.lanes |= (uint32_t)(place == chosen.place) << lane;
        chosen.meeting = place > chosen.place && place < chosen.meeting ? place : chosen.meeting;
    }
    return chosen;
}

static void move_to(ptx_warp *warp, uint32_t lanes, uint32_t place) {
    PTX_EACH_LANE (lane, lanes)
        warp->places[lane] = place;
}

static uint32_t guarded(const ptx_warp *warp, const ptx_instruction *in, uint32_t lanes) {
    if (in->guard == PTX_ZERO)
        return lanes;
    const uint64_t *row = warp->frame->registers[in->guard];
    uint32_t holds = 0;
    for (uint32_t lane = 0; lane < PTX_LANES; lane++)
        holds |= (uint32_t)(row[lane] & 1) << lane;
    return lanes & (in->guard_wants ? holds : ~holds);
}

static uint64_t run_group(ptx_warp *warp, group self, uint64_t steps) {
    const ptx_instruction *code = warp->frame->function->code.items;
    uint64_t taken = 0;
    while (taken < steps && self.place < self.meeting && !warp->launch->has_faulted) {
        const ptx_instruction *in = &code[self.place++];
        uint32_t lanes = guarded(warp, in, self.lanes);
        taken++;
        if (!lanes)
            continue;
        if (in->flow == PTX_GOES_ON) {
            in->run(warp, in, lanes);
            continue;
        }
        bool spins = in->flow == PTX_BRANCHES && in->value < self.place && warp->has_polled;
        if (in->flow == PTX_BRANCHES && lanes == self.lanes && !spins) {
            self.place = (uint32_t)in->value;
            continue;
        }
        move_to(warp, self.lanes, self.place);
        if (in->flow == PTX_BRANCHES)
            move_to(warp, lanes, (uint32_t)in->value);
        else
            in->run(warp, in, lanes);
        warp->yielded |= spins ? lanes : 0;
        warp->has_polled &= !spins;
        return taken;
    }
    move_to(warp, self.lanes, self.place);
    return taken;
}

uint64_t ptx_warp_run(ptx_warp *warp, uint64_t steps) {
    uint64_t taken = 0;
    while (taken < steps && !warp->launch->has_faulted) {
        uint32_t runnable = warp->live & ~warp->in_collective & ~warp->at_barrier,
                 ready = runnable & ~warp->yielded;
        if (!ready) {
            warp->yielded = 0;
            break;
        }
        group chosen = choose(warp, ready);
        uint64_t own = run_group(warp, chosen, steps - taken);
        taken += own;
        warp->steps_apart = chosen.lanes == runnable ? 0 : warp->steps_apart + own;
        if (warp->steps_apart > LONGEST_LEAD) {
            warp->steps_apart = 0;
            warp->yielded = chosen.lanes == ready ? 0 : warp->yielded | chosen.lanes;
        }
    }
    return taken;
}
