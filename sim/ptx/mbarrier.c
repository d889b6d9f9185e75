/* Barriers in shared memory, and the bulk copies that report to them. A copy is complete at once. */
#include "sim/ptx/handlers.h"
#include "sim/ptx/machine.h"

#include <string.h>

#define COUNT_MASK 0xfffff
#define BULK_UNIT 16

typedef struct mbarrier {
    uint64_t expected : 20, pending : 20;
    uint64_t pending_bytes : 20; /* It wraps round while a copy has ended that nobody yet expects. */
    uint64_t phase : 1;
} mbarrier;

static mbarrier *find_at(ptx_warp *warp, const ptx_instruction *in, uint32_t lane, ptx_space space,
                         uint64_t address) {
    if (address % sizeof(mbarrier))
        ptx_fault(warp, in, lane, PTX_MISALIGNED_ADDRESS, "an mbarrier is misaligned");
    return warp->launch->has_faulted
               ? NULL
               : (mbarrier *)ptx_access(warp, in, lane, space, address, sizeof(mbarrier), PTX_WRITE);
}

static mbarrier *find(ptx_warp *warp, const ptx_instruction *in, uint32_t lane) {
    return find_at(warp, in, lane, PTX_SHARED, ptx_source(warp, in->sources[0])[lane] + (uint64_t)in->value);
}

static void change(ptx_warp *warp, mbarrier *barrier, uint32_t arrivals, uint32_t more_bytes) {
    if (!barrier)
        return;
    barrier->pending = (barrier->pending - arrivals) & COUNT_MASK;
    barrier->pending_bytes = (barrier->pending_bytes + more_bytes) & COUNT_MASK;
    if (barrier->pending == 0 && barrier->pending_bytes == 0)
        *barrier =
            (mbarrier){.expected = barrier->expected, .pending = barrier->expected, .phase = !barrier->phase};
    warp->launch->progress++;
}

void ptx_mbarrier_start(ptx_warp *warp, const ptx_instruction *in, uint32_t lanes) {
    PTX_EACH_LANE (lane, lanes) {
        mbarrier *barrier = find(warp, in, lane);
        uint64_t count = ptx_source(warp, in->sources[1])[lane];
        if (barrier)
            *barrier = (mbarrier){.expected = count & COUNT_MASK, .pending = count & COUNT_MASK};
    }
}

/* The state that a thread gets is the phase in which it arrived. */
static void arrive(ptx_warp *warp, const ptx_instruction *in, uint32_t lanes, bool drops) {
    bool expects = in->is.flags & PTX_FLAG(expect_tx);
    PTX_EACH_LANE (lane, lanes) {
        mbarrier *barrier = find(warp, in, lane);
        uint32_t operand = (uint32_t)ptx_source(warp, in->sources[1])[lane];
        uint32_t count = in->source_count > 1 && !expects ? operand : 1;
        if (!barrier)
            return;
        warp->frame->registers[in->results[0]][lane] = barrier->phase;
        barrier->expected = (barrier->expected - (drops ? count : 0)) & COUNT_MASK;
        change(warp, barrier, count, expects ? operand : 0);
    }
}

void ptx_mbarrier_arrive(ptx_warp *warp, const ptx_instruction *in, uint32_t lanes) {
    arrive(warp, in, lanes, false);
}

void ptx_mbarrier_drop(ptx_warp *warp, const ptx_instruction *in, uint32_t lanes) {
    arrive(warp, in, lanes, true);
}

void ptx_mbarrier_after_copies(ptx_warp *warp, const ptx_instruction *in, uint32_t lanes) {
    if (in->is.flags & PTX_FLAG(noinc))
        arrive(warp, in, lanes, false);
}

void ptx_mbarrier_test(ptx_warp *warp, const ptx_instruction *in, uint32_t lanes) {
    uint32_t waiting = 0;
    PTX_EACH_LANE (lane, lanes) {
        const mbarrier *barrier = find(warp, in, lane);
        bool is_over = barrier && barrier->phase != (ptx_source(warp, in->sources[1])[lane] & 1);
        warp->frame->registers[in->results[0]][lane] = is_over;
        waiting |= (uint32_t)!is_over << lane;
    }
    if (waiting)
        ptx_note_poll(warp, in, waiting, 0);
}

void ptx_mbarrier_expect(ptx_warp *warp, const ptx_instruction *in, uint32_t lanes) {
    PTX_EACH_LANE (lane, lanes)
        change(warp, find(warp, in, lane), 0, (uint32_t)ptx_source(warp, in->sources[1])[lane]);
}

void ptx_mbarrier_complete(ptx_warp *warp, const ptx_instruction *in, uint32_t lanes) {
    PTX_EACH_LANE (lane, lanes)
        change(warp, find(warp, in, lane), 0, 0 - (uint32_t)ptx_source(warp, in->sources[1])[lane]);
}

void ptx_copy_bulk(ptx_warp *warp, const ptx_instruction *in, uint32_t lanes) {
    PTX_EACH_LANE (lane, lanes) {
        uint64_t dst = ptx_source(warp, in->sources[0])[lane] + (uint64_t)in->value,
                 src = ptx_source(warp, in->sources[1])[lane] + (uint64_t)in->second_value;
        uint32_t bytes = (uint32_t)ptx_source(warp, in->sources[2])[lane];
        if ((dst | src | bytes) % BULK_UNIT)
            ptx_fault(warp, in, lane, PTX_MISALIGNED_ADDRESS,
                      "a bulk copy's addresses and size must be multiples of %d", BULK_UNIT);
        for (uint32_t done = 0; done < bytes && !warp->launch->has_faulted; done += BULK_UNIT) {
            const uint8_t *from =
                ptx_access(warp, in, lane, in->is.source_space, src + done, BULK_UNIT, PTX_READ);
            uint8_t *to =
                from ? ptx_access(warp, in, lane, in->is.space, dst + done, BULK_UNIT, PTX_WRITE) : NULL;
            if (to)
                memmove(to, from, BULK_UNIT);
        }
        warp->launch->progress++;
        if (in->is.space == PTX_SHARED)
            change(warp, find_at(warp, in, lane, PTX_SHARED, ptx_source(warp, in->sources[3])[lane]), 0,
                   0 - bytes);
    }
}
