#include "sim/core/launch.h"

#include "sim/core/device.h"
#include "sim/core/entry.h"
#include "sim/core/event.h"
#include "sim/core/module.h"
#include "sim/core/stream.h"

#define PACKED_ARGUMENTS ((void *)1)
#define PACKED_BYTES ((void *)2)

static int occupancy(const sim_function *function, uint64_t threads, size_t shared_bytes) {
    if (threads == 0 || threads > (uint64_t)function->attributes[SIM_KERNEL_THREADS] ||
        shared_bytes > (size_t)function->attributes[SIM_KERNEL_DYNAMIC_SHARED_BYTES])
        return 0;
    int by_threads = (int)(SIM_MULTIPROCESSOR_THREADS / 32 / ((threads - 1) / 32 + 1));
    int by_memory =
        (SIM_MOST_SHARED_BYTES + SIM_RESERVED_SHARED_BYTES) /
        ((int)shared_bytes + function->attributes[SIM_KERNEL_SHARED_BYTES] + SIM_RESERVED_SHARED_BYTES);
    int blocks = by_threads < by_memory ? by_threads : by_memory;
    return blocks < SIM_MULTIPROCESSOR_BLOCKS ? blocks : SIM_MULTIPROCESSOR_BLOCKS;
}

sim_code sim_launch_occupancy(int *out_blocks, const void *function_handle, int threads,
                              size_t shared_bytes) {
    SIM_FIND(sim_function, function, SIM_FUNCTION, function_handle);
    if (threads < 1)
        return sim_complain(SIM_INVALID_VALUE, "a block needs a thread");
    return ANSWER(int, out_blocks, occupancy(function, (uint64_t)threads, shared_bytes));
}

static bool is_required(sim_extent extent, const uint32_t required[3]) {
    return !required[0] || (extent.x == required[0] && extent.y == required[1] && extent.z == required[2]);
}

static sim_code settle_cluster(const sim_function *function, sim_shape *shape) {
    const int *own = &function->attributes[SIM_KERNEL_CLUSTER];
    if (!shape->cluster.x && !own[0])
        return SIM_OK;
    sim_extent cluster = shape->cluster =
        shape->cluster.x ? shape->cluster
                         : (sim_extent){(unsigned)own[0], (unsigned)own[1], (unsigned)own[2]};
    unsigned most = function->attributes[SIM_KERNEL_ALLOWS_LARGE_CLUSTERS] ? 2 * SIM_PORTABLE_CLUSTER
                                                                           : SIM_PORTABLE_CLUSTER;
    if (cluster.x > most || cluster.y > most || cluster.z > most || !sim_extent_volume(cluster) ||
        sim_extent_volume(cluster) > most || shape->grid.x % cluster.x || shape->grid.y % cluster.y ||
        shape->grid.z % cluster.z || !is_required(cluster, function->code->required_cluster))
        return sim_complain(SIM_INVALID_CLUSTER_SIZE, "%s cannot run in clusters of %u by %u by %u blocks",
                            function->code->name, cluster.x, cluster.y, cluster.z);
    return SIM_OK;
}

static sim_code check_shape(const sim_function *function, const sim_shape *shape) {
    const sim_extent grid = shape->grid, block = shape->block;
    const char *name = function->code->name;
    sim_self.is_shape_invalid = !grid.x || !grid.y || !grid.z || grid.x > INT32_MAX ||
                                grid.y > SIM_GRID_HEIGHT || grid.z > SIM_GRID_HEIGHT ||
                                block.x > SIM_BLOCK_THREADS || block.y > SIM_BLOCK_THREADS ||
                                block.z > SIM_BLOCK_DEPTH || !sim_extent_volume(block) ||
                                sim_extent_volume(block) > SIM_BLOCK_THREADS;
    if (sim_self.is_shape_invalid ||
        sim_extent_volume(block) > (uint64_t)function->attributes[SIM_KERNEL_THREADS] ||
        !is_required(block, function->code->required_block))
        return sim_complain(SIM_INVALID_VALUE,
                            "%s cannot run as %u by %u by %u blocks of %u by %u by %u threads", name, grid.x,
                            grid.y, grid.z, block.x, block.y, block.z);
    uint64_t resident =
        (uint64_t)occupancy(function, sim_extent_volume(block), shape->shared_bytes) * SIM_MULTIPROCESSORS;
    if (!resident)
        return sim_complain(SIM_INVALID_VALUE, "%s may have %d bytes of dynamic shared memory, not %zu", name,
                            function->attributes[SIM_KERNEL_DYNAMIC_SHARED_BYTES], shape->shared_bytes);
    if (shape->is_cooperative && sim_extent_volume(grid) > resident)
        return sim_complain(SIM_COOPERATIVE_LAUNCH_TOO_LARGE, "only %d blocks of %s fit on the device",
                            (int)resident, name);
    return SIM_OK;
}

static sim_code pack_arguments(char *packed, const ptx_kernel *code, const sim_launch_request *request) {
    const void *given = NULL;
    size_t given_bytes = 0;
    for (void **entry = request->extra; entry && *entry; entry += 2) {
        given = *entry == PACKED_ARGUMENTS ? entry[1] : given;
        given_bytes = *entry == PACKED_BYTES && entry[1] ? *(const size_t *)entry[1] : given_bytes;
    }
    if (given) {
        memcpy(packed, given, given_bytes < code->argument_bytes ? given_bytes : code->argument_bytes);
        return SIM_OK;
    }
    for (uint32_t i = 0; i < code->parameter_count; i++) {
        SIM_NEED(request->arguments && request->arguments[i]);
        memcpy(packed + code->parameters[i].offset, request->arguments[i], code->parameters[i].bytes);
    }
    return SIM_OK;
}

