/* The kernels and their device code. Each takes one struct by value, a one-dimensional grid and block, and no
 * dynamic shared memory. */
#ifndef TOW_KERNELS_CATALOG_H
#define TOW_KERNELS_CATALOG_H

#include <stddef.h>

/* X(constant, name, argument, threads of a block). The entry point is tow_NAME, and its body NAME_block(). */
#define TOW__COPY_KERNEL_LIST(X)                                                  \
    X(TOW__KERNEL_DIRECT, direct, tow__direct_plan, TOW__DIRECT_THREADS)          \
    X(TOW__KERNEL_INDEXED, indexed, tow__indexed_plan, TOW__DIRECT_THREADS)       \
    X(TOW__KERNEL_LINK, link, tow__indexed_plan, TOW__LINK_THREADS)               \
    X(TOW__KERNEL_UNALIGNED, unaligned, tow__unaligned_plan, TOW__DIRECT_THREADS) \
    X(TOW__KERNEL_FILL, fill, tow__fill_plan, TOW__DIRECT_THREADS)                \
    X(TOW__KERNEL_BATCH, batch, tow__batch_plan, TOW__BATCH_THREADS)              \
    X(TOW__KERNEL_COMBINE, combine, tow__combine_plan, TOW__DIRECT_THREADS)       \
    X(TOW__KERNEL_TILE_1, tile_1, tow__tile_plan, TOW__TILE_THREADS)              \
    X(TOW__KERNEL_TILE_2, tile_2, tow__tile_plan, TOW__TILE_THREADS)              \
    X(TOW__KERNEL_TILE_4, tile_4, tow__tile_plan, TOW__TILE_THREADS)              \
    X(TOW__KERNEL_TILE_8, tile_8, tow__tile_plan, TOW__TILE_THREADS)              \
    X(TOW__KERNEL_TILE_16, tile_16, tow__tile_plan, TOW__TILE_THREADS)            \
    X(TOW__KERNEL_TILE_RUNS, tile_runs, tow__tile_plan, TOW__TILE_THREADS)

/* These are a module of their own, which is compiled and loaded only once a copy converts. */
#define TOW__CONVERT_KERNEL_LIST(X)                                                          \
    X(TOW__KERNEL_CONVERT_ANY, convert_any, tow__convert_any_plan, TOW__DIRECT_THREADS)      \
    X(TOW__KERNEL_CONVERT_ITEMS, convert_items, tow__convert_plan, TOW__DIRECT_THREADS)      \
    X(TOW__KERNEL_CONVERT_GROUPS, convert_groups, tow__convert_plan, TOW__DIRECT_THREADS)    \
    X(TOW__KERNEL_CONVERT_RUNS, convert_runs, tow__convert_plan, TOW__DIRECT_THREADS)        \
    X(TOW__KERNEL_CONVERT_TILE_1, convert_tile_1, tow__convert_tile_plan, TOW__TILE_THREADS) \
    X(TOW__KERNEL_CONVERT_TILE_2, convert_tile_2, tow__convert_tile_plan, TOW__TILE_THREADS) \
    X(TOW__KERNEL_CONVERT_TILE_4, convert_tile_4, tow__convert_tile_plan, TOW__TILE_THREADS) \
    X(TOW__KERNEL_CONVERT_TILE_8, convert_tile_8, tow__convert_tile_plan, TOW__TILE_THREADS)

#define TOW__KERNEL_LIST(X) TOW__COPY_KERNEL_LIST(X) TOW__CONVERT_KERNEL_LIST(X)

#define TOW__KERNEL_CONSTANT(constant, name, argument, threads) constant,
typedef enum tow__kernel {
    TOW__KERNEL_LIST(TOW__KERNEL_CONSTANT) TOW__KERNEL_COUNT
} tow__kernel;
#undef TOW__KERNEL_CONSTANT

static inline const char *tow__kernel_name(tow__kernel kernel) {
#define TOW__KERNEL_NAME(constant, name, argument, threads) "tow_" #name,
    static const char *const names[] = {TOW__KERNEL_LIST(TOW__KERNEL_NAME)};
#undef TOW__KERNEL_NAME
    return names[kernel];
}

typedef enum tow__module {
    TOW__MODULE_COPY,
    TOW__MODULE_CONVERT,
    TOW__MODULE_COUNT
} tow__module;

static inline tow__module tow__kernel_module(tow__kernel kernel) {
    return kernel < TOW__KERNEL_CONVERT_ANY ? TOW__MODULE_COPY : TOW__MODULE_CONVERT;
}

/* A module for NVIDIA's driver to compile, as text. From compute capability 9.0, which is given as 90, it
 * uses asynchronous copies and more of the GPU's own conversions. */
const char *tow__module_ptx(tow__module module, unsigned capability);

/* AMD's driver compiles nothing, so one code object holds every kernel and serves as either module. */
typedef struct tow__code_object {
    const char *architecture; /* "gfx942" */
    const unsigned char *start;
    const unsigned char *end;
} tow__code_object;

/* Ends with a null architecture, and holds nothing else if the build had no compiler for AMD. */
extern const tow__code_object tow__kernel_code_objects[];

#endif
