/* The kernel that follows each of the program's launches: it turns that launch's bitmaps into runs for the
 * host, and leaves its slots empty. One warp takes one page. */
#include "check/driver/device/recorder.h"
#include "check/driver/device/tensor_map.h"
#include "check/events.h"

#define INLINE static __device__ __forceinline__

static const unsigned whole_warp = ~0u;

/* The same in every lane, but for `held`. */
struct page_scan {
    recorder_word key;
    unsigned start;                     /* of the run that is open */
    unsigned first, width, pitch, rows; /* evenly spaced runs, not yet a record */
    unsigned count;                     /* records held, one to a lane */
    recorder_word held;
    bool refused;
};

struct alignas(128) map_in_memory {
    uint32_t words[32];
};

/* Sends the records of the first `count` lanes. False if there was no room. */
INLINE bool send(const recorder_reduction &job, recorder_word key, recorder_word shape, unsigned count) {
    unsigned lane = threadIdx.x % 32;
    recorder_table *table = job.table;
    recorder_word position = ~0ull;
    if (lane == 0) {
        recorder_tally *tally = &table->tallies[job.ticket];
        recorder_word limit = job.consumed + RECORDER_RING_RUNS - RECORDER_TICKETS; /* receipts always fit */
        bool wanted = atomicAdd(&tally->wanted, count) + count <= RECORDER_LAUNCH_RUNS;
        if (wanted && atomicAdd(&table->reserved, count) + count <= limit) {
            position = atomicAdd(&table->head, count);
        } else {
            if (wanted)
                atomicAdd(&table->reserved, 0ull - count);
            atomicOr(&tally->lost, 1);
        }
    }
    position = __shfl_sync(whole_warp, position, 0);
    if (position == ~0ull)
        return false;
    if (lane < count)
        *(ulonglong2 *)&job.ring[(position + lane) % RECORDER_RING_RUNS] = {key, shape};
    return true;
}

INLINE recorder_word shape_of(unsigned offset, unsigned width, unsigned pitch, unsigned rows) {
    return (recorder_word)(rows << 16 | pitch) << 32 | (width - 1) << 16 | offset;
}

INLINE void close_record(const recorder_reduction &job, page_scan &scan) {
    if (threadIdx.x % 32 == scan.count)
        scan.held = shape_of(scan.first, scan.width, scan.pitch, scan.rows);
    if (++scan.count == 32) {
        scan.refused |= !send(job, scan.key, scan.held, 32);
        scan.count = 0;
    }
}

INLINE void add_run(const recorder_reduction &job, page_scan &scan, unsigned end) {
    unsigned width = end - scan.start;
    if (scan.rows == 1 && width == scan.width)
        scan.pitch = scan.start - scan.first;
    if (scan.rows && width == scan.width && scan.start == scan.first + scan.rows * scan.pitch) {
        scan.rows++;
        return;
    }
    if (scan.rows)
        close_record(job, scan);
    scan.first = scan.start;
    scan.width = width;
    scan.pitch = 0;
    scan.rows = 1;
}

INLINE void send_runs(const recorder_reduction &job, recorder_word key, const recorder_word *bitmap) {
    page_scan scan = {key};
    bool open = false;
    unsigned lane = threadIdx.x % 32;
#pragma unroll 1
    for (unsigned base = 0; base < RECORDER_PAGE_WORDS && !scan.refused; base += 32) {
        recorder_word bits = bitmap[base + lane];
        unsigned carries = __ballot_sync(whole_warp, bits >> 63) << 1 | open;
        recorder_word edges = bits ^ (bits << 1 | (carries >> lane & 1));
        for (unsigned lanes = __ballot_sync(whole_warp, edges != 0); lanes; lanes &= lanes - 1) {
            unsigned from = __ffs((int)lanes) - 1;
            for (recorder_word rest = __shfl_sync(whole_warp, edges, from); rest; rest &= rest - 1) {
                unsigned offset = (base + from) * 64 + __ffsll((long long)rest) - 1;
                if (open)
                    add_run(job, scan, offset);
                else
                    scan.start = offset;
                open = !open;
            }
        }
    }
    if (scan.refused)
        return;
    if (open)
        add_run(job, scan, RECORDER_PAGE_BYTES);
    if (scan.rows)
        close_record(job, scan);
    if (scan.count)
        send(job, key, scan.held, scan.count);
}

/* A kernel puts a tensor map in memory by atomic exchanges of its 128 bytes. This sends the maps that are
 * left in a page of atomic updates. It sends a map of zeros if there were other updates, or if a map was
 * replaced. Many blocks of a kernel make the same maps, so each is sent once. */
