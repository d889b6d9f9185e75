/* Objects of the program's that graphs keep alive. */
#ifndef SIM_CORE_USER_OBJECT_H
#define SIM_CORE_USER_OBJECT_H

#include "sim/core/code.h"

#include <stdbool.h>

sim_code sim_user_object_create(void **out_handle, void *context, void (*destroy)(void *context),
                                unsigned references);
sim_code sim_user_object_retain(const void *handle, unsigned count);
sim_code sim_user_object_release(const void *handle, unsigned count);

sim_code sim_graph_keep(const void *graph_handle, const void *object_handle, unsigned count, bool moves);
sim_code sim_graph_let_go(const void *graph_handle, const void *object_handle, unsigned count);

#endif
