#include "check/engine/repeats.h"

#include "check/engine/engine.h"
#include "check/engine/log.h"
#include "check/engine/memory.h"
#include "check/engine/order.h"
#include "check/support/map.h"

#include <stdlib.h>
#include <string.h>

enum {
    AGREEING_LAUNCHES = 3,
    /* Then one is recorded again, in case its bytes have begun to move. */
    MOST_IN_A_ROW = 31,
    MOST_SERIES = 4096,
};

typedef struct argument_word {
    uint32_t value, rises, falls;
} argument_word;

/* The launches of one kernel, on one grid, with the same pointers among their arguments. */
typedef struct series {
    operation *recorded;  /* the latest that was */
    uint64_t stretch;     /* that one's */
    unsigned repeats;     /* since that one */
    uint64_t repeated_at; /* the tick of the latest repeat */
    uint64_t footprint;   /* a hash */
    uint64_t doubted_at;  /* the last tick before an argument changed */
    unsigned agreeing;    /* launches since then that had this footprint */
    bool is_unsteady;
    size_t word_count;
    argument_word words[];
} series;

static number_map all_series;
static uint64_t stretch = 1;
static uint32_t stretch_lane;
static vector_clock *unrecorded; /* the latest repeat on each lane */
static bool is_forbidden;

void repeats_forbid(void) {
    is_forbidden = true;
}

void repeats_end_stretch(void) {
    stretch++;
}

static void free_series(void *ended) {
    if (ended)
        operation_release(((series *)ended)->recorded);
    free(ended);
}

/* The host may watch its own memory, and so tell one launch from the next. */
static bool is_on_device(const memory_block *block) {
    return !block || block->memory.kind == CHECK_MEMORY_DEVICE || block->memory.kind == CHECK_MEMORY_POOL;
}

/* 0 for a launch that must be recorded. */
static uint64_t key_of(const check_launch *launch) {
    uint64_t key = hash_word(launch->shape + launch->bytes), word;
    for (size_t at = 0; at + sizeof word <= launch->bytes; at += sizeof word) {
        memcpy(&word, (const char *)launch->arguments + at, sizeof word);
        const memory_block *block = word > UINT32_MAX ? memory_live_at(word) : NULL;
        if (!is_on_device(block))
            return 0;
        if (block)
            key = hash_word(key + word) + at;
    }
    return key | 1;
}

static uint32_t word_of(const check_launch *launch, size_t index) {
    uint32_t word = 0;
    size_t at = index * sizeof word, left = launch->bytes - at;
    memcpy(&word, (const char *)launch->arguments + at, left < sizeof word ? left : sizeof word);
    return word;
}

static series *series_of(uint64_t key, const check_launch *launch) {
    size_t count = (launch->bytes + sizeof(uint32_t) - 1) / sizeof(uint32_t);
    series *found = map_get(&all_series, key);
    if (found && found->word_count == count)
        return found;
    if (all_series.count == MOST_SERIES)
        map_clear(&all_series, free_series);
    found = heap_zeroed(sizeof *found + count * sizeof *found->words);
    found->word_count = count;
    found->doubted_at = operation_last_tick();
    for (size_t i = 0; i < count; i++)
        found->words[i].value = word_of(launch, i);
    free_series(map_put(&all_series, key, found));
    return found;
}

/* Padding holds whatever was there before, and that goes up and down. A word that mostly moves one way may be
 * a count of steps, and the last step may be unlike the rest. */
static bool is_noise(const argument_word *word) {
    uint64_t fewer = word->rises < word->falls ? word->rises : word->falls;
    return fewer >= 2 && 4 * fewer >= (uint64_t)word->rises + word->falls;
}

static void compare_arguments(series *known, const check_launch *launch) {
    for (size_t i = 0; i < known->word_count; i++) {
        argument_word *word = &known->words[i];
        uint32_t value = word_of(launch, i);
        if (value == word->value)
            continue;
        word->rises += value > word->value;
        word->falls += value < word->value;
        word->value = value;
        if (!is_noise(word)) {
            known->doubted_at = operation_last_tick();
            known->agreeing = 0;
        }
    }
}

bool check_launch_repeats(uint64_t stream, const check_launch *launch, uint64_t *out_series) {
    *out_series = 0;
    if (!engine_enter())
        return false;
    bool repeats = false;
    *out_series = is_forbidden ? 0 : key_of(launch);
    if (*out_series) {
        series *known = series_of(*out_series, launch);
        compare_arguments(known, launch);
        repeats = !known->is_unsteady && known->agreeing >= AGREEING_LAUNCHES && known->stretch == stretch &&
                  known->repeats < MOST_IN_A_ROW && order_runs_alone(stream, stretch_lane);
    }
    engine_leave();
    return repeats;
}

static void place_repeat(operation *op, series *known) {
    clock_set(&unrecorded, op->lane, op->tick);
    log_counters()->repeats++;
    operation *recorded = known ? known->recorded : NULL;
    /* Another thread may have made a call since this launch was compared. */
    if (!recorded || known->stretch != stretch)
        log_gap(CHECK_GAP_REPEAT);
    op->flags |= recorded ? recorded->flags & CHECK_MAY_WAIT : CHECK_MAY_WAIT;
    if (!recorded)
        return;
    clock_release(recorded->last_repeat);
    recorded->last_repeat = clock_retain(op->clock);
    known->repeated_at = op->tick;
    known->repeats++;
}

void repeats_place(operation *op) {
    bool is_plain_work = op->kind == CHECK_KERNEL || op->kind == CHECK_COPY || op->kind == CHECK_FILL;
    if (!is_plain_work || op->lane != stretch_lane)
        stretch++;
    stretch_lane = op->lane;
    /* Here it matters that the repeats were only taken to be alike. On a stream, it is likely to again. */
    if ((op->lane != HOST_LANE || op->kind == OPERATION_FREE) && !clock_covers(op->clock, unrecorded)) {
        log_gap(CHECK_GAP_REPEAT);
        if (op->lane != HOST_LANE)
            repeats_forbid();
    }
    series *known = op->series ? map_get(&all_series, op->series) : NULL;
    if (op->flags & CHECK_REPEAT) {
        place_repeat(op, known);
    } else if (known && (op->flags & CHECK_LATE)) {
        operation_release(known->recorded);
        known->recorded = operation_retain(op);
        known->stretch = stretch;
        known->repeats = 0;
    }
}

/* Adjoining runs sum to the hash of the whole, so it does not matter where the feed cut them. */
static uint64_t hash_span(const check_span *span) {
    uint64_t start = span->address + ((uint64_t)span->mode << 60);
    if (span->rows == 1)
        return hash_word(start + span->width) - hash_word(start);
    return hash_word(hash_word(hash_word(start) + span->width) + span->pitch) * span->rows;
}

void repeats_learn(const operation *op, bool whole) {
    series *known = map_get(&all_series, op->series);
    if (!known || known->is_unsteady)
        return;
    uint64_t footprint = 1;
    for (size_t i = 0; i < op->spans.count && whole; i++) {
        footprint += hash_span(&op->spans.items[i]);
        whole = is_on_device(memory_live_at(op->spans.items[i].address));
    }
    known->is_unsteady = !whole || (known->footprint && known->footprint != footprint);
    /* The repeats with these arguments may have differed too. */
    if (known->is_unsteady && (op->last_repeat || known->repeated_at > known->doubted_at))
        log_gap(CHECK_GAP_REPEAT);
    known->footprint = footprint;
    known->agreeing += op->tick > known->doubted_at;
}
