#include "order/tree.h"

#include <stddef.h>

static uint64_t priority(const tow__node *node) {
    return tow__hash((uintptr_t)node);
}

static int compare(uint64_t begin, uint64_t end, uintptr_t tag, const tow__node *node) {
    if (begin != node->begin)
        return begin < node->begin ? -1 : 1;
    if (end != node->end)
        return end < node->end ? -1 : 1;
    return (tag > node->tag) - (tag < node->tag);
}

static void refresh(tow__node *node) {
    uint64_t greatest = node->end;
    for (int side = 0; side < 2; side++)
        if (node->child[side] && node->child[side]->greatest_end > greatest)
            greatest = node->child[side]->greatest_end;
    node->greatest_end = greatest;
}

static tow__node **link_to(tow__node **root, const tow__node *node) {
    return node->parent ? &node->parent->child[node->parent->child[1] == node] : root;
}

/* Swaps `node` with its parent, keeping the order. */
static void lift(tow__node **root, tow__node *node) {
    tow__node *parent = node->parent;
    int side = parent->child[1] == node;
    *link_to(root, parent) = node;
    node->parent = parent->parent;
    parent->child[side] = node->child[!side];
    if (parent->child[side])
        parent->child[side]->parent = parent;
    node->child[!side] = parent;
    parent->parent = node;
    refresh(parent);
    refresh(node);
}

void tow__tree_insert(tow__node **root, tow__node *node) {
    tow__node *parent = NULL;
    tow__node **link = root;
    while (*link) {
        parent = *link;
        if (parent->greatest_end < node->end)
            parent->greatest_end = node->end;
        link = &parent->child[compare(node->begin, node->end, node->tag, parent) >= 0];
    }
    node->greatest_end = node->end;
    node->parent = parent;
    node->child[0] = node->child[1] = NULL;
    *link = node;
    while (node->parent && priority(node) > priority(node->parent))
        lift(root, node);
}

void tow__tree_remove(tow__node **root, tow__node *node) {
    while (node->child[0] && node->child[1])
        lift(root, node->child[priority(node->child[1]) > priority(node->child[0])]);
    tow__node *heir = node->child[node->child[0] == NULL];
    *link_to(root, node) = heir;
    if (heir)
        heir->parent = node->parent;
    for (tow__node *above = node->parent; above && above->greatest_end <= node->end; above = above->parent)
        refresh(above);
}

tow__node *tow__tree_find(tow__node *root, uint64_t begin, uint64_t end, uintptr_t tag) {
    tow__node *found = NULL;
    while (root) {
        int order = compare(begin, end, tag, root);
        if (order == 0)
            found = root;
        root = root->child[order > 0];
    }
    return found;
}

tow__node *tow__tree_first(tow__node *root, uint64_t begin, uint64_t end) {
    tow__node *node = root;
    while (node && node->greatest_end > begin) {
        /* If the first node on the left that ends late enough starts too late, so does every later one. */
        if (node->child[0] && node->child[0]->greatest_end > begin)
            node = node->child[0];
        else if (node->begin >= end)
            return NULL;
        else if (node->end > begin)
            return node;
        else
            node = node->child[1];
    }
    return NULL;
}

tow__node *tow__tree_next(tow__node *node, uint64_t begin, uint64_t end) {
    for (;;) {
        if (node->child[1] && node->child[1]->greatest_end > begin)
            return tow__tree_first(node->child[1], begin, end);
        while (node->parent && node->parent->child[1] == node)
            node = node->parent;
        node = node->parent;
        if (!node || node->begin >= end)
            return NULL;
        if (node->end > begin)
            return node;
    }
}
