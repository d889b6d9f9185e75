#include "check/driver/recorder.h"

#include "check/driver/device/recorder.h"
#include "check/driver/embed.h"
#include "check/driver/mapped_access.h"
#include "check/events.h"
#include "check/support/heap.h"
#include "check/support/map.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    MEMORY_SHARE = 128, /* the table takes at most this fraction of the device, or its least size */
    SPANS_AT_ONCE = 256,
    PAUSE_MICROSECONDS = 1000,
    HOLD_PAUSE_MICROSECONDS = 20,
    PATIENCE_PAUSES = 3000, /* for a kernel that never ends, or whose context has failed */
};

typedef struct recording_part {
    uint64_t work;
    mapped_access *maps; /* or null */
} recording_part;

struct recording {
    struct recorder *recorder;
    uint32_t ticket;
    bool is_taken, is_finished;
    bool is_marked, seeks_maps;
    bool is_graph, is_in_sequence;
    bool has_strays; /* Some runs belong to no one part. */
    LIST(recording_part) parts;
    number_map places; /* from a key's part to the place in `parts` plus one, or to `shared` */
};

/* It stands for several kernels, whose grids' ids are the same in the bits that a key holds. */
static char shared;

typedef struct recorder {
    CUfunction reduce;
    CUdeviceptr table, device_ring;
    unsigned size_class;
    recorder_run *ring; /* ours, not the driver's, so that it can be read after the driver has shut down */
    _Atomic uint64_t consumed;
    _Atomic size_t in_flight;
    uint32_t last_ticket;
    uint32_t map_words[RECORDER_MAP_WORDS]; /* of the tensor map that is coming in */
    recording recordings[RECORDER_TICKETS];
} recorder;

/* Never held during a driver call: host functions take it, and a call may be waiting for one. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static LIST(recorder *) recorders;
static atomic_size_t all_in_flight;

static const size_t ring_bytes = RECORDER_RING_RUNS * sizeof(recorder_run);

static size_t table_bytes(unsigned size_class) {
    return sizeof(recorder_table) + ((size_t)RECORDER_FEWEST_SLOTS << size_class) * (RECORDER_PAGE_BYTES / 8);
}

static bool make_table(recorder *made, int device) {
    size_t total;
    CUstream stream;
    if (!REQUIRE(cuDeviceTotalMem_v2, &total, device))
        return false;
    while (made->size_class + 1 < RECORDER_SIZE_CLASSES &&
           table_bytes(made->size_class + 1) <= total / MEMORY_SHARE)
        made->size_class++;
    size_t bytes = table_bytes(made->size_class);
    if (!REQUIRE(cuMemAlloc_v2, &made->table, bytes + RECORDER_PAGE_BYTES) ||
        !REQUIRE(cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING))
        return false;
    made->table = (made->table + RECORDER_PAGE_BYTES - 1) / RECORDER_PAGE_BYTES * RECORDER_PAGE_BYTES;
    bool cleared =
        REQUIRE(cuMemsetD8Async, made->table, 0, bytes, stream) && REQUIRE(cuStreamSynchronize, stream);
    nvidia.cuStreamDestroy_v2(stream);
    return cleared;
}

static bool make_ring(recorder *made) {
    made->ring = mmap(NULL, ring_bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    return symbols_succeeded("mmap", made->ring == MAP_FAILED) &&
           REQUIRE(cuMemHostRegister_v2, made->ring, ring_bytes, CU_MEMHOSTREGISTER_DEVICEMAP) &&
           REQUIRE(cuMemHostGetDevicePointer_v2, &made->device_ring, made->ring, 0);
}

static bool make_recorder(recorder *made, int device) {
    CUmodule module;
    /* Another thread's capture would otherwise forbid these calls. */
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    nvidia.cuThreadExchangeStreamCaptureMode(&mode);
    bool is_made = REQUIRE(cuModuleLoadData, &module, embedded_reduce) &&
                   REQUIRE(cuModuleGetFunction, &made->reduce, module, "towpath_check_reduce") &&
                   make_table(made, device) && make_ring(made);
    nvidia.cuThreadExchangeStreamCaptureMode(&mode);
    return is_made;
}

void recorder_open(gpu_context *context) {
    static pthread_mutex_t opening = PTHREAD_MUTEX_INITIALIZER;
    if (!context || context->recorder)
        return;
    pthread_mutex_lock(&opening);
    recorder *made = context->tried_recorder ? NULL : heap_zeroed(sizeof *made);
    context->tried_recorder = true;
    if (made && make_recorder(made, context->device)) {
        pthread_mutex_lock(&lock);
        LIST_PUSH(recorders, made);
        pthread_mutex_unlock(&lock);
        context->recorder = made;
    } else {
        free(made);
    }
    pthread_mutex_unlock(&opening);
}

