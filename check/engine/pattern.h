/* A pattern is the bytes that a launch touched, told from the pointers among its arguments, so that they can
 * be laid over the arguments of another launch. Call with the engine locked. */
#ifndef CHECK_ENGINE_PATTERN_H
#define CHECK_ENGINE_PATTERN_H

#include "check/engine/operation.h"

#include <string.h>

/* The argument of a piece that no argument leads to, such as a module's variable. */
#define NO_ARGUMENT UINT32_MAX

typedef struct piece {
    check_span span;   /* Its address counts from the argument's value, if there is an argument. */
    uint32_t argument; /* the index of an 8-byte word */
    bool leaves_block; /* It ran on into the next allocation, as an array in several mappings does. */
} piece;

/* Sorted by argument, mode and address. */
typedef LIST(piece) pattern;

/* For one word of a kernel's arguments: in how many launches it was not 0 and yet led to no read, and to no
 * write. Padding often holds stale pointers, and this tells those from the real ones. */
typedef struct argument_misses {
    uint32_t counts[2];
} argument_misses;

static inline size_t launch_words(const check_launch *launch) {
    return launch->bytes / sizeof(uint64_t);
}

static inline uint64_t launch_word(const check_launch *launch, size_t index) {
    uint64_t word;
    memcpy(&word, (const char *)launch->arguments + index * sizeof word, sizeof word);
    return word;
}

/* Returns the pattern of the recorded kernel that is being judged, and updates `misses`, which has an entry
 * for each word. */
pattern pattern_of(operation *kernel, argument_misses *misses);

bool patterns_match(const pattern *a, const pattern *b);

/* Keeps of `common` what `other` has too. */
void pattern_intersect(pattern *common, const pattern *other);

/* Adds to `kernel` the span that a piece, which was learned at the tick `learned_at`, comes to in a launch.
 */
void piece_apply(piece learned, uint64_t learned_at, const check_launch *launch, operation *kernel);

#endif
