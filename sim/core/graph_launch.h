/* Turns an executable graph into queued work. */
#ifndef SIM_CORE_GRAPH_LAUNCH_H
#define SIM_CORE_GRAPH_LAUNCH_H

#include "sim/core/code.h"

sim_code sim_graph_launch(const void *handle, const void *stream_handle);

#endif
