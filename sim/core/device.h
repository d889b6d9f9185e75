/* What a simulated NVIDIA GPU says of itself. It has few multiprocessors, and the limits of compute
 * capability 9.0 whichever capability it claims. */
#ifndef SIM_CORE_DEVICE_H
#define SIM_CORE_DEVICE_H

#include "sim/core/code.h"

#include <stddef.h>

enum {
    SIM_MULTIPROCESSORS = 4,
    SIM_PORTABLE_CLUSTER = 8,
    SIM_BLOCK_THREADS = 1024,
    SIM_BLOCK_DEPTH = 64,
    SIM_GRID_HEIGHT = 65535,
    SIM_MULTIPROCESSOR_THREADS = 2048,
    SIM_MULTIPROCESSOR_BLOCKS = 32,
    SIM_USUAL_SHARED_BYTES = 48 << 10,
    SIM_MOST_SHARED_BYTES = 227 << 10,
    SIM_RESERVED_SHARED_BYTES = 1 << 10,
};

/* CUDA's driver and runtime number the attributes alike. A feature that is not modelled is absent. */
sim_code sim_device_attribute(int *out_value, int attribute, int device);

sim_code sim_device_name(char *name, size_t capacity, int device);
sim_code sim_device_uuid(char uuid[16], int device);
sim_code sim_device_bus_id(char *text, int capacity, int device);
sim_code sim_device_with_bus_id(int *out_device, const char *text);
sim_code sim_device_peer_attribute(int *out_value, int attribute, int device, int owner);

#endif