static void finish(recording *recorded, bool whole) {
    whole &= !recorded->has_strays;
    for (size_t i = 0; i < recorded->parts.count; i++) {
        const recording_part *part = &recorded->parts.items[i];
        if (part->maps)
            mapped_access_end(part->maps, part->work, whole);
        check_work_done(part->work, whole);
    }
    map_clear(&recorded->places, NULL);
    free(recorded->parts.items);
    recorded->parts.items = NULL;
    recorded->parts.count = recorded->parts.room = 0;
    recorded->is_finished = true;
    recorded->recorder->in_flight--;
    all_in_flight--;
}

static check_span span_of(recorder_run run) {
    return (check_span){.address =
                            (run.key & RECORDER_PAGE_MASK) << RECORDER_PAGE_SHIFT | (run.shape & 0xffff),
                        .width = (run.shape >> 16 & 0xffff) + 1,
                        .pitch = run.shape >> 32 & 0xffff,
                        .rows = (uint32_t)(run.shape >> 48),
                        .mode = (check_mode)(run.key >> RECORDER_MODE_SHIFT & 7)};
}

static bool take_run(recorder *from, recorder_run *run) {
    recorder_run *next = &from->ring[from->consumed % RECORDER_RING_RUNS];
    run->key = __atomic_load_n(&next->key, __ATOMIC_ACQUIRE);
    run->shape = __atomic_load_n(&next->shape, __ATOMIC_ACQUIRE);
    if (!run->key || !run->shape)
        return false;
    *next = (recorder_run){0};
    from->consumed++;
    return true;
}

/* Returns null if the run cannot be given to any kernel. */
static const recording_part *part_of(recording *recorded, recorder_run run) {
    if (!recorded->is_graph || !recorded->parts.count)
        return recorded->parts.items;
    const void *place = map_get(&recorded->places, (run.key & RECORDER_PART_MASK) >> RECORDER_PART_SHIFT);
    if (place && place != &shared)
        return &recorded->parts.items[(uintptr_t)place - 1];
    recorded->has_strays |= !recorded->is_in_sequence;
    return recorded->is_in_sequence ? &recorded->parts.items[recorded->parts.count - 1] : NULL;
}

static void take_map_word(recording *recorded, recorder_run run) {
    uint32_t *words = recorded->recorder->map_words, index = (uint32_t)run.shape % RECORDER_MAP_WORDS;
    words[index] = (uint32_t)(run.shape >> 32);
    const recording_part *part = index + 1 == RECORDER_MAP_WORDS ? part_of(recorded, run) : NULL;
    if (part && part->maps)
        mapped_access_note_map(part->maps, words);
}

static void collect_from(recorder *from) {
    check_span spans[SPANS_AT_ONCE];
    size_t count = 0;
    uint64_t work = 0;
    for (recorder_run run; take_run(from, &run);) {
        recording *recorded = &from->recordings[(run.key >> RECORDER_TICKET_SHIFT) % RECORDER_TICKETS];
        check_span span = span_of(run);
        bool is_receipt = (int)span.mode == RECORDER_RECEIPT;
        const recording_part *part = is_receipt ? NULL : part_of(recorded, run);
        uint64_t owner = part ? part->work : 0;
        if (count && (owner != work || count == SPANS_AT_ONCE)) {
            check_work_spans(work, spans, count);
            count = 0;
        }
        work = owner;
        if (is_receipt && (uint32_t)run.shape >= RECORDER_MAP_WORD) {
            take_map_word(recorded, run);
        } else if (is_receipt) {
            finish(recorded, run.shape == RECORDER_WHOLE);
            recorded->is_taken = false;
        } else if (owner) {
            if (!span.pitch) /* whole pages, one after another */
                span = (check_span){span.address, span.width * span.rows, .mode = span.mode};
            bool is_mapped = (int)span.mode == RECORDER_MAPPED_READ;
            span.mode = is_mapped ? CHECK_READ : span.mode;
            if (part->maps)
                mapped_access_note(part->maps, span, is_mapped);
            spans[count++] = span;
        }
    }
    if (count)
        check_work_spans(work, spans, count);
}

/* Returns how many recordings are still to come, from one recorder or, if that is null, from all. */
static size_t collect(const recorder *only) {
    size_t in_flight = 0;
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < recorders.count; i++) {
        collect_from(recorders.items[i]);
        if (!only || only == recorders.items[i])
            in_flight += recorders.items[i]->in_flight;
    }
    pthread_mutex_unlock(&lock);
    return in_flight;
}

size_t recorder_collect(void) {
    return all_in_flight ? collect(NULL) : 0;
}

static void await(const recorder *only) {
    size_t left = collect(only);
    for (int pauses = 0; left && pauses < PATIENCE_PAUSES; pauses++) {
        usleep(PAUSE_MICROSECONDS);
        size_t before = left;
        left = collect(only);
        if (left < before)
            pauses = 0;
    }
}

void recorder_await_all(void) {
    await(NULL);
}

void recorder_await_held(void) {
    while (check_is_holding()) {
        usleep(HOLD_PAUSE_MICROSECONDS);
        collect(NULL);
    }
}

