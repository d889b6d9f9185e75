#include "handoff.h"

#include <stdlib.h>

static void add_party(tpy_handoff *handoff, tpy_foreign_stream foreign, bool continues) {
    tpy_party *party = handoff->parties, *end = party + handoff->count;
    while (party < end &&
           (party->foreign.device != foreign.device || party->foreign.native != foreign.native))
        party++;
    if (party == end) {
        *party = (tpy_party){.foreign = foreign};
        handoff->count++;
    }
    party->continues |= continues;
}

static bool gather_foreign(tpy_handoff *handoff, const tpy_memory *memory) {
    const tow_buffer_info *info = &memory->info;
    bool on_device = info->memory == TOW_MEMORY_DEVICE;
    tpy_foreign_stream foreign;
    if (memory->named_stream)
        foreign = tpy_foreign_stream_at(on_device ? info->device
                                                  : tpy_foreign_stream_find_device(memory->named_stream),
                                        memory->named_stream);
    else if (!tpy_framework_stream(memory->framework, info->backend, info->device, &foreign))
        return false;
    if (foreign.native)
        add_party(handoff, foreign, on_device);
    else if (memory->arrival.native)
        add_party(handoff, memory->arrival, false);
    handoff->has_stranger |= on_device && !foreign.native && !memory->framework->is_immutable;
    handoff->shares_pinned |= !on_device;
    return true;
}

bool tpy_handoff_gather(tpy_handoff *handoff, const tpy_operand *operands, size_t count) {
    handoff->count = 0;
    handoff->shares_pinned = handoff->has_stranger = false;
    handoff->parties = count <= TPY_USUAL_PARTIES ? handoff->usual : tpy_allocate(count, sizeof(tpy_party));
    if (!handoff->parties)
        return false;
    for (size_t i = 0; i < count; i++) {
        const tpy_memory *memory = operands[i].memory;
        /* A batch mostly has one memory for its destinations, and one for its sources. */
        if (memory->info.memory == TOW_MEMORY_PAGEABLE || (i >= 2 && memory == operands[i - 2].memory))
            continue;
        handoff->shares_pinned |= atomic_load_explicit(&memory->host_loans, memory_order_relaxed) > 0;
        if (memory->framework && !gather_foreign(handoff, memory))
            return false;
    }
    return true;
}

static tow_status open_party(tpy_party *party) {
    return party->stream ? TOW_OK : tpy_foreign_stream_open(party->foreign, &party->stream);
}

tow_status tpy_handoff_lead(tpy_handoff *handoff, tow_stream **out_stream) {
    *out_stream = NULL;
    for (tpy_party *party = handoff->parties; party < handoff->parties + handoff->count; party++) {
        if (party->continues) {
            TPY_TRY(open_party(party));
            *out_stream = party->stream;
            break;
        }
    }
    return TOW_OK;
}

tow_status tpy_handoff_receive(tpy_handoff *handoff, tow_stream *stream) {
    for (tpy_party *party = handoff->parties; party < handoff->parties + handoff->count; party++) {
        if (tpy_foreign_stream_is(party->foreign, stream))
            continue;
        TPY_TRY(open_party(party));
        TPY_TRY(tpy_follow(stream, party->stream));
    }
    return TOW_OK;
}

tow_status tpy_handoff_give_back(tpy_handoff *handoff, tow_stream *stream) {
    for (tpy_party *party = handoff->parties; party < handoff->parties + handoff->count; party++)
        if (party->continues && party->stream)
            TPY_TRY(tpy_follow(party->stream, stream));
    return TOW_OK;
}

tow_status tpy_handoff_record(tpy_handoff *handoff, const tow_use *uses, size_t count) {
    for (tpy_party *party = handoff->parties; party < handoff->parties + handoff->count; party++) {
        TPY_TRY(open_party(party));
        for (size_t i = 0; i < count; i++)
            if (tow_buffer_reach(uses[i].view->buffer, party->foreign.device) == TOW_OK)
                TPY_TRY(tow_record(party->stream, &uses[i], 1));
    }
    return TOW_OK;
}

void tpy_handoff_close(tpy_handoff *handoff) {
    for (size_t i = 0; i < handoff->count; i++)
        tpy_foreign_stream_close(handoff->parties[i].stream);
    if (handoff->parties != handoff->usual)
        free(handoff->parties);
}