static sim_code describe_ptx_kernel(sim_work *work, const sim_function *function,
                                    const sim_launch_request *request) {
    static bool has_exit_handler;
    has_exit_handler = has_exit_handler || atexit(sim_schedule_run_at_exit) == 0;
    const ptx_kernel *code = function->code;
    sim_shape shape = request->shape;
    SIM_TRY(check_shape(function, &shape));
    SIM_TRY(settle_cluster(function, &shape));
    uint32_t address_bytes =
        (uint32_t)(ptx_module_contents(function->module->code)->variable_count * sizeof(uint64_t));
    *work =
        (sim_work){.kind = SIM_PTX_KERNEL,
                   .name = code->name,
                   .data_bytes = (size_t)address_bytes + code->argument_bytes + 1,
                   .ptx = {.code = code,
                           .given_as = request->given_as ? request->given_as : request->function,
                           .shape = shape,
                           .arguments_at = address_bytes,
                           .resident_blocks = (uint32_t)occupancy(function, sim_extent_volume(shape.block),
                                                                  shape.shared_bytes) *
                                              SIM_MULTIPROCESSORS}};
    work->data = memcpy(heap_zeroed(work->data_bytes), function->module->addresses, address_bytes);
    sim_code code_of_packing = pack_arguments((char *)work->data + address_bytes, code, request);
    if (code_of_packing != SIM_OK)
        free(work->data);
    return code_of_packing;
}

static sim_code describe_host_kernel(sim_work *work, const tow__host_kernel *code,
                                     const sim_launch_request *request) {
    const sim_extent grid = request->shape.grid, block = request->shape.block;
    SIM_NEED(request->arguments && request->arguments[0]);
    if (grid.x == 0 || grid.x > INT32_MAX || grid.y != 1 || grid.z != 1 || block.x != code->threads ||
        block.y != 1 || block.z != 1)
        return sim_complain(SIM_INVALID_VALUE, "%s needs a flat grid of blocks of %u threads", code->name,
                            code->threads);
    *work = (sim_work){
        .kind = SIM_KERNEL, .name = code->name, .data_bytes = code->argument_bytes, .kernel = {code, grid.x}};
    work->data = memcpy(heap_zeroed(work->data_bytes), request->arguments[0], work->data_bytes);
    return SIM_OK;
}

sim_code sim_launch(const sim_launch_request *request) {
    sim_stream *stream;
    sim_context *current;
    sim_work work = {0};
    SIM_FIND(sim_function, function, SIM_FUNCTION, request->function);
    SIM_TRY(sim_stream_find(request->stream, &stream));
    SIM_TRY(sim_context_current(&current));
    if (stream->context != current || function->module->context != current)
        return sim_complain(SIM_INVALID_HANDLE,
                            "the kernel (device %d), the stream (device %d) and the current context (device "
                            "%d) must share a context",
                            function->module->context->device, stream->context->device, current->device);
    SIM_TRY(function->code ? describe_ptx_kernel(&work, function, request)
                           : describe_host_kernel(&work, function->host_code, request));
    unsigned traits = function->code ? function->code->traits : 0;
    work.check_flags |= traits & PTX_TRIGGERS_NEXT ? 0 : CHECK_NEVER_TRIGGERS;
    work.check_flags |= traits & PTX_SYSTEM_ATOMICS ? CHECK_SYSTEM_ATOMICS : 0;
    /* Such a kernel still runs after the previous one here, but the checker is told what a GPU may do. */
    if (request->shape.may_overlap && !(traits & PTX_AWAITS_PREVIOUS) && !sim_stream_defers(stream))
        work.check_flags |= CHECK_OVERLAPS;
    else if (request->shape.may_overlap)
        check_unchecked(CHECK_GAP_EARLY_LAUNCH);
    return sim_stream_submit(stream, &work, NULL);
}

/* A completion event fires as its kernel starts. A programmatic one is taken to fire when the kernel ends. */
sim_code sim_launch_with(sim_launch_request request, const sim_launch_attribute *attributes, unsigned count) {
    SIM_NEED(attributes || !count);
    for (unsigned i = 0; i < count; i++) {
        if (attributes[i].id == SIM_COOPERATIVE_ATTRIBUTE)
            request.shape.is_cooperative = attributes[i].flag;
        if (attributes[i].id == SIM_CLUSTER_ATTRIBUTE)
            request.shape.cluster = attributes[i].cluster;
        if (attributes[i].id == SIM_OVERLAP_ATTRIBUTE)
            request.shape.may_overlap = attributes[i].flag;
        if (attributes[i].id == SIM_COMPLETION_EVENT_ATTRIBUTE)
            SIM_TRY(sim_event_record(attributes[i].event, request.stream));
    }
    SIM_TRY(sim_launch(&request));
    for (unsigned i = 0; i < count; i++) {
        if (attributes[i].id != SIM_PROGRAMMATIC_EVENT_ATTRIBUTE)
            continue;
        check_unchecked(CHECK_GAP_EARLY_LAUNCH);
        SIM_TRY(sim_event_record(attributes[i].event, request.stream));
    }
    return SIM_OK;
}
