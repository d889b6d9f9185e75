#include "cli/check/stacks.h"

#include "cli/check/names.h"
#include "cli/check/texts.h"

#include <ctype.h>
#include <string.h>

/* How far from the driver the runtime's entry point, or a kernel's host stub, may lie. */
enum {
    DEEPEST_RUNTIME = 10
};

static bool matches_any(bool (*matches)(const char *, const char *), const char *text,
                        const char *const *parts) {
    while (*parts && !matches(text, *parts))
        parts++;
    return *parts != NULL;
}

static bool is_driver(const source_frame *frame) {
    static const char *const names[] = {"libcuda.so",   "libcudart",        "libamdhip64",
                                        "libsanitizer", "libtowpath-check", NULL};
    return matches_any(text_starts_with, text_base_name(frame->binary), names) ||
           text_holds(frame->binary, "/towpath/sim/");
}

static bool is_installed(const char *path) {
    static const char *const folders[] = {"/site-packages/",
                                          "/dist-packages/",
                                          "/lib/python3",
                                          "/lib64/python3",
                                          "/include/c++/",
                                          "-linux/include/",
                                          "/bin/../include/",
                                          "/torchinductor_",
                                          "/tmpxft_",
                                          ".cudafe1.",
                                          NULL};
    static const char *const roots[] = {"/usr/lib",        "/lib",     "/usr/include/",
                                        "/usr/local/cuda", "<frozen ", NULL};
    return matches_any(text_holds, path, folders) || matches_any(text_starts_with, path, roots);
}

/* Libraries that are often built with line information, and that nobody is debugging. */
static bool is_platform(const source_frame *frame) {
    static const char *const names[] = {"python",  "libpython", "libffi",      "libc.so",
                                        "libc-",   "libstdc++", "libasan",     "libclang_rt.",
                                        "libtsan", "ld-",       "libtowpath.", NULL};
    return matches_any(text_starts_with, text_base_name(frame->binary), names) ||
           text_is(frame->function, "_start");
}

static bool is_users(const source_frame *frame, bool has_python) {
    if (frame->is_python)
        return !is_installed(frame->file);
    if (!frame->binary || is_driver(frame) || is_platform(frame) || is_installed(frame->binary))
        return false;
    return frame->file ? !is_installed(frame->file) : !has_python;
}

static bool is_runtime_entry(const source_frame *frame) {
    const char *name = name_shorten(frame->function);
    return text_starts_with(name, "cuda") && isupper((unsigned char)name[strlen("cuda")]) &&
           (!frame->file || is_installed(frame->file));
}

/* nvcc gives each kernel a host function of the same name, which calls a stub, which calls the runtime. */
static bool is_launcher(const action *side, const source_frame *frame) {
    return text_holds(frame->function, "__device_stub_") ||
           text_starts_with(frame->function, "__cudaLaunchKernel") ||
           (side->logged.kind == CHECK_KERNEL &&
            text_is(name_shorten(frame->function), name_shorten(side->name)));
}

/* Drops the frames inside the program's call to CUDA, and names the call as the program did. */
static void drop_plumbing(action *side) {
    frame_list *stack = &side->stack;
    size_t inside = 0;
    while (inside < stack->count && is_driver(&stack->items[inside]) &&
           !is_runtime_entry(&stack->items[inside]))
        inside++;
    bool is_named_by_call = side->logged.kind != CHECK_KERNEL && side->logged.kind != OPERATION_RECORD;
    for (size_t i = inside, end = inside + DEEPEST_RUNTIME; i < end && i < stack->count; i++) {
        const source_frame *frame = &stack->items[i];
        bool is_entry = is_runtime_entry(frame);
        if (is_entry && is_named_by_call && !(side->logged.flags & CHECK_IN_GRAPH))
            side->name = name_shorten(frame->function);
        if (is_entry || is_launcher(side, frame))
            inside = i + 1;
        else if (frame->file && !is_installed(frame->file))
            break;
    }
    stack->count -= inside;
    if (inside)
        memmove(stack->items, stack->items + inside, stack->count * sizeof *stack->items);
}

action stack_resolve(const process_log *log, const log_operation *logged) {
    action side = {.logged = *logged, .name = name_demangle(log_text(log, logged->name))};
    const logged_stack *native = log_stack(log, logged->native_stack);
    for (size_t i = 0; native && i < native->count; i++)
        symbols_resolve(log_text(log, native->frames[i].file), native->frames[i].place, &side.stack);
    drop_plumbing(&side);
    const logged_stack *python = log_stack(log, logged->python_stack);
    for (size_t i = 0; python && i < python->count; i++)
        LIST_PUSH(side.stack, (source_frame){.function = log_text(log, python->frames[i].function),
                                             .file = log_text(log, python->frames[i].file),
                                             .line = (unsigned)python->frames[i].place,
                                             .is_python = true});
    for (size_t i = 0; i < side.stack.count; i++)
        side.stack.items[i].is_users =
            is_users(&side.stack.items[i], python && !(logged->flags & OPERATION_BORROWED_STACK));
    return side;
}

/* The lower, the more a frame tells. */
static int rank(const source_frame *frame) {
    if (frame->is_users)
        return 0;
    if (frame->is_python)
        return 1;
    return frame->function && !is_driver(frame) && !is_platform(frame) ? 2 : 3;
}

size_t stack_shown(const action *side, const source_frame *out_frames[MOST_SHOWN_FRAMES]) {
    size_t count = 0;
    for (int wanted = 0; wanted < 4 && !count; wanted++)
        for (size_t i = 0; i < side->stack.count && count < MOST_SHOWN_FRAMES; i++)
            if (rank(&side->stack.items[i]) == wanted)
                out_frames[count++] = &side->stack.items[i];
    return count;
}

const source_frame *stack_site(const action *side) {
    const source_frame *shown[MOST_SHOWN_FRAMES];
    return stack_shown(side, shown) ? shown[0] : NULL;
}

const source_frame *stack_issuer(const action *side) {
    const source_frame *shown[MOST_SHOWN_FRAMES], *issuer = NULL;
    for (size_t i = side->stack.count; i-- > 0;) {
        const source_frame *frame = &side->stack.items[i];
        if (frame->is_python || (!(issuer && issuer->is_python) && frame->file && frame->binary &&
                                 !is_driver(frame) && !is_platform(frame)))
            issuer = frame;
    }
    return issuer && !issuer->is_users && stack_shown(side, shown) && shown[0]->is_users && issuer < shown[0]
               ? issuer
               : NULL;
}

action stack_of_stream(const process_log *log, const log_stream *stream) {
    action made = stack_resolve(log, &(log_operation){.kind = OPERATION_DRIVER_CALL,
                                                      .native_stack = stream->native_stack,
                                                      .python_stack = stream->python_stack});
    /* PyTorch makes many streams at the first request, and hands them out later. */
    if (stack_passes_through(&made, "libc10_cuda"))
        made.stack.count = 0;
    return made;
}

bool stack_passes_through(const action *side, const char *part) {
    for (size_t i = 0; i < side->stack.count; i++)
        if (text_holds(side->stack.items[i].file, part) || text_holds(side->stack.items[i].binary, part))
            return true;
    return false;
}

bool stack_starts_in_nvidia_library(const action *side) {
    static const char *const names[] = {"libcublas", "libcudnn",    "libcudss",    "libcufft",
                                        "libcurand", "libcusolver", "libcusparse", "libcutensor",
                                        "libnccl",   "libnpp",      "libnvjpeg",   NULL};
    return side->stack.count &&
           matches_any(text_starts_with, text_base_name(side->stack.items[0].binary), names);
}
