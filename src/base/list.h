/* The library's one list: doubly linked, through a link that each item embeds. It never allocates, and has no
 * lock of its own. */
#ifndef TOW_BASE_LIST_H
#define TOW_BASE_LIST_H

#include <stddef.h>

typedef struct tow__link {
    struct tow__link *previous;
    struct tow__link *next;
} tow__link;

/* All zero is empty. No link points back at the list, so a list may be moved by assignment. */
typedef struct tow__list {
    tow__link *first;
    tow__link *last;
    size_t count;
} tow__list;

/* Puts `link` after `previous`, or first if that is null. */
static inline void tow__list_insert(tow__list *list, tow__link *previous, tow__link *link) {
    tow__link **from_before = previous ? &previous->next : &list->first;
    *link = (tow__link){previous, *from_before};
    *(link->next ? &link->next->previous : &list->last) = link;
    *from_before = link;
    list->count++;
}

static inline void tow__list_append(tow__list *list, tow__link *link) {
    tow__list_insert(list, list->last, link);
}

static inline void tow__list_prepend(tow__list *list, tow__link *link) {
    tow__list_insert(list, NULL, link);
}

static inline void tow__list_remove(tow__list *list, tow__link *link) {
    *(link->previous ? &link->previous->next : &list->first) = link->next;
    *(link->next ? &link->next->previous : &list->last) = link->previous;
    list->count--;
}

/* Removes and returns the first link, or null if the list is empty. */
static inline tow__link *tow__list_pop(tow__list *list) {
    tow__link *link = list->first;
    if (!link)
        return NULL;
    list->first = link->next;
    *(link->next ? &link->next->previous : &list->last) = NULL;
    list->count--;
    return link;
}

/* Returns all of the list's items as a new list, and leaves it empty. */
static inline tow__list tow__list_take(tow__list *list) {
    tow__list taken = *list;
    *list = (tow__list){0};
    return taken;
}

static inline void *tow__link_item(const tow__link *link, size_t offset) {
    return link ? (char *)link - offset : NULL;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): types and declarators */

/* The item of `type` whose field `member` is `link`; null for a null link. */
#define TOW__ITEM(link, type, member) ((type *)tow__link_item(link, offsetof(type, member)))

/* Steps `item` through the list from its first item. The body may remove or free `item`, but no other. */
#define TOW__EACH(item, list, type, member)                                 \
    for (type *item = TOW__ITEM((list)->first, type, member), *item##_next; \
         item && (item##_next = TOW__ITEM(item->member.next, type, member), 1); item = item##_next)

/* NOLINTEND(bugprone-macro-parentheses) */

#endif
