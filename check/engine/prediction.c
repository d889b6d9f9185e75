#include "check/engine/prediction.h"

#include "check/engine/log.h"
#include "check/engine/memory.h"
#include "check/engine/pattern.h"
#include "check/support/map.h"

#include <stdlib.h>

enum {
    MOST_VARIANTS = 32,
    MOST_BYTES = 64 << 20,
};

/* Four bytes of arguments. Pointers do not matter, nor does a value that has changed to no effect. */
typedef struct setting {
    uint32_t value, matters; /* `matters` is a mask of all bits or none. */
} setting;

/* The launches of one shape that had one pattern. */
typedef struct variant {
    pattern pieces;
    uint64_t learned_at;
    setting settings[];
} variant;

typedef struct known_shape {
    uint64_t threads, learned_at;
    LIST(variant *) variants;
    pattern common;         /* to all the variants that there have been */
    LIST(uint32_t) telling; /* the settings in which the variants differ */
    bool is_telling_known;
} known_shape;

typedef struct known_kernel {
    number_map shapes;
    const known_shape *latest; /* that has a variant */
    bool reaches_host;         /* in any recorded launch */
    size_t argument_bytes;
    argument_misses misses[];
} known_kernel;

static number_map kernels;
static size_t bytes_held;

static void free_variant(variant *ended) {
    free(ended->pieces.items);
    free(ended);
}

static void free_shape(void *ended) {
    known_shape *shape = ended;
    for (size_t i = 0; i < shape->variants.count; i++)
        free_variant(shape->variants.items[i]);
    free((void *)shape->variants.items);
    free(shape->common.items);
    free(shape->telling.items);
    free(shape);
}

static void free_kernel(void *ended) {
    if (ended)
        map_clear(&((known_kernel *)ended)->shapes, free_shape);
    free(ended);
}

static known_kernel *find_kernel(const check_launch *launch) {
    known_kernel *kernel = map_get(&kernels, launch->kernel);
    return kernel && kernel->argument_bytes == launch->bytes ? kernel : NULL;
}

novelty prediction_novelty(const check_launch *launch) {
    const known_kernel *kernel = find_kernel(launch);
    if (!kernel || !kernel->latest)
        return NEW_KERNEL;
    return map_get(&kernel->shapes, launch->shape) ? KNOWN_LAUNCH : NEW_SHAPE;
}

static void *hold(size_t bytes) {
    bytes_held += bytes;
    return heap_zeroed(bytes);
}

static known_shape *add_shape(const check_launch *launch) {
    if (bytes_held > MOST_BYTES) {
        map_clear(&kernels, free_kernel);
        bytes_held = 0;
    }
    known_kernel *kernel = find_kernel(launch);
    if (!kernel) {
        kernel = hold(sizeof *kernel + launch_words(launch) * sizeof *kernel->misses);
        kernel->argument_bytes = launch->bytes;
        free_kernel(map_put(&kernels, launch->kernel, kernel));
    }
    known_shape *shape = map_get(&kernel->shapes, launch->shape);
    if (!shape)
        map_put(&kernel->shapes, launch->shape, shape = hold(sizeof *shape));
    shape->threads = launch->threads;
    return shape;
}

void prediction_expect(operation *kernel, const check_launch *launch) {
    add_shape(launch);
    kernel->launch = heap_resize(NULL, sizeof *launch + launch->bytes);
    *kernel->launch = *launch;
    kernel->launch->arguments = memcpy(kernel->launch + 1, launch->arguments, launch->bytes);
}

static size_t count_settings(const check_launch *launch) {
    return launch->bytes / sizeof(uint32_t);
}

static uint32_t value_of(const check_launch *launch, size_t index) {
    uint32_t value;
    memcpy(&value, (const char *)launch->arguments + index * sizeof value, sizeof value);
    return value;
}

static variant *add_variant(known_shape *shape, const check_launch *launch, pattern pieces) {
    size_t bytes = sizeof(variant) + count_settings(launch) * sizeof(setting);
    variant *added = heap_zeroed(bytes);
    added->pieces = pieces;
    for (size_t i = 0; i < count_settings(launch); i++)
        added->settings[i] = (setting){value_of(launch, i), UINT32_MAX};
    for (size_t i = 0; !shape->variants.count && i < pieces.count; i++)
        LIST_PUSH(shape->common, pieces.items[i]);
    pattern_intersect(&shape->common, &pieces);
    if (shape->variants.count == MOST_VARIANTS) {
        free_variant(shape->variants.items[0]);
        memmove((void *)shape->variants.items, (void *)(shape->variants.items + 1),
                --shape->variants.count * sizeof(variant *));
    } else {
        bytes_held += bytes + pieces.room * sizeof(piece);
    }
    LIST_PUSH(shape->variants, added);
    return added;
}

