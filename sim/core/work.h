/* What a stream or a graph can be given to do. */
#ifndef SIM_CORE_WORK_H
#define SIM_CORE_WORK_H

#include "kernels/host.h"
#include "sim/ptx/ptx.h"

typedef enum sim_work_kind {
    SIM_MARK, /* only orders */
    SIM_COPY,
    SIM_FILL,
    SIM_KERNEL, /* one of Towpath's own, compiled for the host */
    SIM_PTX_KERNEL,
    SIM_HOST_FUNCTION,
    SIM_WAIT_VALUE,
    SIM_WRITE_VALUE,
    SIM_ALLOCATE,
    SIM_FREE,
    /* These are only in graphs, whose launches turn them into marks. */
    SIM_RECORD_EVENT,
    SIM_WAIT_EVENT,
    SIM_CHILD_GRAPH,
} sim_work_kind;

typedef struct sim_rows {
    uint64_t dst, dst_pitch, src, src_pitch, width, rows;
    bool dst_is_pageable, src_is_pageable;
    size_t staged_at; /* if not 0, where the source's bytes lie in the work's data */
} sim_rows;

typedef enum sim_comparison {
    SIM_AT_LEAST,
    SIM_EQUAL,
    SIM_ANY_BIT,
    SIM_NOT_ALL_BITS,
} sim_comparison;

typedef struct sim_extent {
    unsigned x, y, z;
} sim_extent;

static inline uint64_t sim_extent_volume(sim_extent extent) {
    return (uint64_t)extent.x * extent.y * extent.z;
}

typedef struct sim_shape {
    sim_extent grid, block;
    sim_extent cluster; /* zeros for the kernel's own, or none */
    size_t shared_bytes;
    bool is_cooperative;
    bool may_overlap; /* the kernel before it */
} sim_shape;

typedef struct sim_work {
    sim_work_kind kind;
    const char *name; /* of the driver call or the kernel */
    unsigned check_flags;
    uint64_t captured_at; /* of a graph's work, by the checker's count */

    /* Where it runs, set when it is given to a stream. */
    uint64_t context, stream;
    int device;

    /* Owned: a copy's sim_rows and staged bytes, or a kernel's packed arguments. Those of a PTX kernel follow
     * the addresses of its module's variables. */
    void *data;
    size_t data_bytes;

    union {
        struct {
            size_t count;
            bool is_batch; /* Otherwise several sim_rows are the slices of one copy. */
        } copy;
        struct {
            const ptx_kernel *code;
            const void *given_as; /* the pointer by which the program named it */
            sim_shape shape;
            uint32_t arguments_at, resident_blocks;
        } ptx;
        const void *event;
        struct sim_graph *child;
        struct {
            uint64_t address, pitch, items, rows;
            uint32_t value, item_size;
        } fill;
        struct {
            const tow__host_kernel *code;
            uint32_t blocks;
        } kernel;
        struct {
            void (*run)(void *context);
            void *context;
        } function;
        struct {
            uint64_t address, value;
            uint32_t bytes;
            sim_comparison comparison;
        } word;
        struct {
            struct sim_block *block;
            uint64_t bytes;
        } lifetime;
    };
} sim_work;

#endif
