/* The kernels' entry points on a GPU. */
#include "kernels/batch.h"
#include "kernels/catalog.h"
#include "kernels/combine.h"
#include "kernels/convert_direct.h"
#include "kernels/convert_tile.h"
#include "kernels/direct.h"
#include "kernels/direct_unaligned.h"
#include "kernels/fill.h"
#include "kernels/tile.h"

/* The C name differs from the symbol, which may be that of a function in towpath.h. */
#define ENTRY_POINT(constant, name, argument, threads)                                 \
    KERNEL_ATTRIBUTES(threads) void enter_##name(argument plan) __asm__("tow_" #name); \
    KERNEL_ATTRIBUTES(threads) void enter_##name(const argument plan) {                \
        name##_block(&plan, BLOCK_INDEX());                                            \
    }
#ifndef TOW_ENTRY_POINTS
#define TOW_ENTRY_POINTS TOW__KERNEL_LIST
#endif
TOW_ENTRY_POINTS(ENTRY_POINT)
