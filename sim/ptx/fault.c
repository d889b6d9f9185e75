/* Says what went wrong in a kernel, in which thread, and on which line. */
#include "sim/ptx/machine.h"

#include <stdarg.h>
#include <stdio.h>

void ptx_thread_index(const ptx_warp *warp, uint32_t lane, uint32_t out_index[3]) {
    const uint32_t *block = warp->launch->options.block;
    uint32_t thread = warp->number * PTX_LANES + lane;
    out_index[0] = thread % block[0];
    out_index[1] = thread / block[0] % block[1];
    out_index[2] = thread / block[0] / block[1];
}

static size_t add_place(char *text, size_t used, size_t room, const char *link, const ptx_function *function,
                        ptx_place place) {
    const char *file = map_get(&function->module->units.items[function->unit].files, place.file);
    if (!file || place.line == 0 || used >= room)
        return used;
    return used + (size_t)snprintf(text + used, room - used, ", %s %s:%u", link, file, place.line);
}

void ptx_describe_place(const ptx_warp *warp, const ptx_instruction *in, uint32_t lane, char *text,
                        size_t room) {
    uint32_t thread[3];
    const uint32_t *block = warp->block->index;
    const ptx_frame *frame = warp->frames[lane];
    ptx_thread_index(warp, lane, thread);
    size_t used = (size_t)snprintf(text, room, "block (%u,%u,%u), thread (%u,%u,%u)", block[0], block[1],
                                   block[2], thread[0], thread[1], thread[2]);
    used = add_place(text, used, room, "at", frame->function, in->place);
    used = add_place(text, used, room, "inlined at", frame->function, in->inlined_at);
    if (!frame->caller)
        return;
    while (frame->caller->caller)
        frame = frame->caller;
    const ptx_instruction *call = &frame->caller->function->code.items[frame->return_to - 1];
    add_place(text, used, room, "called from", frame->caller->function,
              call->inlined_at.line ? call->inlined_at : call->place);
}

void ptx_fault(ptx_warp *warp, const ptx_instruction *in, uint32_t lane, ptx_code code, const char *format,
               ...) {
    ptx_launch *launch = warp->launch;
    if (launch->has_faulted)
        return;
    launch->has_faulted = true;
    launch->fault.code = code;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(launch->fault.text, sizeof launch->fault.text, format, arguments);
    va_end(arguments);
    ptx_describe_place(warp, in, lane, launch->fault.where, sizeof launch->fault.where);
}
