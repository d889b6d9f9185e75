/* The CPU's entries in the table: one device, whose memory is the host's. */
#include "backend/cpu/registry.h"
#include "backend/cpu/streams.h"
#include "base/cores.h"
#include "base/heap.h"
#include "base/process.h"
#include "base/ram.h"
#include "host/copy.h"

#include <stdio.h>
#include <string.h>

static tow__cpu_registry allocations;

static void reset_in_child(void) {
    tow__cpu_registry_reset_in_child(&allocations);
    tow__cpu_streams_reset_in_child();
}

static void watch_forks(void) {
    tow__process_on_fork(reset_in_child);
}

static tow_status load(uint32_t *out_version, int32_t *out_gpu_count) {
    static tow__once once;
    tow__once_run(&once, watch_forks);
    *out_version = 0;
    *out_gpu_count = 1;
    return TOW_OK;
}

static const struct {
    tow__outcome outcome;
    const char *text;
} codes[] = {
    [TOW__CPU_SUCCESS] = {TOW__OUTCOME_SUCCESS, "success"},
    [TOW__CPU_NOT_READY] = {TOW__OUTCOME_NOT_READY, "not finished"},
    [TOW__CPU_OUT_OF_MEMORY] = {TOW__OUTCOME_OUT_OF_MEMORY, "out of host memory"},
    [TOW__CPU_NO_THREAD] = {TOW__OUTCOME_OUT_OF_MEMORY, "no thread can be started for the stream"},
    [TOW__CPU_NOT_A_STREAM] = {TOW__OUTCOME_INVALID_VALUE, "it is not a live stream of the CPU back end"},
    [TOW__CPU_ALREADY_LISTED] = {TOW__OUTCOME_ALREADY_DONE, "the memory is pinned already"},
};

static tow__outcome classify(tow__code code) {
    return codes[code].outcome;
}

static void explain(tow__code code, char *text, size_t capacity) {
    (void)snprintf(text, capacity, "%s", codes[code].text);
}

static tow__code describe_device(int32_t gpu, tow__device *device) {
    (void)gpu;
    device->processors = tow__cores_usable();
    device->total_bytes = tow__ram_total_bytes();
    device->max_pitch = INT64_MAX;
    device->host_addressable = true;
    (void)snprintf(device->architecture, sizeof device->architecture, "%s", tow__host_architecture());
    (void)snprintf(device->name, sizeof device->name, "CPU");
    return TOW__CPU_SUCCESS;
}

/* ---- Memory ------------------------------------------------------------------------------------------ */

static tow__code free_bytes(uint64_t *out_bytes) {
    *out_bytes = tow__ram_free_bytes();
    return TOW__CPU_SUCCESS;
}

static tow__code describe_pointer(const void *address, tow__pointer *pointer, void **out_context) {
    tow__cpu_range range;
    *pointer = (tow__pointer){.kind = TOW__POINTER_PAGEABLE, .device = -1};
    if (!tow__cpu_registry_find(&allocations, address, &range))
        return TOW__CPU_SUCCESS;
    *pointer = (tow__pointer){.kind = range.kind,
                              .device = range.kind == TOW__POINTER_PLAIN ? 0 : -1,
                              .device_address = (void *)address,
                              .base = (void *)range.start,
                              .bytes = range.bytes};
    *out_context = range.context;
    return TOW__CPU_SUCCESS;
}

static tow__code list(void *address, uint64_t bytes, tow__pointer_kind kind) {
    tow__cpu_range range = {(uintptr_t)address, bytes, kind, tow__cpu_current_context()};
    return tow__cpu_registry_add(&allocations, range);
}

static tow__code unlist(void *address) {
    tow__cpu_registry_remove(&allocations, address);
    return TOW__CPU_SUCCESS;
}

static tow__code allocate_listed(uint64_t bytes, tow__pointer_kind kind, void **out_address) {
    /* A system that overcommits would promise more than it has, and kill the process later. */
    *out_address = bytes <= tow__ram_total_bytes() ? tow__ram_allocate(bytes) : NULL;
    if (!*out_address)
        return TOW__CPU_OUT_OF_MEMORY;
    tow__code code = list(*out_address, bytes, kind);
    if (code != TOW__CPU_SUCCESS)
        tow__heap_free(*out_address);
    return code;
}

static tow__code allocate(uint64_t bytes, void **out_address) {
    return allocate_listed(bytes, TOW__POINTER_PLAIN, out_address);
}

static tow__code allocate_pinned(uint64_t bytes, void **out_address) {
    return allocate_listed(bytes, TOW__POINTER_PINNED, out_address);
}

static tow__code free_listed(void *address) {
    unlist(address);
    tow__heap_free(address);
    return TOW__CPU_SUCCESS;
}

static tow__code register_host(void *address, uint64_t bytes, bool read_only) {
    (void)read_only;
    return list(address, bytes, TOW__POINTER_PINNED);
}

/* ---- Work -------------------------------------------------------------------------------------------- */

typedef struct call_task {
    void (*function)(void *context);
    void *context;
} call_task;

static void run_call(const void *payload) {
    const call_task *task = payload;
    task->function(task->context);
}

static tow__code call(void *stream, void (*function)(void *context), void *context) {
    call_task task = {function, context};
    return tow__cpu_submit(stream, run_call, &task, sizeof task);
}

static void run_copy(const void *payload) {
    const tow__pitched_copy *task = payload;
    for (uint64_t row = 0; row < task->rows; row++)
        memcpy((char *)task->dst + row * task->dst_pitch, (const char *)task->src + row * task->src_pitch,
               task->width);
}

static tow__code copy_pitched(void *stream, const tow__pitched_copy *rows) {
    return tow__cpu_submit(stream, run_copy, rows, sizeof *rows);
}

static tow__code copy(void *stream, void *dst, const void *src, uint64_t bytes) {
    return copy_pitched(stream,
                        &(tow__pitched_copy){.dst = dst, .src = src, .width = bytes, .rows = bytes > 0});
}

static tow__code copy_peer(void *stream, void *dst, const tow__place *dst_place, const void *src,
                           const tow__place *src_place, uint64_t bytes) {
    (void)dst_place;
    (void)src_place;
    return copy(stream, dst, src, bytes);
}

const tow__driver tow__cpu_driver = {
    .can_split = true,
    .load = load,
    .classify = classify,
    .explain = explain,
    .describe_device = describe_device,
    .open_context = tow__cpu_open_context,
    .close_context = tow__cpu_close_context,
    .enter = tow__cpu_enter,
    .describe_pointer = describe_pointer,
    .free_bytes = free_bytes,
    .synchronize = tow__cpu_synchronize,
    .create_stream = tow__cpu_create_stream,
    .destroy_stream = tow__cpu_destroy_stream,
    .locate_stream = tow__cpu_locate_stream,
    .stream_id = tow__cpu_identify_stream,
    .query_stream = tow__cpu_query_stream,
    .synchronize_stream = tow__cpu_synchronize_stream,
    .call = call,
    .wait = tow__cpu_wait,
    .create_event = tow__cpu_create_event,
    .destroy_event = tow__cpu_destroy_event,
    .record = tow__cpu_record,
    .query_event = tow__cpu_query_event,
    .synchronize_event = tow__cpu_synchronize_event,
    .wait_for_event = tow__cpu_wait_for_event,
    .allocate = allocate,
    .free = free_listed,
    .allocate_pinned = allocate_pinned,
    .free_pinned = free_listed,
    .register_host = register_host,
    .unregister_host = unlist,
    .copy = copy,
    .copy_peer = copy_peer,
    .copy_pitched = copy_pitched,
};
