/* Memory that a graph allocates. Its address is fixed when the node is made, and each launch gives it out
 * anew. */
#ifndef SIM_CORE_GRAPH_MEMORY_H
#define SIM_CORE_GRAPH_MEMORY_H

#include "sim/core/pool.h"
#include "sim/core/stream.h"

/* Both give a node to a stream that defers its work. */
sim_code sim_graph_memory_allocate(uint64_t *out_address, uint64_t bytes, const sim_pool *like,
                                   sim_stream *stream);
sim_code sim_graph_memory_free(sim_block *block, sim_stream *stream);

/* Each node of the block holds a reference. It lasts until they have gone and it is freed. */
void sim_graph_memory_retain(sim_block *block);
void sim_graph_memory_release(sim_block *block);

/* For an allocation or a free of it that is being queued. `lane` is the checker's stream, or 0 for a plain
 * free. */
void sim_graph_memory_issue(const sim_work *work, uint64_t lane);
void sim_graph_memory_execute(const sim_work *work);

/* A block counts as both used and reserved for as long as it lasts. */
sim_code sim_graph_memory_attribute(int device, int attribute, uint64_t *value, bool sets);

#endif