INLINE void send_maps(const recorder_reduction &job, recorder_word key, const ulonglong2 *bitmap) {
    recorder_word launch = key >> RECORDER_PART_SHIFT << RECORDER_PART_SHIFT | (recorder_word)RECORDER_RECEIPT
                                                                                   << RECORDER_MODE_SHIFT;
    auto *page = (const map_in_memory *)((key & RECORDER_PAGE_MASK) << RECORDER_PAGE_SHIFT);
    unsigned lane = threadIdx.x % 32;
    bool has_other_updates = job.table->tallies[job.ticket].has_repeated_update;
#pragma unroll 1
    for (unsigned first = 0; first < RECORDER_PAGE_WORDS / 2; first += 32) {
        ulonglong2 bits = bitmap[first + lane];
        tensor_map map = {};
        if ((bits.x & bits.y) == ~0ull)
            memcpy(&map, &page[first + lane], sizeof map);
        recorder_word words[sizeof map / sizeof(recorder_word)];
        memcpy(words, &map, sizeof map);
        bool is_map = map_is_plausible(&map), is_new = is_map && recorder_is_news(job.table, launch, words);
        has_other_updates |= !is_map && (bits.x | bits.y);
        for (unsigned lanes = __ballot_sync(whole_warp, is_new); lanes; lanes &= lanes - 1) {
            recorder_word word = page[first + __ffs((int)lanes) - 1].words[lane];
            send(job, launch, word << 32 | (RECORDER_MAP_WORD + lane), RECORDER_MAP_WORDS);
        }
    }
    if (__any_sync(whole_warp, has_other_updates) &&
        __any_sync(whole_warp, lane == 0 && recorder_is_news(job.table, launch, {0ull})))
        send(job, launch, RECORDER_MAP_WORD + lane, RECORDER_MAP_WORDS);
}

/* Empties a slot. A full page is not sent: the caller joins it to its neighbours. */
INLINE bool take_page(const recorder_reduction &job, unsigned slot, recorder_word key) {
    auto *bitmap = (recorder_word *)(job.table + 1) + (size_t)slot * RECORDER_PAGE_WORDS;
    auto *pairs = (ulonglong2 *)bitmap + threadIdx.x % 32;
    recorder_word common = ~0ull;
#pragma unroll
    for (unsigned i = 0; i < RECORDER_PAGE_WORDS / 2; i += 32)
        common &= pairs[i].x & pairs[i].y;
    bool full = __all_sync(whole_warp, common == ~0ull);
    if (!full)
        send_runs(job, key, bitmap);
    if (job.seeks_maps && (key >> RECORDER_MODE_SHIFT & 7) == CHECK_UPDATE)
        send_maps(job, key, (const ulonglong2 *)bitmap);
    __syncwarp();
#pragma unroll
    for (unsigned i = 0; i < RECORDER_PAGE_WORDS / 2; i += 32)
        pairs[i] = {0, 0};
    /* Another stream's kernel may take the slot as soon as the key is gone. */
    __threadfence();
    __syncwarp();
    if (threadIdx.x % 32 == 0)
        atomicExch(&job.table->keys[slot], 0);
    return full;
}

INLINE void send_full_pages(const recorder_reduction &job, const recorder_word *full) {
    for (unsigned first = 0, pages; first < RECORDER_GROUP; first += pages) {
        pages = 1;
        if (!full[first])
            continue;
        while (first + pages < RECORDER_GROUP && full[first + pages] == full[first] + pages)
            pages++;
        send(job, full[first], shape_of(0, RECORDER_PAGE_BYTES, 0, pages), 1);
    }
}

INLINE void send_receipt(const recorder_reduction &job) {
    recorder_tally *tally = &job.table->tallies[job.ticket];
    __threadfence();
    if (atomicInc(&tally->blocks, gridDim.x - 1) != gridDim.x - 1)
        return;
    __threadfence();
    tally->wanted = tally->has_repeated_update = 0;
    tally->generation++;
    recorder_word key = (recorder_word)job.ticket << RECORDER_TICKET_SHIFT | (recorder_word)RECORDER_RECEIPT
                                                                                 << RECORDER_MODE_SHIFT;
    recorder_word shape = atomicExch(&tally->lost, 0) ? RECORDER_INCOMPLETE : RECORDER_WHOLE;
    atomicAdd(&job.table->reserved, 1);
    *(ulonglong2 *)&job.ring[atomicAdd(&job.table->head, 1) % RECORDER_RING_RUNS] = {key, shape};
}

extern "C" __global__ void __launch_bounds__(RECORDER_REDUCE_THREADS, 2)
    towpath_check_reduce(const __grid_constant__ recorder_reduction job) {
    __shared__ recorder_word keys[RECORDER_BLOCK_SLOTS], full[RECORDER_GROUP];
    __shared__ unsigned busy_groups;
    unsigned first_slot = blockIdx.x * RECORDER_BLOCK_SLOTS, warp = threadIdx.x / 32;
    if (threadIdx.x == 0)
        busy_groups = 0;
    __syncthreads();
    if (threadIdx.x < RECORDER_BLOCK_SLOTS) {
        recorder_word key = __ldcg(&job.table->keys[first_slot + threadIdx.x]);
        bool ours = key >> RECORDER_TICKET_SHIFT == job.ticket;
        keys[threadIdx.x] = ours ? key : 0;
        if (ours)
            atomicOr(&busy_groups, 1u << threadIdx.x / RECORDER_GROUP);
    }
    __syncthreads();
    for (unsigned groups = busy_groups; groups; groups &= groups - 1) {
        unsigned index = (__ffs((int)groups) - 1) * RECORDER_GROUP + warp;
        bool is_full = keys[index] && take_page(job, first_slot + index, keys[index]);
        if (threadIdx.x % 32 == 0)
            full[warp] = is_full ? keys[index] : 0;
        __syncthreads();
        if (warp == 0)
            send_full_pages(job, full);
        __syncthreads();
    }
    if (threadIdx.x == 0)
        send_receipt(job);
}
