/* Tells the program's own frames from those of CUDA, the checker and libraries. */
#ifndef CLI_CHECK_STACKS_H
#define CLI_CHECK_STACKS_H

#include "cli/check/results.h"

enum {
    MOST_SHOWN_FRAMES = 4
};

/* The caller frees the stack's items. */
action stack_resolve(const process_log *log, const log_operation *logged);

/* Where the program created the stream. The stack is empty for a stream that came from a framework's pool. */
action stack_of_stream(const process_log *log, const log_stream *stream);

/* The innermost frame with a source line, if it is a library's and stack_shown() leaves it out. Otherwise
 * null. */
const source_frame *stack_issuer(const action *side);

/* The few frames that say best where it happened, innermost first: the program's own, if it has any there. */
size_t stack_shown(const action *side, const source_frame *out_frames[MOST_SHOWN_FRAMES]);

/* The first of those, or null. */
const source_frame *stack_site(const action *side);

/* Whether the path of any frame's source or binary holds `part`. */
bool stack_passes_through(const action *side, const char *part);

/* Whether the call to CUDA came straight from one of NVIDIA's own libraries, such as cuFFT. */
bool stack_starts_in_nvidia_library(const action *side);

#endif
