/* Reads the checked program's source, to show its lines and to learn what it calls its streams. */
#ifndef CLI_CHECK_SOURCE_H
#define CLI_CHECK_SOURCE_H

#include "cli/check/results.h"

/* The frame's line without its indentation, or null. */
const char *source_line(const source_frame *frame);

/* The program's own name for the stream of `use`, from the line that made it or from a `with` around the use,
 * or null. */
const char *source_stream_name(const action *use, const action *creation);

#endif
