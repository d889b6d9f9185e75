/* Plans a batch. Pure functions.
 *
 * Its copies run in levels, so that those which conflict keep their order. Within a level, small copies that
 * travel the same way share one pass, whose chunks are lists of copies. Copies with indices or a conversion
 * that differ only in their addresses share one plan. Every other copy has its own, though several may run in
 * one pipeline. */
#ifndef TOW_PLAN_BATCH_H
#define TOW_PLAN_BATCH_H

#include "order/operation.h"
#include "plan/route.h"

/* The way that several small copies can share: one stage, or two with a ring of pinned staging between them.
 */
typedef struct tow__shared_route {
    int32_t stage_count;
    tow__engine engines[2];
    tow__site sites[2];
    int64_t most_bytes; /* of one copy */
    int64_t staging_limit;
} tow__shared_route;

enum {
    TOW__MAX_SHARED_ROUTES = 64,
    TOW__ALONE = 255,
};

typedef struct tow__member {
    uint32_t level;
    uint32_t pair; /* its place in the caller's array */
    uint32_t copy; /* its place among the pairs that move something, and so among the uses */
    uint8_t route; /* among the shared routes, or TOW__ALONE */
    bool dense;    /* its uses' regions say all about it, and kernels take its addresses as they are */
    bool alike;    /* it differs from the copy before it only in its two addresses */
} tow__member;

typedef struct tow__batch_schedule {
    size_t count;
    tow__member *members;
    int route_count;
    tow__shared_route routes[TOW__MAX_SHARED_ROUTES];
} tow__batch_schedule;

/* Returns the shared route for small copies with these facts, which it adds if it is new, or TOW__ALONE. */
uint8_t tow__batch_find_route(tow__batch_schedule *schedule, const tow__facts *facts);

/* Appends a member, for which there is room. One that is too large for its route travels alone. */
static inline void tow__batch_add(tow__batch_schedule *schedule, size_t pair, uint8_t route, int64_t bytes,
                                  bool dense) {
    if (route != TOW__ALONE && bytes > schedule->routes[route].most_bytes)
        route = TOW__ALONE;
    schedule->members[schedule->count] =
        (tow__member){0, (uint32_t)pair, (uint32_t)schedule->count, route, dense, false};
    schedule->count++;
}

/* The workspace that ordering needs for `count` members. */
size_t tow__batch_workspace_bytes(size_t count);

/* Puts the members in the order in which they run. `uses` has a write and a read for each. With
 * `in_sequence`, each member has a level of its own. */
void tow__batch_order(tow__batch_schedule *schedule, const tow__use *uses, bool in_sequence, void *workspace);

/* The number of ordered members, from `first` on, that have its level and its route. */
size_t tow__batch_count_alike(const tow__batch_schedule *schedule, size_t first);

/* Spells out a shared route, but for its rings' slots. */
void tow__batch_make_route(const tow__shared_route *shared, tow__route *out_route);

#endif
