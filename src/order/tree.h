/* An intrusive interval tree: a treap whose nodes know the greatest end beneath them. It never allocates. */
#ifndef TOW_ORDER_TREE_H
#define TOW_ORDER_TREE_H

#include <stdint.h>

#include "base/table.h"

/* Set the first three before inserting. They sort the nodes, and may repeat. */
typedef struct tow__node {
    uint64_t begin;
    uint64_t end;
    uintptr_t tag;

    uint64_t greatest_end;
    struct tow__node *parent;
    struct tow__node *child[2];
} tow__node;

void tow__tree_insert(tow__node **root, tow__node *node);
void tow__tree_remove(tow__node **root, tow__node *node);

/* The first node with exactly this key, or null. */
tow__node *tow__tree_find(tow__node *root, uint64_t begin, uint64_t end, uintptr_t tag);

/* The nodes that meet [begin, end), in order. A node may be removed once its successor has been fetched. */
tow__node *tow__tree_first(tow__node *root, uint64_t begin, uint64_t end);
tow__node *tow__tree_next(tow__node *node, uint64_t begin, uint64_t end);

#endif
