#include "layout/region.h"

/* Steps that the search for a shared byte may take. Boxes of one array need at most three on each axis. */
enum {
    SEARCH_BUDGET = 128
};

/* The multiples 0, stride, ..., last * stride. A box is a sum of these, plus its run. */
typedef struct term {
    uint64_t last;
    uint64_t stride;
} term;

typedef struct sum {
    uint64_t run;
    int count;
    term terms[TOW_MAX_RANK]; /* by rising stride */
} sum;

static inline void add_term(sum *box, uint64_t last, uint64_t stride) {
    int at = box->count++;
    for (; at > 0 && box->terms[at - 1].stride > stride; at--)
        box->terms[at] = box->terms[at - 1];
    box->terms[at] = (term){last, stride};
}

/* Joins the terms that leave no gap between them, which keeps the set of values as it is. */
static inline void join_terms(sum *box) {
    int count = 0;
    for (int i = 0; i < box->count; i++) {
        term next = box->terms[i];
        term *inner = count > 0 ? &box->terms[count - 1] : NULL;
        if (!inner && next.stride <= box->run) {
            box->run += next.last * next.stride;
        } else if (inner && next.stride <= (inner->last + 1) * inner->stride &&
                   next.stride % inner->stride == 0) {
            inner->last += next.last * (next.stride / inner->stride);
        } else {
            box->terms[count++] = next;
        }
    }
    box->count = count;
}

/* ---- Making regions ---- */

void tow__region_from_range(tow__region *out_region, uint64_t address, uint64_t bytes) {
    *out_region = (tow__region){.begin = address, .end = address + bytes, .run = bytes, .exact = true};
}

static inline void add_axis(sum *box, uint64_t *begin, int64_t extent, int64_t stride) {
    if (extent == 0) {
        box->run = 0;
    } else if (extent > 1 && stride != 0) {
        uint64_t step = stride < 0 ? -(uint64_t)stride : (uint64_t)stride;
        *begin -= stride < 0 ? step * (uint64_t)(extent - 1) : 0;
        add_term(box, (uint64_t)(extent - 1), step);
    }
}

static inline void finish(tow__region *region, sum *box, uint64_t begin) {
    tow__region_from_range(region, begin, 0);
    if (box->run == 0)
        return;
    join_terms(box);
    int first = 0;
    for (; box->count - first > TOW__REGION_RANK; first++) {
        box->run += box->terms[first].last * box->terms[first].stride;
        region->exact = false;
    }
    region->run = box->run;
    region->end += box->run;
    for (int i = first; i < box->count; i++) {
        region->axes[region->rank].extent = box->terms[i].last + 1;
        region->axes[region->rank++].stride = box->terms[i].stride;
        region->end += box->terms[i].last * box->terms[i].stride;
    }
}

void tow__region_from_view(tow__region *out_region, const tow_view *view, uint64_t base) {
    sum box;
    box.run = (uint64_t)view->item_size;
    box.count = 0;
    uint64_t begin = base + (uint64_t)view->offset;
    for (int axis = view->rank - 1; axis >= 0; axis--)
        add_axis(&box, &begin, view->shape[axis], view->strides[axis]);
    finish(out_region, &box, box.run ? begin : base);
}

void tow__region_from_src(tow__region *out_region, const tow__layout *layout) {
    sum box;
    box.run = (uint64_t)layout->run;
    box.count = 0;
    uint64_t begin = layout->src;
    for (int i = 0; i < layout->rank; i++)
        add_axis(&box, &begin, layout->axes[i].extent, layout->axes[i].src_stride);
    finish(out_region, &box, begin);
}

/* ---- Overlap ----
 *
 * Count a's bytes up from its first and b's down from its last. They meet if the two counts add up to the
 * distance between those bytes: that is, if one sum, of the terms of both, can reach that distance. */

typedef struct search {
    sum box;
    uint64_t below[2 * TOW__REGION_RANK]; /* the most that the run and the terms before this one add up to */
    int budget;
} search;

