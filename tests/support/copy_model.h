/* Seeded random copies, fills and batches, run through Towpath and, item by item, on plain arrays. */
#ifndef TOW_TESTS_COPY_MODEL_H
#define TOW_TESTS_COPY_MODEL_H

#include "support/check.h"
#include "support/random.h"

#include <stdio.h>

enum {
    MODEL_MOST_DEVICES = 3,
    MODEL_MOST_ARENAS = 2 * MODEL_MOST_DEVICES + 5,
    MODEL_MOST_PAIRS = 48,
    MODEL_MOST_INDICES = 3,
};

/* A buffer and what it should hold. Its bytes outside a view are that view's guard. */
typedef struct model_arena {
    tow_buffer *buffer;
    tow_memory memory;
    void *own;  /* if it is a wrap */
    FILE *file; /* if it is in one */
    unsigned char *expected;
} model_arena;

typedef struct copy_model {
    tow_runtime *runtime;
    uint64_t seed;
    test_random random;
    int64_t arena_bytes;
    int arena_count;
    model_arena arenas[MODEL_MOST_ARENAS];
    int stream_count;
    tow_stream *streams[MODEL_MOST_DEVICES + 1];
    int64_t steps;
    int64_t routes[TOW_ROUTE_PIPELINE + 1]; /* how often each was taken */
    int64_t overlaps;
    int64_t bad_indices;

    /* For captures: no pageable memory, and good indices, in a part of the arenas that no step writes. */
    bool capturable;
    int64_t index_bytes_used;
} copy_model;

typedef struct model_step {
    enum {
        MODEL_COPY,
        MODEL_FILL,
        MODEL_BATCH
    } kind;
    int count;
    tow_view dst[MODEL_MOST_PAIRS];
    tow_view src[MODEL_MOST_PAIRS];
    unsigned char item[600];
    tow_copy_options options;
    tow_index index[2][MODEL_MOST_INDICES]; /* of dst, then of src */
    tow_view positions[2][MODEL_MOST_INDICES];
    bool has_bad_index;
} model_step;

/* Opens a runtime, with arenas of every kind on up to MODEL_MOST_DEVICES devices and a stream on each. */
void model_open(copy_model *model, const tow_runtime_options *options, uint64_t seed, int64_t arena_bytes);

/* Checks the arenas, and that staging kept to its limit. */
void model_close(copy_model *model);

/* Makes up a step, and writes its indices. Do not move it. */
void model_draw(copy_model *model, model_step *step);
tow_status model_issue(copy_model *model, const model_step *step, tow_stream *stream);
void model_apply(copy_model *model, const model_step *step);
void model_check(copy_model *model);

/* Draws, issues and applies steps on random streams, with a check after every few. */
void model_run(copy_model *model, int64_t steps);

#endif