void recorder_close(gpu_context *context) {
    recorder *closed = context ? atomic_exchange(&context->recorder, NULL) : NULL;
    if (!closed)
        return;
    await(closed);
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < recorders.count; i++)
        if (recorders.items[i] == closed)
            recorders.items[i] = recorders.items[--recorders.count];
    for (size_t i = 0; i < RECORDER_TICKETS; i++)
        if (closed->recordings[i].is_taken && !closed->recordings[i].is_finished)
            finish(&closed->recordings[i], false);
    pthread_mutex_unlock(&lock);
    /* The pages go, but the addresses stay taken until the driver has dropped its registration. */
    madvise(closed->ring, ring_bytes, MADV_REMOVE);
    free(closed);
}

recording *recording_begin(gpu_context *context, bool is_graph) {
    recorder *owner = context ? context->recorder : NULL;
    if (!owner)
        return NULL;
    pthread_mutex_lock(&lock);
    owner->last_ticket = owner->last_ticket % (RECORDER_TICKETS - 1) + 1; /* no key may be 0 */
    recording *recorded = &owner->recordings[owner->last_ticket];
    if (recorded->is_taken) {
        recorded = NULL;
    } else {
        *recorded = (recording){
            .recorder = owner, .ticket = owner->last_ticket, .is_taken = true, .is_graph = is_graph};
        owner->in_flight++;
        all_in_flight++;
    }
    pthread_mutex_unlock(&lock);
    return recorded;
}

const void *recording_word(recording *recorded, bool is_marked) {
    recorded->is_marked |= is_marked;
    recorder_word options =
        recorded->recorder->size_class | (recorded->is_marked ? RECORDER_OPTION_MARKED : 0);
    return (const void *)((recorder_word)recorded->ticket << RECORDER_TICKET_SHIFT |
                          (recorded->is_graph ? RECORDER_PART_MASK : 0) | options << RECORDER_MODE_SHIFT |
                          recorded->recorder->table >> RECORDER_PAGE_SHIFT);
}

/* Functions are aligned to eight instructions, so no two share a byte of the marks. */
void recording_mark(recording *recorded, Sanitizer_StreamHandle stream, uint64_t address, uint64_t bytes,
                    const uint32_t *offsets, size_t count) {
    enum {
        CODE_PER_BYTE = 8 * RECORDER_INSTRUCTION_BYTES
    };
    size_t length = bytes / CODE_PER_BYTE + 1, used = 0;
    uint8_t *marks = heap_zeroed(length);
    for (size_t i = 0; i < count && offsets[i] < bytes; i++) {
        used = offsets[i] / CODE_PER_BYTE + 1;
        marks[used - 1] |= (uint8_t)(1u << offsets[i] / RECORDER_INSTRUCTION_BYTES % 8);
    }
    char *target = (char *)recorded->recorder->table + offsetof(recorder_table, marks);
    for (size_t done = 0, piece; done < used; done += piece) {
        size_t at = (address / CODE_PER_BYTE + done) % RECORDER_MARK_BYTES;
        piece = used - done < RECORDER_MARK_BYTES - at ? used - done : RECORDER_MARK_BYTES - at;
        REQUIRE(sanitizerMemcpyHostToDeviceAsync, target + at, marks + done, piece, stream);
    }
    free(marks);
}

void recording_add_part(recording *recorded, uint64_t grid, uint64_t work, mapped_access *maps) {
    LIST_PUSH(recorded->parts, (recording_part){work, maps});
    /* By the end of a graph, the memory of a kernel's maps may have been used again, or freed. */
    recorded->seeks_maps = !recorded->is_graph && maps && mapped_access_seeks_maps(maps);
    if (recorded->is_graph &&
        map_put(&recorded->places, grid % RECORDER_PARTS, (void *)recorded->parts.count))
        map_put(&recorded->places, grid % RECORDER_PARTS, &shared);
}

void recording_note_sequence(recording *recorded) {
    recorded->is_in_sequence = true;
}

void recording_end(recording *recorded, CUstream stream) {
    recorder *owner = recorded->recorder;
    pthread_mutex_lock(&lock); /* publishes the parts to whichever thread collects them */
    recorder_reduction job = {(recorder_table *)owner->table, (recorder_run *)owner->device_ring,
                              owner->consumed, recorded->ticket, recorded->seeks_maps};
    pthread_mutex_unlock(&lock);
    unsigned blocks = (RECORDER_FEWEST_SLOTS << owner->size_class) / RECORDER_BLOCK_SLOTS;
    if (nvidia.cuLaunchKernel(owner->reduce, blocks, 1, 1, RECORDER_REDUCE_THREADS, 1, 1, 0, stream,
                              (void *[]){&job}, NULL) == CUDA_SUCCESS)
        return;
    /* The table still holds this ticket's pages, so it stays taken. */
    pthread_mutex_lock(&lock);
    finish(recorded, false);
    pthread_mutex_unlock(&lock);
}

void recording_cancel(recording *recorded) {
    if (!recorded)
        return;
    pthread_mutex_lock(&lock);
    finish(recorded, false);
    recorded->is_taken = false;
    pthread_mutex_unlock(&lock);
}