static uint64_t common_divisor(uint64_t a, uint64_t b) {
    while (b != 0) {
        uint64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

/* Whether the run and the terms up to `top` may add up to `target`. */
static bool may_reach(search *state, int top, uint64_t target) {
    if (top < 0)
        return target < state->box.run;
    /* The outer terms give only multiples of their common divisor, so the inner ones must give the rest. */
    uint64_t divisor = 0;
    for (int i = top; i >= 0; i--) {
        divisor = common_divisor(state->box.terms[i].stride, divisor);
        if (target % divisor > state->below[i])
            return false;
    }
    term outer = state->box.terms[top];
    uint64_t most = target / outer.stride < outer.last ? target / outer.stride : outer.last;
    for (uint64_t rest = target - most * outer.stride; rest <= state->below[top] && rest <= target;
         rest += outer.stride) {
        if (--state->budget < 0 || may_reach(state, top - 1, rest))
            return true;
    }
    return false;
}

bool tow__region_may_overlap(const tow__region *a, const tow__region *b) {
    if (a->end <= b->begin || b->end <= a->begin || tow__region_is_empty(a) || tow__region_is_empty(b))
        return false;
    if (a->begin == b->begin || a->rank + b->rank == 0)
        return true;
    search state;
    state.budget = SEARCH_BUDGET;
    state.box.run = a->run + b->run - 1;
    state.box.count = 0;
    for (int i = 0; i < a->rank; i++)
        add_term(&state.box, a->axes[i].extent - 1, a->axes[i].stride);
    for (int i = 0; i < b->rank; i++)
        add_term(&state.box, b->axes[i].extent - 1, b->axes[i].stride);
    join_terms(&state.box);
    uint64_t reach = state.box.run - 1;
    for (int i = 0; i < state.box.count; i++) {
        state.below[i] = reach;
        reach += state.box.terms[i].last * state.box.terms[i].stride;
    }
    return may_reach(&state, state.box.count - 1, b->end - 1 - a->begin);
}

/* ---- Covering ---- */

/* Writes `distance` as steps along the axes of `outer` and its run, and takes those steps `times` times out
 * of what `room` has left of each. */
static bool take_steps(const tow__region *outer, uint64_t *room, uint64_t distance, uint64_t times) {
    for (int i = outer->rank; i >= 0; i--) {
        uint64_t stride = i > 0 ? outer->axes[i - 1].stride : 1;
        uint64_t steps = distance / stride * times;
        if (steps > room[i])
            return false;
        room[i] -= steps;
        distance %= stride;
    }
    return true;
}

/* Whether the value `outer`, exact or not, holds all of the value `inner`. */
static bool holds(const tow__region *outer, const tow__region *inner) {
    if (inner->begin < outer->begin || inner->end > outer->end || inner->run > outer->run)
        return false;
    if (outer->rank == 0 || tow__region_equals(outer, inner))
        return true;
    uint64_t room[TOW__REGION_RANK + 1] = {outer->run - inner->run};
    for (int i = 0; i < outer->rank; i++)
        room[i + 1] = outer->axes[i].extent - 1;
    bool fits = take_steps(outer, room, inner->begin - outer->begin, 1);
    for (int i = 0; fits && i < inner->rank; i++)
        fits = take_steps(outer, room, inner->axes[i].stride, inner->axes[i].extent - 1);
    return fits;
}

bool tow__region_covers(const tow__region *outer, const tow__region *inner) {
    return tow__region_is_empty(inner) || (outer->exact && holds(outer, inner));
}

bool tow__region_equals(const tow__region *a, const tow__region *b) {
    bool same = a->begin == b->begin && a->run == b->run && a->rank == b->rank && a->exact == b->exact;
    for (int i = 0; same && i < a->rank; i++)
        same = a->axes[i].extent == b->axes[i].extent && a->axes[i].stride == b->axes[i].stride;
    return same;
}

void tow__region_merge(tow__region *region, const tow__region *other) {
    if (tow__region_is_empty(other) || holds(region, other))
        return;
    if (tow__region_is_empty(region) || holds(other, region)) {
        *region = *other;
        return;
    }
    bool exact = region->exact && other->exact && region->rank + other->rank == 0 &&
                 region->begin <= other->end && other->begin <= region->end;
    uint64_t begin = region->begin < other->begin ? region->begin : other->begin;
    uint64_t end = region->end > other->end ? region->end : other->end;
    tow__region_from_range(region, begin, end - begin);
    region->exact = exact;
}
