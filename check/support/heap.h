/* Allocation for the checker. With no memory left it cannot give a true verdict, so it says so and aborts. */
#ifndef CHECK_SUPPORT_HEAP_H
#define CHECK_SUPPORT_HEAP_H

#include <stddef.h>

void *heap_zeroed(size_t bytes);
void *heap_resize(void *block, size_t bytes);
char *heap_text(const char *text);

/* Returns `items`, moved if need be so that it has room for `wanted` of them. */
void *heap_reserve(void *items, size_t *room, size_t wanted, size_t item_bytes);

/* A growing array. Zero is empty; free(list.items) ends it. */
#define LIST(type)          \
    struct {                \
        type *items;        \
        size_t count, room; \
    }

/* NOLINTBEGIN(bugprone-sizeof-expression): the items may well be pointers. */
#define LIST_PUSH(list, ...)                                                                                \
    ((list).items = (list).count < (list).room                                                              \
                        ? (list).items                                                                      \
                        : heap_reserve((list).items, &(list).room, (list).count + 1, sizeof *(list).items), \
     (list).items[(list).count] = (__VA_ARGS__), (void)(list).count++)
/* NOLINTEND(bugprone-sizeof-expression) */

#endif
