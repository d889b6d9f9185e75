/* The accesses of each lane that something may yet race with, by byte range. An access replaces the earlier
 * ones of its lane and mode that it covers: whatever races with those races with it. A predicted access
 * replaces only predicted ones. Call with the engine
 * locked. */
#ifndef CHECK_ENGINE_HISTORY_H
#define CHECK_ENGINE_HISTORY_H

#include "check/engine/operation.h"
#include "check/engine/ranges.h"

typedef struct past_access {
    range_node range;
    check_span span;
    operation *op;
    uint64_t since; /* the tick of the earliest access that it has replaced, or its own */
} past_access;

typedef void access_visitor(const past_access *past, const check_span *span, void *context);

/* Only notes the operation. Its spans are sorted into the ranges if a search ever needs them, which in a
 * program that uses one stream at a time is never. */
void history_add(operation *op);

/* Whether any access is not in `clock`. */
bool history_has_beyond(const vector_clock *clock);

/* Visits each access not in `clock` whose extent meets that of one of `spans`, unless both only read. */
void history_search(const vector_clock *clock, const check_span *spans, size_t count, access_visitor *visit,
                    void *context);

/* Whether some access that is not in `clock` was forgotten to stay bounded. */
bool history_lost_beyond(const vector_clock *clock);

/* Lets go of accesses in `clock`, which no search will ask for again. */
void history_retire(vector_clock *clock);

#endif
