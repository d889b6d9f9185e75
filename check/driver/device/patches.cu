/* Device functions that the Sanitizer API calls before each access of the program's kernels. */
#include "check/driver/device/recorder.h"
#include "check/driver/device/tensor_map.h"
#include "check/events.h"

#include <sanitizer_patching.h>

#define PATCH extern "C" __device__ __noinline__ SanitizerPatchResult
#define INLINE static __device__ __forceinline__

INLINE recorder_table *table_of(recorder_word launch) {
    return (recorder_table *)((launch & RECORDER_PAGE_MASK) << RECORDER_PAGE_SHIFT);
}

INLINE recorder_word own_word(const void *data) {
    recorder_word grid;
    asm("mov.u64 %0, %%gridid;" : "=l"(grid));
    return RECORDER_WORD_OF_GRID((recorder_word)data, grid);
}

/* The intrinsics cannot know that the table is global memory, and would test for it at every access. */
INLINE recorder_word claim(recorder_word *slot, recorder_word key) {
    recorder_word found;
    asm volatile("atom.global.cas.b64 %0, [%1], 0, %2;" : "=l"(found) : "l"(slot), "l"(key));
    return found;
}

INLINE void or_into(recorder_word *word, recorder_word bits) {
    asm volatile("red.global.or.b64 [%0], %1;" ::"l"(word), "l"(bits));
}

INLINE recorder_word exchange(recorder_word *word, recorder_word bits) {
    recorder_word found;
    asm volatile("atom.global.exch.b64 %0, [%1], %2;" : "=l"(found) : "l"(word), "l"(bits));
    return found;
}

INLINE unsigned lane_number() {
    unsigned lane;
    asm("mov.u32 %0, %%laneid;" : "=r"(lane));
    return lane;
}

/* Sets `bits` in the word of the launch's bitmap that holds `address`. */
INLINE void set_bits(recorder_word launch, unsigned mode, uint64_t address, recorder_word bits) {
    recorder_table *table = table_of(launch);
    unsigned slots = RECORDER_FEWEST_SLOTS << (launch >> RECORDER_MODE_SHIFT & RECORDER_OPTION_SIZE_CLASS);
    recorder_word key = launch >> RECORDER_PART_SHIFT << RECORDER_PART_SHIFT |
                        (recorder_word)mode << RECORDER_MODE_SHIFT |
                        (address >> RECORDER_PAGE_SHIFT & RECORDER_PAGE_MASK);
    unsigned hash = ((unsigned)key / RECORDER_GROUP + (unsigned)(key >> 32) * 0x85ebca6bu) * 0x9e3779b1u;
    unsigned slot = (hash >> 16) * RECORDER_GROUP + (unsigned)key % RECORDER_GROUP;
#pragma unroll 1
    for (unsigned probe = 1;; slot += probe++ * RECORDER_GROUP) {
        slot &= slots - 1;
        /* A stale cached key is harmless: ours stays until we end, and a page may take two slots. */
        recorder_word found = __ldca(&table->keys[slot]);
        if (found == 0)
            found = claim(&table->keys[slot], key);
        if (found == key || found == 0)
            break;
        if (probe == RECORDER_PROBES) {
            table->tallies[launch >> RECORDER_TICKET_SHIFT].lost = 1;
            return;
        }
    }
    auto *word =
        (recorder_word *)(table + 1) + slot * RECORDER_PAGE_WORDS + address / 64 % RECORDER_PAGE_WORDS;
    if (mode != CHECK_UPDATE || bits != ~0ull)
        or_into(word, bits);
    else if (exchange(word, bits))
        table->tallies[launch >> RECORDER_TICKET_SHIFT].has_repeated_update = 1;
}

INLINE recorder_word low_bits(unsigned count) {
    return ~0ull >> (64 - count);
}

/* Accesses are aligned to their size, so none leaves its word. Lanes that continue their neighbour's access
 * leave it to the first of the run. */
INLINE void record(recorder_word launch, unsigned mode, uint64_t address, unsigned bytes) {
    unsigned active = __activemask(), lane = lane_number();
    recorder_word access = address | (recorder_word)(mode << 8 | bytes) << 52;
    recorder_word before = __shfl_up_sync(active, access, 1);
    bool has_neighbour = active << 1 >> lane & 1;
    bool continues = has_neighbour && before + bytes == access && address % 64 != 0;
    unsigned followers = __ballot_sync(active, continues) >> lane >> 1;
    bool repeats = has_neighbour && before == access && !(followers & 1);
    if (!continues && !repeats)
        set_bits(launch, mode, address, low_bits(bytes * __ffs((int)~followers)) << address % 64);
}

/* A bulk copy, which one lane issues for its warp. */
INLINE void record_block(recorder_word launch, unsigned mode, uint64_t address, unsigned bytes) {
    if (!launch || !bytes)
        return;
    uint64_t end = address + bytes;
#pragma unroll 1
    for (uint64_t at = address; at < end; at = (at | 63) + 1)
        set_bits(launch, mode, at, low_bits((unsigned)(min(end, (at | 63) + 1) - at)) << at % 64);
}

