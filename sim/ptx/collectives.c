/* The instructions in which the lanes of a warp exchange values. Lanes wait in one until all its members have
 * come, perhaps to another instruction of the same kind. */
#include "sim/ptx/machine.h"

/* What the lanes that take part have brought. */
typedef struct meeting {
    uint64_t values[PTX_LANES];
} meeting;

/* The forms with no mask take whichever lanes run together. */
static uint32_t members_of(const ptx_warp *warp, uint32_t lane, uint32_t otherwise) {
    const ptx_instruction *in = ptx_lane_instruction(warp, lane);
    if (in->run != ptx_join && !(in->is.flags & PTX_FLAG(sync)))
        return otherwise;
    return ((uint32_t)ptx_lane_source(warp, lane, in->sources[in->source_count - 1]) & warp->live) |
           UINT32_C(1) << lane;
}

static uint64_t shuffle(const ptx_warp *warp, const ptx_instruction *in, uint32_t lane, const meeting *all,
                        bool *out_flag) {
    int distance = (int)(ptx_lane_source(warp, lane, in->sources[1]) % PTX_LANES), own = (int)lane;
    uint32_t control = (uint32_t)ptx_lane_source(warp, lane, in->sources[2]);
    int segment = (int)(control >> 8) % PTX_LANES,
        limit = (own & segment) | ((int)(control % PTX_LANES) & ~segment);
    int source = in->is.mode == PTX_MODE_up     ? own - distance
                 : in->is.mode == PTX_MODE_down ? own + distance
                 : in->is.mode == PTX_MODE_bfly ? own ^ distance
                                                : (own & segment) | (distance & ~segment);
    *out_flag = in->is.mode == PTX_MODE_up ? source >= limit : source <= limit;
    return all->values[*out_flag ? source : own];
}

static uint64_t vote(const ptx_instruction *in, uint32_t members, const meeting *all) {
    uint32_t votes = 0;
    PTX_EACH_LANE (lane, members)
        votes |= (uint32_t)(all->values[lane] & 1) << lane;
    switch (in->is.mode) {
    case PTX_MODE_all:
        return votes == members;
    case PTX_MODE_any:
        return votes != 0;
    case PTX_MODE_uni:
        return votes == 0 || votes == members;
    default:
        return votes;
    }
}

static uint64_t match(const ptx_instruction *in, uint32_t own, uint32_t members, const meeting *all,
                      bool *out_flag) {
    uint32_t equal = 0;
    PTX_EACH_LANE (lane, members)
        equal |= (uint32_t)(ptx_extend(all->values[lane] ^ all->values[own], ptx_type_bits(in->is.type),
                                       false) == 0)
                 << lane;
    *out_flag = equal == members;
    return in->is.mode == PTX_MODE_any || *out_flag ? equal : 0;
}

static uint64_t reduce(const ptx_instruction *in, uint32_t members, const meeting *all) {
    bool is_signed = ptx_type_is_signed(in->is.type);
    int64_t result = (int64_t)ptx_extend(all->values[__builtin_ctz(members)], 32, is_signed);
    PTX_EACH_LANE (lane, members & (members - 1)) {
        int64_t value = (int64_t)ptx_extend(all->values[lane], 32, is_signed);
        ptx_mode mode = in->is.mode;
        if (mode == PTX_MODE_min || mode == PTX_MODE_max)
            result = (value < result) == (mode == PTX_MODE_min) ? value : result;
        else
            result = mode == PTX_MODE_add   ? result + value
                     : mode == PTX_MODE_and ? result & value
                     : mode == PTX_MODE_or  ? result | value
                                            : result ^ value;
    }
    return (uint64_t)result;
}

static void complete(ptx_warp *warp, uint32_t lanes) {
    meeting all = {0};
    PTX_EACH_LANE (lane, lanes)
        all.values[lane] = ptx_lane_source(warp, lane, ptx_lane_instruction(warp, lane)->sources[0]);
    /* Neighbours mostly have the same members, and then the same vote or sum. */
    uint32_t previous_lane = 0, previous_members = 0;
    uint64_t result = 0;
    PTX_EACH_LANE (lane, lanes) {
        const ptx_instruction *in = ptx_lane_instruction(warp, lane);
        uint32_t members = members_of(warp, lane, lanes);
        bool flag = false, is_new = !previous_members || members != previous_members ||
                                    in != ptx_lane_instruction(warp, previous_lane);
        if (in->run == ptx_shuffle)
            result = shuffle(warp, in, lane, &all, &flag);
        else if (in->run == ptx_match)
            result = match(in, lane, members, &all, &flag);
        else if (in->run == ptx_elect)
            flag = (result = (uint64_t)__builtin_ctz(members)) == lane;
        else if (is_new && in->run != ptx_join)
            result = in->run == ptx_vote ? vote(in, members, &all) : reduce(in, members, &all);
        warp->frames[lane]->registers[in->results[0]][lane] = result;
        warp->frames[lane]->registers[in->results[1]][lane] = flag;
        previous_lane = lane;
        previous_members = members;
    }
    warp->in_collective &= ~lanes;
}

void ptx_collectives_settle(ptx_warp *warp) {
    PTX_EACH_LANE (lane, warp->in_collective) {
        uint32_t members = members_of(warp, lane, 0);
        bool is_ready = !(members & ~warp->in_collective);
        PTX_EACH_LANE (other, is_ready ? members : 0)
            is_ready &= members_of(warp, other, 0) == members &&
                        ptx_lane_instruction(warp, other)->run == ptx_lane_instruction(warp, lane)->run;
        if (is_ready)
            complete(warp, members);
    }
}

static void meet(ptx_warp *warp, uint32_t lanes) {
    uint32_t needed = 0;
    PTX_EACH_LANE (lane, lanes)
        needed |= members_of(warp, lane, lanes);
    if (needed == lanes) {
        complete(warp, lanes);
        return;
    }
    warp->in_collective |= lanes;
    ptx_collectives_settle(warp);
}

/* They are told apart by their addresses, which C keeps distinct. */
#define COLLECTIVE(name)                                                   \
    void name(ptx_warp *warp, const ptx_instruction *in, uint32_t lanes) { \
        (void)in;                                                          \
        meet(warp, lanes);                                                 \
    }
COLLECTIVE(ptx_shuffle)
COLLECTIVE(ptx_vote)
COLLECTIVE(ptx_match)
COLLECTIVE(ptx_reduce)
COLLECTIVE(ptx_elect)
COLLECTIVE(ptx_join)

PTX_EACH(ptx_active_mask, lanes)
