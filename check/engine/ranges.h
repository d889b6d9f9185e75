/* A set of address ranges that may overlap: a treap, in which each node knows the furthest end and the latest
 * tick beneath it. Nodes are embedded in what they describe. A null root is the empty set. */
#ifndef CHECK_ENGINE_RANGES_H
#define CHECK_ENGINE_RANGES_H

#include <stdint.h>

typedef struct range_node {
    uint64_t start, end, tick; /* set before inserting, and fixed while in a set; `tick` is not 0 */
    uint64_t furthest, latest;
    struct range_node *left, *right;
} range_node;

typedef void range_visitor(range_node *node, void *context);

void ranges_insert(range_node **root, range_node *node);
void ranges_remove(range_node **root, range_node *node);

/* Visits, by address, the nodes that meet [start, end) and are later than `after`. The set must not change.
 */
void ranges_visit(range_node *root, uint64_t start, uint64_t end, uint64_t after, range_visitor *visit,
                  void *context);

/* The lowest node that meets [start, end), or null. */
range_node *ranges_first(range_node *root, uint64_t start, uint64_t end);

/* The node that holds an address, or null, in a set whose ranges do not overlap. */
static inline range_node *ranges_at(range_node *node, uint64_t address) {
    while (node && address - node->start >= node->end - node->start)
        node = address < node->start ? node->left : node->right;
    return node;
}

/* Removes every node whose tick is at most `tick`, and hands it to `dispose`. */
void ranges_remove_until(range_node **root, uint64_t tick, range_visitor *dispose, void *context);

#endif
