/* HIP: copies and fills. */
#include "sim/core/copy.h"
#include "sim/core/stream.h"
#include "sim/hip/entry.h"

HIP_ENTRY(hipMemcpy, (uint64_t dst, uint64_t src, size_t bytes, int kind),
          sim_copy_run(NULL, dst, src, bytes, SIM_COPY_PLAIN))
HIP_ENTRY(hipMemcpyAsync, (uint64_t dst, uint64_t src, size_t bytes, int kind, void *stream),
          sim_copy_run(stream, dst, src, bytes, 0))
HIP_ENTRY(hipMemcpyPeerAsync,
          (uint64_t dst, int dst_device, uint64_t src, int src_device, size_t bytes, void *stream),
          sim_copy_peer(dst, dst_device, src, src_device, bytes, stream, 0))
HIP_ENTRY(hipMemcpy2DAsync,
          (uint64_t dst, size_t dst_pitch, uint64_t src, size_t src_pitch, size_t width, size_t rows,
           int kind, void *stream),
          sim_copy(stream, &(sim_rows){dst, dst_pitch, src, src_pitch, width, rows, false, false, 0}, 1,
                   SIM_COPY_PITCHED))
HIP_ENTRY(hipMemset, (uint64_t dst, int value, size_t bytes),
          sim_fill(NULL, dst, 0, (uint8_t)value, 1, bytes, 1, SIM_COPY_PLAIN))
HIP_ENTRY(hipMemsetAsync, (uint64_t dst, int value, size_t bytes, void *stream),
          sim_fill(stream, dst, 0, (uint8_t)value, 1, bytes, 1, 0))
HIP_ENTRY(hipMemsetD8Async, (uint64_t dst, uint8_t value, size_t items, void *stream),
          sim_fill(stream, dst, 0, value, 1, items, 1, 0))
HIP_ENTRY(hipMemsetD16Async, (uint64_t dst, uint16_t value, size_t items, void *stream),
          sim_fill(stream, dst, 0, value, 2, items, 1, 0))
HIP_ENTRY(hipMemsetD32Async, (uint64_t dst, uint32_t value, size_t items, void *stream),
          sim_fill(stream, dst, 0, value, 4, items, 1, 0))

#define COPY_ENTRIES(name)                                                           \
    HIP_ENTRY(name, (uint64_t dst, uint64_t src, size_t bytes),                      \
              sim_copy_run(NULL, dst, src, bytes, SIM_COPY_PLAIN))                   \
    HIP_ENTRY(name##Async, (uint64_t dst, uint64_t src, size_t bytes, void *stream), \
              sim_copy_run(stream, dst, src, bytes, 0))
COPY_ENTRIES(hipMemcpyHtoD)
COPY_ENTRIES(hipMemcpyDtoH)
COPY_ENTRIES(hipMemcpyDtoD)
HIP_ENTRY(hipMemcpyWithStream, (uint64_t dst, uint64_t src, size_t bytes, int kind, void *stream),
          THEN(sim_copy_run(stream, dst, src, bytes, 0), sim_stream_learn(stream, SIM_BLOCKS)))
HIP_ENTRY(hipMemcpyPeer, (uint64_t dst, int dst_device, uint64_t src, int src_device, size_t bytes),
          sim_copy_peer(dst, dst_device, src, src_device, bytes, NULL, SIM_COPY_PLAIN))
HIP_ENTRY(hipMemcpy2D,
          (uint64_t dst, size_t dst_pitch, uint64_t src, size_t src_pitch, size_t width, size_t rows,
           int kind),
          sim_copy(NULL, &(sim_rows){dst, dst_pitch, src, src_pitch, width, rows, false, false, 0}, 1,
                   SIM_COPY_PITCHED | SIM_COPY_PLAIN))
HIP_ENTRY(hipMemsetD8, (uint64_t dst, uint8_t value, size_t items),
          sim_fill(NULL, dst, 0, value, 1, items, 1, SIM_COPY_PLAIN))
HIP_ENTRY(hipMemsetD16, (uint64_t dst, uint16_t value, size_t items),
          sim_fill(NULL, dst, 0, value, 2, items, 1, SIM_COPY_PLAIN))
HIP_ENTRY(hipMemsetD32, (uint64_t dst, uint32_t value, size_t items),
          sim_fill(NULL, dst, 0, value, 4, items, 1, SIM_COPY_PLAIN))
HIP_ENTRY(hipMemset2D, (uint64_t dst, size_t pitch, int value, size_t width, size_t rows),
          sim_fill(NULL, dst, pitch, (uint8_t)value, 1, width, rows, SIM_COPY_PLAIN))
HIP_ENTRY(hipMemset2DAsync, (uint64_t dst, size_t pitch, int value, size_t width, size_t rows, void *stream),
          sim_fill(stream, dst, pitch, (uint8_t)value, 1, width, rows, 0))
