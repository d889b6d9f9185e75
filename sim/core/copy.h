/* The driver's own copies and fills. Each returns as early as its documentation allows. */
#ifndef SIM_CORE_COPY_H
#define SIM_CORE_COPY_H

#include "sim/core/code.h"
#include "sim/core/work.h"

enum {
    SIM_COPY_PLAIN = 1, /* the form without a stream */
    SIM_COPY_PEER = 2,
    SIM_COPY_PITCHED = 4,
    SIM_COPY_SOURCE_IN_ORDER = 8, /* even if it is pageable */
};

/* Only addresses and sizes of `rows` are read. Several pitched copies are the slices of one, and any others
 * are a batch, with no order among them. */
sim_code sim_copy(const void *stream_handle, const sim_rows *rows, size_t count, unsigned form);
sim_code sim_copy_run(const void *stream_handle, uint64_t dst, uint64_t src, uint64_t bytes, unsigned form);
sim_code sim_copy_peer(uint64_t dst, int dst_device, uint64_t src, int src_device, size_t bytes,
                       const void *stream, unsigned form);

/* CUmemcpyAttributes and cudaMemcpyAttributes. */
typedef struct sim_batch_attributes {
    int source_order;
    int hints[4];
    unsigned flags;
} sim_batch_attributes;

sim_code sim_copy_batch(const uint64_t *dsts, const uint64_t *srcs, const size_t *sizes, size_t count,
                        const sim_batch_attributes *attributes, size_t attribute_count, const void *stream);

sim_code sim_fill(const void *stream_handle, uint64_t address, uint64_t pitch, uint32_t value,
                  uint32_t item_size, uint64_t items, uint64_t rows, unsigned form);

void sim_copy_execute(const sim_work *work);

#endif
