/* The words for findings, shared by the printed report and the files. They last until texts_release(). */
#ifndef CLI_CHECK_WORDING_H
#define CLI_CHECK_WORDING_H

#include "cli/check/results.h"

/* Names that programs rely on, in JSON and in suppressions. */
const char *finding_key(finding_kind kind);
const char *operation_key(uint32_t kind);
const char *stream_key(const log_stream *stream);
const char *memory_key(check_memory_kind kind);
const char *gap_key(check_gap gap);
const char *access_key(const log_operation *op); /* null if it is no access */

const char *word_stream(const log_stream *stream);                     /* "stream 2", "the host" */
const char *word_stream_fully(const log_stream *stream);               /* with its kind, handle and device */
const char *word_operation(const log_operation *op, const char *name); /* "kernel scale", "copy" */
const char *word_deed(const action *side);                             /* "kernel scale reads" */
const char *word_bytes(uint64_t bytes);
const char *word_memory(check_memory_kind kind);
const char *word_gap(check_gap gap); /* follows a count */

/* One sentence that says what is wrong. */
const char *word_severity(const result *found);
const char *word_finding(const result *found);

/* Why a warning is not an error, or the surprising rule behind an error. Null if there is nothing to say. */
const char *word_note(const result *found);

/* What to change, as a sentence and then any lines of code, each beginning with a space. */
const char *word_cure(const result *found);

#endif
