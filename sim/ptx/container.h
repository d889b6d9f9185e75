/* Finds the PTX in what a program gives its driver: a text, or the fat binary that nvcc embeds. */
#ifndef SIM_PTX_CONTAINER_H
#define SIM_PTX_CONTAINER_H

#include "sim/ptx/ptx.h"

#define PTX_CONTAINER_MAGIC 0xba55ed50
#define PTX_NO_TEXT                                                                   \
    "it holds machine code and no PTX. Compile it with -arch=sm_75, or add -gencode " \
    "arch=compute_75,code=compute_75. From NVRTC, take nvrtcGetPTX() and not nvrtcGetCUBIN()"

/* The size that a fat binary claims in its header, or 0 if this is no such header. */
uint64_t ptx_container_bytes(const void *header);

/* Returns the text that suits a GPU of `target`, such as 90, best. The caller frees it. Returns null and sets
 * `error` if the fat binary is damaged, or to PTX_UNSUPPORTED if it holds no PTX that can be unpacked here.
 */
char *ptx_container_unpack(const void *container, size_t bytes, uint32_t target, ptx_error *error);

#endif
