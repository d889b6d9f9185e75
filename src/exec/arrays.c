#include "exec/arrays.h"

static tow_status find_site(tow__range range, tow_access access, const char *name,
                            const tow__setting *setting, tow__array *out_array) {
    const tow_buffer *buffer = range.buffer;
    *out_array = (tow__array){.memory = buffer->memory,
                              .site.runtime = buffer->runtime,
                              .low_bits = (uint8_t)buffer->address,
                              .is_file = buffer->file != NULL};
    if (buffer->memory != TOW_MEMORY_DEVICE || buffer->runtime->backend->kind == TOW_BACKEND_CPU)
        return TOW_OK;
    TOW__TRY(tow__range_find_accessor(range, access, name, &out_array->site.device));
    return out_array->site.device == setting->stream.device ? TOW_OK
                                                            : tow__device_check(out_array->site.device);
}

static bool is_reached(tow__range range, tow_access access, const tow__array *array,
                       const tow__device *device) {
    if (device == array->site.device || (device->host_addressable && !array->site.device))
        return true;
    return range.buffer->runtime->backend == device->backend && tow__range_is_reached(range, device, access);
}

static void find_reach(tow__range range, tow_access access, const tow__problem *problem, tow__array *array) {
    const tow__device *to = problem->arrays[TOW__DST].site.device,
                      *from = problem->arrays[TOW__SRC].site.device;
    const tow__device *stream = problem->setting.stream.device;
    const tow__device *devices[] = {to, from == to ? NULL : from,
                                    stream == to || stream == from ? NULL : stream};
    for (int i = 0; i < TOW__MAX_WORKERS && array->memory != TOW_MEMORY_PAGEABLE; i++)
        if (devices[i] && is_reached(range, access, array, devices[i]))
            array->reached_by[i] = devices[i];
}

tow_status tow__describe_ends(tow__range dst, tow__range src, tow__problem *problem) {
    TOW__TRY(find_site(dst, TOW_WRITE, "dst", &problem->setting, &problem->arrays[TOW__DST]));
    TOW__TRY(find_site(src, TOW_READ, "src", &problem->setting, &problem->arrays[TOW__SRC]));
    find_reach(dst, TOW_WRITE, problem, &problem->arrays[TOW__DST]);
    find_reach(src, TOW_READ, problem, &problem->arrays[TOW__SRC]);
    return TOW_OK;
}

tow_status tow__describe_input(tow__range range, const char *name, const tow__problem *problem,
                               tow__array *out_array) {
    if (range.buffer->file)
        return tow__fail(TOW_ERROR_UNSUPPORTED, "%s is in a file; copy it to memory first", name);
    TOW__TRY(find_site(range, TOW_READ, name, &problem->setting, out_array));
    find_reach(range, TOW_READ, problem, out_array);
    return TOW_OK;
}
