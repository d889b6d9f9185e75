/* Moves bytes with the library's kernels. */
#include "base/heap.h"
#include "exec/engines/engine.h"
#include "plan/tuning.h"

enum {
    TABLE_LEAST_MEMBERS = 3, /* for fewer, finding and reading a table costs more than their own launches */
    TABLE_LEAST_PIECES = 256,
    TABLE_MOST_PIECES = 1 << 15,
};

/* A block occupies one multiprocessor. */
static tow_status queue_launch(const tow__step *step, tow__launch *launch) {
    if (step->call->max_processors > 0)
        tow__launch_confine(launch, step->call->max_processors);
    return tow__queue_launch(step->queue, launch->kernel, launch->blocks, launch->threads, launch->argument,
                             launch->argument_bytes);
}

static uint32_t processors_for(const tow__step *step) {
    return step->call->max_processors > 0 ? 0 : step->queue->device->processors;
}

static uint64_t fault_record(const tow__step *step) {
    uint64_t first = step->call->kernel_faults;
    return first ? first + (uint64_t)step->stage_number * sizeof(tow__index_fault) : 0;
}

tow_status tow__kernel_engine_move(const tow__step *step, const tow__transfer *transfer) {
    const tow__indexed_layout *layout = &transfer->layout;
    uint32_t processors = processors_for(step);
    tow__launch launch;
    if (transfer->converts)
        tow__launch_convert(layout, &transfer->conversion, fault_record(step), processors, &launch);
    else if (layout->count > 0)
        tow__launch_indexed(layout, fault_record(step), &launch);
    else
        tow__launch_copy(&layout->inner, processors, &launch);
    if (step->stage->crosses_link)
        tow__launch_confine_to_link(&launch, (uint32_t)TOW__LINK_KERNEL_BLOCKS);
    return queue_launch(step, &launch);
}

tow_status tow__kernel_engine_fill(const tow__step *step, const tow__layout *layout, const void *item,
                                   int64_t item_size) {
    tow__launch launch;
    tow__launch_fill(layout, item, item_size, &launch);
    return queue_launch(step, &launch);
}

tow_status tow__kernel_engine_combine(const tow__step *step, const tow__combination *combination,
                                      uint64_t result) {
    tow__launch launch;
    tow__launch_combine(combination, result, fault_record(step), &launch);
    return queue_launch(step, &launch);
}

/* ---- Lists ---- */

typedef struct tow__launch_table {
    struct tow__launch_table *next;
    tow__scratch scratch;
} launch_table;

static tow_status take_table(const tow__step *step, size_t capacity, const tow_buffer **out_buffer) {
    launch_table *table = tow__heap_allocate(1, sizeof *table);
    if (!table)
        return TOW_ERROR_OUT_OF_MEMORY;
    tow_status status =
        tow__scratch_allocate(step->call, (tow__location){TOW_MEMORY_PINNED, step->stage->site},
                              (int64_t)capacity * TOW__BATCH_PIECE_BYTES, true, &table->scratch);
    if (status != TOW_OK) {
        tow__heap_free(table);
        return status;
    }
    table->next = step->call->tables;
    step->call->tables = table;
    *out_buffer = table->scratch.buffer;
    return TOW_OK;
}

tow_status tow__kernel_engine_release_tables(tow__copy_call *call, tow_status status) {
    while (call->tables) {
        launch_table *table = call->tables;
        call->tables = table->next;
        status = tow__scratch_release(call, &table->scratch, status);
        tow__heap_free(table);
    }
    return status;
}

static tow_status launch_alone(const tow__step *step, const tow__layout *layout) {
    tow__launch launch;
    tow__launch_copy(layout, processors_for(step), &launch);
    return queue_launch(step, &launch);
}

/* Launches members from `*next` on until the table, which may be null, is full. */
static tow_status launch_members(const tow__step *step, const tow_buffer *table, size_t capacity,
                                 const tow__layout_list *list, size_t *next) {
    size_t used = 0;
    for (; *next < list->count; ++*next) {
        tow__layout layout;
        list->get(list, *next, &layout);
        size_t pieces = table ? tow__batch_count_pieces(&layout) : 0;
        if (pieces == 0 || pieces > TABLE_MOST_PIECES || (used == 0 && pieces > capacity))
            TOW__TRY(launch_alone(step, &layout));
        else if (used + pieces <= capacity)
            used +=
                tow__batch_write_pieces(&layout, (void *)(table->address + used * TOW__BATCH_PIECE_BYTES));
        else
            break;
    }
    if (used == 0)
        return TOW_OK;
    tow__launch launch;
    tow__launch_batch(table->kernel_address, used, &launch);
    return queue_launch(step, &launch);
}

tow_status tow__kernel_engine_move_list(const tow__step *step, const tow__layout_list *list) {
    size_t capacity = TABLE_LEAST_PIECES;
    for (size_t next = 0; next < list->count;) {
        size_t left = list->count - next;
        while (capacity < left)
            capacity *= 2;
        capacity = capacity < TABLE_MOST_PIECES ? capacity : TABLE_MOST_PIECES;
        const tow_buffer *table = NULL;
        tow_status status = left >= TABLE_LEAST_MEMBERS ? take_table(step, capacity, &table) : TOW_OK;
        if (status != TOW_ERROR_OUT_OF_MEMORY)
            TOW__TRY(status);
        TOW__TRY(launch_members(step, table, capacity, list, &next));
        capacity *= 8; /* the members have more pieces than one each */
    }
    return TOW_OK;
}
