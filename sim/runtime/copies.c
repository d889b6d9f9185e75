/* CUDA's runtime: copies and fills. With unified addressing, the direction that a call names changes nothing.
 */
#include "sim/core/copy.h"
#include "sim/runtime/calls.h"
#include "sim/runtime/symbols.h"

#define MOST_SLICES (UINT32_C(1) << 24)

static sim_code check_direction(unsigned direction) {
    return direction > SIM_ANY_DIRECTION
               ? sim_complain(SIM_INVALID_DIRECTION, "there is no direction %u", direction)
               : SIM_OK;
}

sim_code sim_runtime_copy(uint64_t dst, uint64_t src, size_t bytes, unsigned direction, const void *stream,
                          unsigned form) {
    SIM_TRY(check_direction(direction));
    return sim_copy_run(stream, dst, src, bytes, form);
}

sim_code sim_runtime_copy_to_symbol(const void *symbol, uint64_t src, size_t bytes, size_t offset,
                                    unsigned direction, const void *stream, unsigned form) {
    uint64_t dst;
    SIM_TRY(sim_symbol_address(&dst, NULL, symbol, offset, bytes));
    return sim_runtime_copy(dst, src, bytes, direction, stream, form);
}

sim_code sim_runtime_copy_from_symbol(uint64_t dst, const void *symbol, size_t bytes, size_t offset,
                                      unsigned direction, const void *stream, unsigned form) {
    uint64_t src;
    SIM_TRY(sim_symbol_address(&src, NULL, symbol, offset, bytes));
    return sim_runtime_copy(dst, src, bytes, direction, stream, form);
}

static uint64_t slice_of(const sim_box_end *end, size_t slice) {
    return end->memory.address +
           ((end->corner.z + slice) * end->memory.rows + end->corner.y) * end->memory.pitch + end->corner.x;
}

sim_code sim_runtime_copy_box(const sim_box_copy *copy, const void *stream, unsigned form) {
    SIM_NEED(copy);
    SIM_TRY(check_direction(copy->direction));
    const sim_box extent = copy->extent;
    if (copy->src.array || copy->dst.array || extent.z > MOST_SLICES)
        return sim_complain(SIM_INVALID_VALUE,
                            "an end is no array that was made here, or the copy is too deep");
    if (!extent.x || !extent.y || !extent.z)
        return SIM_OK;
    if ((extent.y > 1 || extent.z > 1) &&
        (extent.x > copy->src.memory.pitch || extent.x > copy->dst.memory.pitch))
        return sim_complain(SIM_INVALID_PITCH, "a pitch is under the width");
    sim_rows *slices = heap_zeroed(extent.z * sizeof *slices);
    for (size_t i = 0; i < extent.z; i++)
        slices[i] = (sim_rows){.dst = slice_of(&copy->dst, i),
                               .dst_pitch = copy->dst.memory.pitch,
                               .src = slice_of(&copy->src, i),
                               .src_pitch = copy->src.memory.pitch,
                               .width = extent.x,
                               .rows = extent.y};
    sim_code code = sim_copy(stream, slices, extent.z, form | SIM_COPY_PITCHED);
    free(slices);
    return code;
}

static sim_code copy_rows(uint64_t dst, size_t dst_pitch, uint64_t src, size_t src_pitch, size_t width,
                          size_t rows, unsigned direction, const void *stream, unsigned form) {
    const sim_box_copy copy = {.src.memory = {.address = src, .pitch = src_pitch},
                               .dst.memory = {.address = dst, .pitch = dst_pitch},
                               .extent = {width, rows, 1},
                               .direction = direction};
    return sim_runtime_copy_box(&copy, stream, form);
}

/* cudaMemcpy3DPeerParms. */
typedef struct peer_box_copy {
    sim_box_end src;
    int src_device;
    sim_box_end dst;
    int dst_device;
    sim_box extent;
} peer_box_copy;

static sim_code copy_peer_box(const peer_box_copy *copy, const void *stream, unsigned form) {
    SIM_NEED(copy);
    SIM_TRY(sim_device_check(copy->dst_device));
    SIM_TRY(sim_device_check(copy->src_device));
    return sim_runtime_copy_box(&(sim_box_copy){copy->src, copy->dst, copy->extent, SIM_ANY_DIRECTION},
                                stream, form | SIM_COPY_PEER);
}

static sim_code fill_box(sim_pitched memory, int value, sim_box extent, const void *stream, unsigned form) {
    for (size_t slice = 0; slice < extent.z; slice++)
        SIM_TRY(sim_fill(stream, memory.address + slice * memory.rows * memory.pitch, memory.pitch,
                         (uint8_t)value, 1, extent.x, extent.y, form));
    return SIM_OK;
}

/* Defines a call's plain form, and its form with a stream. */
#define BOTH_FORMS(name, parameters, function, arguments)                                   \
    RUNTIME_PLAIN_ENTRY(name, parameters, function(LISTED arguments, NULL, SIM_COPY_PLAIN)) \
    RUNTIME_STREAM_ENTRY(name##Async, (LISTED parameters, void *stream),                    \
                         function(LISTED arguments, stream, 0))

BOTH_FORMS(cudaMemcpy, (uint64_t dst, uint64_t src, size_t bytes, unsigned direction), sim_runtime_copy,
           (dst, src, bytes, direction))
BOTH_FORMS(cudaMemcpyPeer, (uint64_t dst, int dst_device, uint64_t src, int src_device, size_t bytes),
           sim_copy_peer, (dst, dst_device, src, src_device, bytes))
BOTH_FORMS(cudaMemcpy2D,
           (uint64_t dst, size_t dst_pitch, uint64_t src, size_t src_pitch, size_t width, size_t rows,
            unsigned direction),
           copy_rows, (dst, dst_pitch, src, src_pitch, width, rows, direction))
BOTH_FORMS(cudaMemcpy3D, (const sim_box_copy *copy), sim_runtime_copy_box, (copy))
BOTH_FORMS(cudaMemcpy3DPeer, (const peer_box_copy *copy), copy_peer_box, (copy))
BOTH_FORMS(cudaMemcpyToSymbol,
           (const void *symbol, uint64_t src, size_t bytes, size_t offset, unsigned direction),
           sim_runtime_copy_to_symbol, (symbol, src, bytes, offset, direction))
BOTH_FORMS(cudaMemcpyFromSymbol,
           (uint64_t dst, const void *symbol, size_t bytes, size_t offset, unsigned direction),
           sim_runtime_copy_from_symbol, (dst, symbol, bytes, offset, direction))
BOTH_FORMS(cudaMemset, (uint64_t dst, int value, size_t bytes), fill_box,
           ((sim_pitched){.address = dst}, value, (sim_box){bytes, 1, 1}))
BOTH_FORMS(cudaMemset2D, (uint64_t dst, size_t pitch, int value, size_t width, size_t rows), fill_box,
           ((sim_pitched){.address = dst, .pitch = pitch}, value, (sim_box){width, rows, 1}))
BOTH_FORMS(cudaMemset3D, (sim_pitched memory, int value, sim_box extent), fill_box, (memory, value, extent))

RUNTIME_STREAM_ENTRY(cudaMemcpyBatchAsync_v2,
                     (const uint64_t *dsts, const uint64_t *srcs, const size_t *sizes, size_t count,
                      const sim_batch_attributes *attributes, size_t *firsts, size_t attribute_count,
                      void *stream),
                     sim_copy_batch(dsts, srcs, sizes, count, attributes, attribute_count, stream))