INLINE bool is_marked(recorder_word launch, uint64_t instruction) {
    unsigned bit = instruction / RECORDER_INSTRUCTION_BYTES % (8 * RECORDER_MARK_BYTES);
    return (launch >> RECORDER_MODE_SHIFT & RECORDER_OPTION_MARKED) &&
           (__ldca(&table_of(launch)->marks[bit / 8]) >> bit % 8 & 1);
}

PATCH towpath_check_access(void *data, uint64_t instruction, void *pointer, uint32_t bytes, uint32_t flags,
                           const void *value) {
    auto launch = own_word(data);
    auto address = (uint64_t)pointer;
    unsigned kind = flags & (SANITIZER_MEMORY_DEVICE_FLAG_READ | SANITIZER_MEMORY_DEVICE_FLAG_WRITE);
    if (!launch || !kind || !bytes || (flags & SANITIZER_MEMORY_DEVICE_FLAG_PREFETCH))
        return SANITIZER_PATCH_SUCCESS;
    static_assert(CHECK_READ == 0 && CHECK_WRITE == 1 && CHECK_UPDATE == 2, "modes follow the flags");
    unsigned mode = kind - 1 + (is_marked(launch, instruction) ? CHECK_POLL : 0);
    if (kind == SANITIZER_MEMORY_DEVICE_FLAG_READ && value) {
        /* The compiler widened this load, and the bytes that it added are no part of the program. */
        recorder_word used = *(const uint32_t *)value & low_bits(bytes);
        if (used != low_bits(bytes)) {
            set_bits(launch, mode, address, used << address % 64);
            return SANITIZER_PATCH_SUCCESS;
        }
    }
    record(launch, mode, address, bytes);
    return SANITIZER_PATCH_SUCCESS;
}

PATCH towpath_check_async_copy(void *data, uint64_t, void *source, uint32_t, uint32_t bytes) {
    if (data && source && bytes)
        record(own_word(data), CHECK_READ, (uint64_t)source, bytes);
    return SANITIZER_PATCH_SUCCESS;
}

PATCH towpath_check_bulk_read(void *data, uint64_t, uint64_t source, uint32_t, uint32_t, uint32_t blocks,
                              uint32_t) {
    record_block(own_word(data), CHECK_READ, source, (blocks & 0xffff) * 16);
    return SANITIZER_PATCH_SUCCESS;
}

PATCH towpath_check_bulk_write(void *data, uint64_t, uint64_t destination, uint32_t, uint32_t blocks) {
    record_block(own_word(data), CHECK_WRITE, destination, (blocks & 0xffff) * 16);
    return SANITIZER_PATCH_SUCCESS;
}

PATCH towpath_check_bulk_update(void *data, uint64_t, uint64_t destination, uint32_t, uint32_t blocks) {
    record_block(own_word(data), CHECK_UPDATE, destination, (blocks & 0xffff) * 16);
    return SANITIZER_PATCH_SUCCESS;
}

/* Many blocks of a product load the same box, and one thread takes long to record it. */
INLINE bool is_new_box(recorder_word launch, const tensor_map &map, const tensor_box &box) {
    recorder_word words[(sizeof map + sizeof box) / sizeof(recorder_word)];
    memcpy(words, &map, sizeof map);
    memcpy((char *)words + sizeof map, &box, sizeof box);
    return recorder_is_news(table_of(launch), launch, words);
}

/* Sanitizer libraries call this from 13.4 on. Modes after the second are Blackwell's. */
PATCH towpath_check_tensor_load(void *data, uint64_t, uint64_t map_address, uint32_t, uint32_t, int32_t first,
                                int32_t second, int32_t third, int32_t fourth, int32_t fifth, uint32_t,
                                uint32_t, uint32_t mask_and_offsets, uint32_t mode) {
    auto launch = own_word(data);
    if (!launch)
        return SANITIZER_PATCH_SUCCESS;
    /* A kernel may rewrite a map that lies in memory, which its caches would not show. */
    recorder_word words[sizeof(tensor_map) / sizeof(recorder_word)];
    for (unsigned i = 0; i < sizeof words / sizeof *words; i++)
        words[i] = ((const volatile recorder_word *)map_address)[i];
    tensor_map map;
    memcpy(&map, words, sizeof map);
    if (!map_has_plain_boxes(&map) || mode != map_is_im2col(&map)) {
        table_of(launch)->tallies[launch >> RECORDER_TICKET_SHIFT].lost = 1;
        return SANITIZER_PATCH_SUCCESS;
    }
    tensor_box box = {{first, second, third, fourth, fifth}, mode ? mask_and_offsets & 0xffff : 0};
    for (unsigned axis = 1; axis < MAP_MOST_AXES; axis++)
        box.start[axis] = axis < map_rank(&map) ? box.start[axis] : 0;
    unsigned rows = is_new_box(launch, map, box) ? box_rows(&map) : 0;
#pragma unroll 1
    for (unsigned row = 0; row < rows; row++) {
        uint64_t address;
        unsigned bytes = box_row(&map, &box, row, &address);
        record_block(launch, RECORDER_MAPPED_READ, address, bytes);
    }
    return SANITIZER_PATCH_SUCCESS;
}
