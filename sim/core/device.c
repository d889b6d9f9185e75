#include "sim/core/device.h"

#include "sim/core/context.h"
#include "sim/core/entry.h"

#include <stdio.h>
#include <strings.h>

#define LAST_ATTRIBUTE 147
#define PEER_ACCESS_ATTRIBUTE 2
#define LAST_PEER_ATTRIBUTE 5

sim_code sim_device_attribute(int *out_value, int attribute, int device) {
    const int answers[LAST_ATTRIBUTE + 1] = {
        [1] = SIM_BLOCK_THREADS,
        [2] = SIM_BLOCK_THREADS,
        [3] = SIM_BLOCK_THREADS,
        [4] = SIM_BLOCK_DEPTH,
        [5] = INT32_MAX, /* blocks across a grid */
        [6] = SIM_GRID_HEIGHT,
        [7] = SIM_GRID_HEIGHT,
        [8] = SIM_USUAL_SHARED_BYTES,
        [9] = 64 << 10, /* constant memory */
        [10] = 32,      /* threads in a warp */
        [11] = (int)sim.settings.max_pitch,
        [12] = 64 << 10, /* registers of a block */
        [13] = 1000000,  /* kilohertz */
        [14] = 512,      /* alignment of a texture */
        [15] = 1,        /* copies beside kernels */
        [16] = SIM_MULTIPROCESSORS,
        [19] = 1,          /* maps host memory */
        [30] = 512,        /* alignment of a surface */
        [31] = 1,          /* kernels beside each other */
        [33] = device + 1, /* PCI bus */
        [36] = 1000000,    /* kilohertz of the memory */
        [37] = 1024,       /* bits of its bus */
        [38] = 4 << 20,    /* L2 cache */
        [39] = SIM_MULTIPROCESSOR_THREADS,
        [40] = 3,  /* copy engines */
        [41] = 1,  /* unified addressing */
        [51] = 32, /* alignment of a texture's pitch */
        [75] = sim.settings.capability / 10,
        [76] = sim.settings.capability % 10,
        [78] = 1, /* stream priorities */
        [79] = 1, /* caches global memory */
        [80] = 1, /* caches local memory */
        [81] = SIM_MOST_SHARED_BYTES + SIM_RESERVED_SHARED_BYTES,
        [82] = 64 << 10, /* registers of a multiprocessor */
        [83] = 1,        /* managed memory */
        [87] = 2,        /* float's speed over double's */
        [89] = 1,        /* shares managed memory with the running host */
        [90] = 1,        /* preemption */
        [91] = 1,        /* takes the host's pointer to registered memory */
        [95] = 1,        /* cooperative launches */
        [97] = SIM_MOST_SHARED_BYTES,
        [99] = 1,  /* registers host memory */
        [102] = 1, /* virtual memory management */
        [106] = SIM_MULTIPROCESSOR_BLOCKS,
        [111] = SIM_RESERVED_SHARED_BYTES,
        [113] = 1, /* registers read-only memory */
        [115] = sim.settings.has_pools,
        [120] = sim.settings.capability >= 90, /* clusters */
        [122] = 1,                             /* streams wait for and write 64-bit words */
        [123] = 1,                             /* and compare them by NOR */
        [126] = 1,                             /* memory synchronisation domains */
        [142] = sim.settings.has_pools,        /* pools on a NUMA node of the host */
        [144] = sim.settings.has_pools,        /* and anywhere on it */
        [131] = -1,                            /* its NUMA node */
    };
    SIM_TRY(sim_device_check(device));
    if (attribute < 1 || attribute > LAST_ATTRIBUTE)
        return sim_complain(SIM_INVALID_VALUE, "there is no device attribute %d", attribute);
    return ANSWER(int, out_value, answers[attribute]);
}

sim_code sim_device_name(char *name, size_t capacity, int device) {
    SIM_TRY(sim_device_check(device));
    SIM_NEED(name && capacity > 0);
    snprintf(name, capacity, "Simulated GPU %d", device);
    return SIM_OK;
}

sim_code sim_device_uuid(char uuid[16], int device) {
    SIM_TRY(sim_device_check(device));
    SIM_NEED(uuid);
    snprintf(uuid, 16, "towpath-sim-%03u", (unsigned)device % 1000);
    return SIM_OK;
}

sim_code sim_device_bus_id(char *text, int capacity, int device) {
    SIM_TRY(sim_device_check(device));
    SIM_NEED(text && capacity > 0);
    snprintf(text, (size_t)capacity, "0000:%02X:00.0", (uint8_t)(device + 1));
    return SIM_OK;
}

sim_code sim_device_with_bus_id(int *out_device, const char *text) {
    char known[16];
    SIM_NEED(text);
    for (int device = 0; sim_device_bus_id(known, sizeof known, device) == SIM_OK; device++)
        if (strcasecmp(text, known) == 0)
            return ANSWER(int, out_device, device);
    return SIM_INVALID_DEVICE;
}

sim_code sim_device_peer_attribute(int *out_value, int attribute, int device, int owner) {
    if (sim_device_check(device) || sim_device_check(owner) || device == owner)
        return SIM_INVALID_DEVICE;
    if (attribute < 1 || attribute > LAST_PEER_ATTRIBUTE)
        return sim_complain(SIM_INVALID_VALUE, "there is no peer attribute %d", attribute);
    return ANSWER(int, out_value, attribute == PEER_ACCESS_ATTRIBUTE && sim_device_can_reach(device, owner));
}
