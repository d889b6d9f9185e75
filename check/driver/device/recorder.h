/* What the host and the GPU agree on to record a kernel's accesses.
 *
 * Patches set one bit for each byte touched, in a hash table of pages on the device. After each launch, a
 * kernel of ours turns that launch's pages into runs, sends those to a ring in pinned memory, and clears the
 * pages. Whatever does not fit is left out, so every run is bytes that really were touched. */
#ifndef CHECK_DRIVER_DEVICE_RECORDER_H
#define CHECK_DRIVER_DEVICE_RECORDER_H

#include <stdint.h>

enum {
    RECORDER_PAGE_SHIFT = 16,
    RECORDER_PAGE_BYTES = 1 << RECORDER_PAGE_SHIFT,
    RECORDER_PAGE_WORDS = RECORDER_PAGE_BYTES / 64,
    RECORDER_GROUP = 16, /* neighbouring pages take neighbouring slots, so that full ones can be joined */
    RECORDER_FEWEST_SLOTS = 1 << 13, /* doubled for each step of the size class */
    RECORDER_SIZE_CLASSES = 4,
    RECORDER_PROBES = 24,
    RECORDER_INSTRUCTION_BYTES = 16,
    RECORDER_MARK_BYTES = 1 << 21,
    RECORDER_TICKETS = 1 << 14, /* launches in flight */
    RECORDER_BOXES = 1 << 17,
    RECORDER_PARTS = 1 << 13,
    RECORDER_RING_RUNS = 1 << 20,
    RECORDER_LAUNCH_RUNS = 1 << 17,
    RECORDER_REDUCE_THREADS = 32 * RECORDER_GROUP,
    RECORDER_BLOCK_SLOTS = 256, /* slots that one block of the reducing kernel looks at */
};

/* A key is, from the top: ticket (14 bits), part of a graph (13), check_mode (3), page (34). The word that a
 * launch hands its patches has the same shape, with the table's own page, and options in place of the mode.
 */
enum {
    RECORDER_MODE_SHIFT = 34,
    RECORDER_PART_SHIFT = 37,
    RECORDER_TICKET_SHIFT = 50,
    RECORDER_OPTION_SIZE_CLASS = 3,
    RECORDER_OPTION_MARKED = 4, /* some of the kernel's instructions are in `marks` */
};
#define RECORDER_PAGE_MASK ((1ull << RECORDER_MODE_SHIFT) - 1)

typedef unsigned long long recorder_word;

/* A graph's kernels that follow one another all get the word of the last of them. So a graph's word has all
 * the bits of its part set, and each kernel puts its own grid's id there. */
#define RECORDER_PART_MASK ((RECORDER_PARTS - 1ull) << RECORDER_PART_SHIFT)
#define RECORDER_WORD_OF_GRID(word, grid) \
    ((word) & (~RECORDER_PART_MASK | (recorder_word)(grid) << RECORDER_PART_SHIFT))

typedef struct recorder_tally {
    uint32_t blocks, wanted, lost;
    uint32_t has_repeated_update; /* of 64 aligned bytes, as when a tensor map in memory is replaced */
    uint32_t generation;          /* counts the launches that have had this ticket */
} recorder_tally;

/* Aligned to a page, and followed by one bitmap for each slot. */
typedef struct recorder_table {
    recorder_word keys[RECORDER_FEWEST_SLOTS << (RECORDER_SIZE_CLASSES - 1)];
    uint8_t marks[RECORDER_MARK_BYTES]; /* by instruction address: accesses that may carry a flag */
    recorder_tally tallies[RECORDER_TICKETS];
    recorder_word boxes[RECORDER_BOXES]; /* hashes of the latest tensor maps, and loads through them */
    recorder_word reserved, head;        /* runs ever put in the ring */
    recorder_word padding[126];
} recorder_table;

/* `shape` is, from the top, 16 bits each of: rows, pitch, width - 1,
 * offset. Neither is ever 0, which is how the host knows that both have arrived. */
typedef struct recorder_run {
    recorder_word key, shape;
} recorder_run;

/* This mode is for reads through a tensor map. */
enum {
    RECORDER_MAPPED_READ = 6
};

/* A launch's last run is a receipt: it has this mode, and one of these shapes. */
enum {
    RECORDER_RECEIPT = 7,
    RECORDER_WHOLE = 1,
    RECORDER_INCOMPLETE = 2,
};

/* A tensor map that the launch made comes before that, as neighbouring runs of the same mode. Each shape has
 * a word of the map in its high half, and in its low half this value plus the word's index. */
enum {
    RECORDER_MAP_WORD = 16,
    RECORDER_MAP_WORDS = 16,
};

/* The argument of the kernel `towpath_check_reduce`. */
typedef struct recorder_reduction {
    recorder_table *table;
    recorder_run *ring;
    recorder_word consumed; /* runs that the host had taken from the ring at the launch */
    uint32_t ticket;
    uint32_t seeks_maps; /* Whether the launch may store through tensor maps that it makes itself. */
} recorder_reduction;

#ifdef __CUDACC__
/* Whether the launch has not yet told of these words. It may wrongly say so, if `boxes` has lost them. */
template <int count>
static __device__ __forceinline__ bool recorder_is_news(recorder_table *table, recorder_word launch,
                                                        const recorder_word (&words)[count]) {
    auto mix = [](recorder_word hash, recorder_word value) {
        hash = (hash ^ value) * 0x9e3779b97f4a7c15ull;
        return hash ^ hash >> 29;
    };
    recorder_word hash =
        mix(mix(0, launch), __ldcg(&table->tallies[launch >> RECORDER_TICKET_SHIFT].generation));
    for (recorder_word word : words)
        hash = mix(hash, word);
    return atomicExch(&table->boxes[hash % RECORDER_BOXES], hash) != hash;
}
#endif

#endif