static bool is_host_visible(const memory_block *block) {
    return block && memory_is_host_visible(block->memory.kind);
}

void prediction_learn(operation *kernel) {
    const check_launch *launch = kernel->launch;
    known_shape *shape = add_shape(launch);
    known_kernel *known = find_kernel(launch);
    pattern pieces = pattern_of(kernel, known->misses);
    variant *same = NULL;
    for (size_t i = 0; !same && i < shape->variants.count; i++)
        same = patterns_match(&shape->variants.items[i]->pieces, &pieces) ? shape->variants.items[i] : NULL;
    if (same)
        free(pieces.items);
    else
        same = add_variant(shape, launch, pieces);
    for (size_t i = 0; i < count_settings(launch); i++)
        if (same->settings[i].value != value_of(launch, i))
            same->settings[i].matters = 0;
    for (size_t i = 0; i < launch_words(launch); i++) {
        if (memory_judged_at(launch_word(launch, i)))
            same->settings[2 * i].matters = same->settings[2 * i + 1].matters = 0;
    }
    for (size_t i = 0; !known->reaches_host && i < kernel->spans.count; i++)
        known->reaches_host = is_host_visible(memory_judged_at(kernel->spans.items[i].address));
    shape->learned_at = same->learned_at = kernel->tick;
    shape->is_telling_known = false;
    known->latest = shape;
    free(kernel->launch);
    kernel->launch = NULL;
}

/* Arguments may have thousands of bytes, of which a few tell the variants apart. */
static void find_telling(known_shape *shape, size_t count) {
    shape->telling.count = 0;
    shape->is_telling_known = true;
    for (uint32_t k = 0; k < count; k++) {
        setting first = shape->variants.items[0]->settings[k];
        bool differs = false;
        for (size_t i = 1; !differs && i < shape->variants.count; i++) {
            setting other = shape->variants.items[i]->settings[k];
            differs = first.matters != other.matters || ((first.value ^ other.value) & first.matters);
        }
        if (differs)
            LIST_PUSH(shape->telling, k);
    }
}

/* The variant whose settings are nearest to the launch's, or null if no single one is. */
static const variant *nearest(known_shape *shape, const check_launch *launch) {
    if (shape->variants.count == 1)
        return shape->variants.items[0];
    if (!shape->is_telling_known)
        find_telling(shape, count_settings(launch));
    const variant *best = NULL;
    size_t fewest = SIZE_MAX;
    for (size_t i = 0; i < shape->variants.count; i++) {
        const variant *each = shape->variants.items[i];
        size_t differences = 0;
        for (size_t t = 0; t < shape->telling.count && differences <= fewest; t++) {
            uint32_t k = shape->telling.items[t];
            differences += ((each->settings[k].value ^ value_of(launch, k)) & each->settings[k].matters) != 0;
        }
        if (differences <= fewest)
            best = differences < fewest ? each : NULL;
        fewest = differences < fewest ? differences : fewest;
    }
    return best;
}

/* For a grid that was never recorded: the start of each array, shortened if the grid is smaller. */
static void guess_from(const known_shape *other, const check_launch *launch, operation *kernel) {
    double share = launch->threads < other->threads ? (double)launch->threads / (double)other->threads : 1;
    for (size_t i = 0; i < other->common.count; i++) {
        piece start = other->common.items[i];
        /* The last block of a grid is seldom full, so only half is safe. */
        start.span = span_dense(start.span.address, (uint64_t)((double)start.span.width * share / 2) + 1,
                                start.span.mode);
        if (start.span.address == 0)
            piece_apply(start, other->learned_at, launch, kernel);
    }
}

/* A flag's pointer may have been null in every launch that was recorded. */
bool prediction_reaches_host(const check_launch *launch) {
    const known_kernel *known = find_kernel(launch);
    const char *words = launch->arguments;
    return !known || !known->latest || known->reaches_host ||
           memory_next_host_pointer(&words, words + launch->bytes);
}

void prediction_apply(operation *kernel, const check_launch *launch) {
    const known_kernel *known = find_kernel(launch);
    if (!known || !known->latest) {
        log_gap(CHECK_GAP_UNSEEN_KERNEL);
        return;
    }
    known_shape *shape = map_get(&known->shapes, launch->shape);
    if (shape && shape->variants.count) {
        const variant *like = nearest(shape, launch);
        const pattern *pieces = like ? &like->pieces : &shape->common;
        kernel->spans.items =
            heap_reserve(kernel->spans.items, &kernel->spans.room, pieces->count, sizeof(check_span));
        for (size_t i = 0; i < pieces->count; i++)
            piece_apply(pieces->items[i], like ? like->learned_at : shape->learned_at, launch, kernel);
    } else {
        guess_from(known->latest, launch, kernel);
    }
}
