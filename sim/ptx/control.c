/* Calls, returns, and the other instructions that move or stop lanes. */
#include "sim/ptx/machine.h"

#include <stdlib.h>
#include <string.h>

#define DEEPEST_CALL 4096
#define FRAME_ALIGNMENT 16

static uint32_t first_of(uint32_t lanes) {
    return (uint32_t)__builtin_ctz(lanes);
}

static void pass(ptx_warp *warp, uint32_t lanes, const ptx_slots *to, uint32_t to_base, const ptx_slots *from,
                 uint32_t from_base) {
    for (size_t i = 0; i < to->count && i < from->count; i++) {
        uint32_t bytes =
            to->items[i].bytes < from->items[i].bytes ? to->items[i].bytes : from->items[i].bytes;
        PTX_EACH_LANE (lane, lanes) {
            uint8_t *local = warp->local + (size_t)lane * warp->local_bytes;
            memcpy(local + to_base + to->items[i].offset, local + from_base + from->items[i].offset, bytes);
        }
    }
}

static void enter(ptx_warp *warp, const ptx_instruction *in, uint32_t lanes, const ptx_function *callee) {
    ptx_frame *caller = warp->frame;
    uint32_t base = (uint32_t)ptx_align(caller->base + caller->function->frame_bytes, FRAME_ALIGNMENT);
    if (caller->depth == DEEPEST_CALL || base + callee->frame_bytes > PTX_MOST_LOCAL_BYTES) {
        ptx_fault(warp, in, first_of(lanes), PTX_STACK_OVERFLOW,
                  "the stack overflows in a call of %.200s, at depth %u", callee->kernel.name, caller->depth);
        return;
    }
    ptx_warp_reserve_local(warp, base + callee->frame_bytes);
    pass(warp, lanes, &callee->parameters, base, &caller->function->call_sites.items[in->value].arguments,
         caller->base);
    ptx_frame *frame = ptx_frame_create(callee);
    frame->caller = caller;
    frame->return_to = warp->places[first_of(lanes)];
    frame->lanes = lanes;
    frame->depth = caller->depth + 1;
    frame->base = base;
    PTX_EACH_LANE (lane, lanes) {
        warp->frames[lane] = frame;
        warp->places[lane] = 0;
    }
}

static void call_address(ptx_warp *warp, const ptx_instruction *in, uint32_t lanes, uint64_t address) {
    const ptx_module *module = warp->launch->kernel->module;
    uint64_t number = address - PTX_WINDOW(PTX_CODE);
    const ptx_function *callee =
        number < module->symbols.count ? module->symbols.items[number]->function : NULL;
    if (!callee || callee->is_kernel) {
        ptx_fault(warp, in, first_of(lanes), PTX_INVALID_PC, "it calls 0x%llx, which is no function",
                  (unsigned long long)address);
    } else if (callee->is_decoded) {
        enter(warp, in, lanes, callee);
    } else {
        PTX_EACH_LANE (lane, lanes)
            if (callee->body || !ptx_call_builtin(warp, in, lane, callee->kernel.name,
                                                  &warp->frame->function->call_sites.items[in->value]))
                ptx_fault(warp, in, lane, PTX_UNSUPPORTED,
                          "it calls %.200s, which the simulator does not have; a kernel can call printf, "
                          "assert, malloc, free and its own module's functions",
                          callee->kernel.name);
    }
}

void ptx_call(ptx_warp *warp, const ptx_instruction *in, uint32_t lanes) {
    const uint64_t *addresses = ptx_source(warp, in->sources[0]);
    while (lanes && !warp->launch->has_faulted) {
        uint64_t address = addresses[first_of(lanes)];
        uint32_t together = 0;
        PTX_EACH_LANE (lane, lanes)
            together |= (uint32_t)(addresses[lane] == address) << lane;
        call_address(warp, in, together, address);
        lanes &= ~together;
    }
}

void ptx_exit(ptx_warp *warp, const ptx_instruction *in, uint32_t lanes) {
    (void)in;
    ptx_cluster *cluster = warp->block->cluster;
    ptx_warp_unwind(warp, lanes);
    warp->live &= ~lanes;
    warp->block->live_warps -= warp->live == 0;
    cluster->live_threads -= (uint32_t)__builtin_popcount(lanes);
    PTX_EACH_LANE (lane, lanes)
        cluster->arrived_threads -= warp->cluster_phases[lane] > cluster->phase;
    for (int number = 0; number < PTX_BARRIERS; number++)
        warp->arrived[number] &= ~lanes;
    warp->launch->progress++;
    ptx_collectives_settle(warp);
    ptx_barriers_settle(warp);
}

void ptx_return(ptx_warp *warp, const ptx_instruction *in, uint32_t lanes) {
    ptx_frame *frame = warp->frame, *caller = frame->caller;
    if (!caller) {
        ptx_exit(warp, in, lanes);
        return;
    }
    const ptx_instruction *call = &caller->function->code.items[frame->return_to - 1];
    pass(warp, lanes, &caller->function->call_sites.items[call->value].results, caller->base,
         &frame->function->results, frame->base);
    PTX_EACH_LANE (lane, lanes) {
        warp->frames[lane] = caller;
        warp->places[lane] = frame->return_to;
    }
    frame->lanes &= ~lanes;
    if (!frame->lanes)
        free(frame);
}

void ptx_jump(ptx_warp *warp, const ptx_instruction *in, uint32_t lanes) {
    const uint32_t *table = &warp->frame->function->jump_targets.items[in->value];
    PTX_EACH_LANE (lane, lanes) {
        uint32_t choice = (uint32_t)ptx_source(warp, in->sources[0])[lane];
        if (choice < table[0])
            warp->places[lane] = table[1 + choice];
        else
            ptx_fault(warp, in, lane, PTX_INVALID_PC, "it jumps to target %u of %u", choice, table[0]);
    }
}

void ptx_trap(ptx_warp *warp, const ptx_instruction *in, uint32_t lanes) {
    ptx_fault(warp, in, first_of(lanes), PTX_TRAP, "it has reached a trap");
}

void ptx_nothing(ptx_warp *warp, const ptx_instruction *in, uint32_t lanes) {
    (void)warp, (void)in, (void)lanes;
}

void ptx_sleep(ptx_warp *warp, const ptx_instruction *in, uint32_t lanes) {
    *warp->launch->options.clock += (uint32_t)ptx_source(warp, in->sources[0])[first_of(lanes)];
}

void ptx_unsupported(ptx_warp *warp, const ptx_instruction *in, uint32_t lanes) {
    static const char *const of_tensor_cores[] = {"mma",      "wmma",      "wgmma",  "ldmatrix",
                                                  "stmatrix", "movmatrix", "tcgen05"};
    /* A special register's own instruction has no text, but the one that reads it follows. */
    const char *text = in->value < 0 ? in[1].text : in->text, *kind = "this instruction";
    for (size_t i = 0; i < sizeof of_tensor_cores / sizeof *of_tensor_cores; i++)
        kind = strncmp(text, of_tensor_cores[i], strlen(of_tensor_cores[i])) == 0 ? "tensor-core instructions"
                                                                                  : kind;
    size_t length = strcspn(text, ";\n");
    ptx_fault(warp, in, first_of(lanes), PTX_UNSUPPORTED,
              "the simulator cannot run %s: \"%.*s\"; test that kernel on a GPU, or give it a plainer form "
              "for tests",
              kind, length < 160 ? (int)length : 160, text);
}
