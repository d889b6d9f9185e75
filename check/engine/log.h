/* Writes this process's file for the command. Call with the engine locked, unless noted. */
#ifndef CHECK_ENGINE_LOG_H
#define CHECK_ENGINE_LOG_H

#include "check/engine/operation.h"

/* Something wrong between two operations. It borrows what it points at. */
typedef struct finding {
    finding_kind kind;
    finding_excuse excuse;
    operation *first, *second; /* in the order of issue */
    check_mode first_mode, second_mode;
    byte_set bytes;
    operation *allocation; /* null if no memory is involved */
    check_memory memory;
} finding;

/* Whether either order of the two would do. Of a use and its allocation or free, only one will. */
static inline bool finding_is_symmetric(const finding *found) {
    return found->first->kind != OPERATION_ALLOCATE && found->second->kind != OPERATION_FREE;
}

static inline void finding_retain(const finding *found) {
    operation_retain(found->first);
    operation_retain(found->second);
    if (found->allocation)
        operation_retain(found->allocation);
}

static inline void finding_release(const finding *found) {
    operation_release(found->first);
    operation_release(found->second);
    operation_release(found->allocation);
}

/* False, having said why on stderr, if the file cannot be made. */
bool log_open(const char *folder, const char *feed, bool tracing);
bool log_is_tracing(void);

/* The counters, which the command sees as they change. */
log_header *log_counters(void);

static inline void log_gap(check_gap gap) {
    log_counters()->gaps[gap]++;
}

#define LOG_NO_RECORD UINT32_MAX

/* Writes a finding, and returns its place among the findings. If the same two places have met before, or the
 * log is full, it only counts, and returns LOG_NO_RECORD. */
uint32_t log_finding_once(const finding *found);

/* Notes that the program is creating this stream here. */
void log_note_creation(log_stream *stream);

/* Adds an operation to the timeline, if one was asked for. */
void log_step(const operation *op);

void log_flush(void);

#endif
