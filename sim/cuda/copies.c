/* CUDA: copies and fills. With unified addressing, every direction is the same call. */
#include "sim/core/context.h"
#include "sim/core/copy.h"
#include "sim/cuda/entry.h"

#define HOST_MEMORY 1
#define ARRAY_MEMORY 3

#define COPY_ENTRIES(plain, queued)                                                \
    PLAIN_ENTRY(plain, (uint64_t dst, uint64_t src, size_t bytes),                 \
                sim_copy_run(NULL, dst, src, bytes, SIM_COPY_PLAIN))               \
    STREAM_ENTRY(queued, (uint64_t dst, uint64_t src, size_t bytes, void *stream), \
                 sim_copy_run(stream, dst, src, bytes, 0))
COPY_ENTRIES(cuMemcpy, cuMemcpyAsync)
COPY_ENTRIES(cuMemcpyHtoD_v2, cuMemcpyHtoDAsync_v2)
COPY_ENTRIES(cuMemcpyDtoH_v2, cuMemcpyDtoHAsync_v2)
COPY_ENTRIES(cuMemcpyDtoD_v2, cuMemcpyDtoDAsync_v2)

static sim_code copy_peer(uint64_t dst, const void *dst_context, uint64_t src, const void *src_context,
                          size_t bytes, const void *stream, unsigned form) {
    sim_context *context;
    SIM_TRY(sim_context_find(dst_context, &context));
    SIM_TRY(sim_context_find(src_context, &context));
    return sim_copy_run(stream, dst, src, bytes, form | SIM_COPY_PEER);
}

PLAIN_ENTRY(cuMemcpyPeer, (uint64_t dst, void *dst_context, uint64_t src, void *src_context, size_t bytes),
            copy_peer(dst, dst_context, src, src_context, bytes, NULL, SIM_COPY_PLAIN))
STREAM_ENTRY(cuMemcpyPeerAsync,
             (uint64_t dst, void *dst_context, uint64_t src, void *src_context, size_t bytes, void *stream),
             copy_peer(dst, dst_context, src, src_context, bytes, stream, 0))

/* CUDA_MEMCPY2D. */
typedef struct pitched_end {
    size_t x, y;
    int type;
    uint64_t host, device, array;
    size_t pitch;
} pitched_end;

typedef struct pitched_copy {
    pitched_end src, dst;
    size_t width, rows;
} pitched_copy;

static uint64_t start_of(const pitched_end *end) {
    return (end->type == HOST_MEMORY ? end->host : end->device) + end->y * end->pitch + end->x;
}

static sim_code copy_pitched(const pitched_copy *copy, const void *stream, unsigned form) {
    SIM_NEED(copy);
    if (copy->src.type == ARRAY_MEMORY || copy->dst.type == ARRAY_MEMORY)
        return sim_call_unmodelled();
    sim_rows rows = {.dst = start_of(&copy->dst),
                     .dst_pitch = copy->dst.pitch,
                     .src = start_of(&copy->src),
                     .src_pitch = copy->src.pitch,
                     .width = copy->width,
                     .rows = copy->rows};
    return sim_copy(stream, &rows, 1, form | SIM_COPY_PITCHED);
}

PLAIN_ENTRY(cuMemcpy2D_v2, (const pitched_copy *copy), copy_pitched(copy, NULL, SIM_COPY_PLAIN))
PLAIN_ENTRY(cuMemcpy2DUnaligned_v2, (const pitched_copy *copy), copy_pitched(copy, NULL, SIM_COPY_PLAIN))
STREAM_ENTRY(cuMemcpy2DAsync_v2, (const pitched_copy *copy, void *stream), copy_pitched(copy, stream, 0))

STREAM_ENTRY(cuMemcpyBatchAsync,
             (const uint64_t *dsts, const uint64_t *srcs, const size_t *sizes, size_t count,
              const sim_batch_attributes *attributes, size_t *firsts, size_t attribute_count, size_t *failed,
              void *stream),
             sim_copy_batch(dsts, srcs, sizes, count, attributes, attribute_count, stream))
STREAM_ENTRY(cuMemcpyBatchAsync_v2,
             (const uint64_t *dsts, const uint64_t *srcs, const size_t *sizes, size_t count,
              const sim_batch_attributes *attributes, size_t *firsts, size_t attribute_count, void *stream),
             sim_copy_batch(dsts, srcs, sizes, count, attributes, attribute_count, stream))

#define FILL_ENTRIES(bits)                                                                                 \
    PLAIN_ENTRY(cuMemsetD##bits##_v2, (uint64_t dst, uint##bits##_t value, size_t items),                  \
                sim_fill(NULL, dst, 0, value, sizeof value, items, 1, SIM_COPY_PLAIN))                     \
    STREAM_ENTRY(cuMemsetD##bits##Async, (uint64_t dst, uint##bits##_t value, size_t items, void *stream), \
                 sim_fill(stream, dst, 0, value, sizeof value, items, 1, 0))                               \
    PLAIN_ENTRY(cuMemsetD2D##bits##_v2,                                                                    \
                (uint64_t dst, size_t pitch, uint##bits##_t value, size_t items, size_t rows),             \
                sim_fill(NULL, dst, pitch, value, sizeof value, items, rows, SIM_COPY_PLAIN))              \
    STREAM_ENTRY(                                                                                          \
        cuMemsetD2D##bits##Async,                                                                          \
        (uint64_t dst, size_t pitch, uint##bits##_t value, size_t items, size_t rows, void *stream),       \
        sim_fill(stream, dst, pitch, value, sizeof value, items, rows, 0))
FILL_ENTRIES(8)
FILL_ENTRIES(16)
FILL_ENTRIES(32)
