/* The kernels' entry points on the host. */
#include "kernels/host.h"
#include "kernels/batch.h"
#include "kernels/catalog.h"
#include "kernels/combine.h"
#include "kernels/convert_direct.h"
#include "kernels/convert_tile.h"
#include "kernels/direct.h"
#include "kernels/direct_unaligned.h"
#include "kernels/fill.h"
#include "kernels/tile.h"

#include <string.h>

#define ENTRY_POINT(constant, name, argument, threads)                          \
    static void run_##name(const void *plan, uint32_t block, uint32_t blocks) { \
        (void)blocks;                                                           \
        name##_block(plan, block);                                              \
    }
TOW__KERNEL_LIST(ENTRY_POINT)

#define DESCRIPTION(constant, name, argument, threads) {"tow_" #name, sizeof(argument), threads, run_##name},
static const tow__host_kernel kernels[] = {TOW__KERNEL_LIST(DESCRIPTION)};

const tow__host_kernel *tow__host_kernel_find(const char *name) {
    for (int i = 0; i < TOW__KERNEL_COUNT; i++)
        if (strcmp(kernels[i].name, name) == 0)
            return &kernels[i];
    return NULL;
}
