/* The file through which a checked process tells the command what it found. The command names a folder in
 * the environment, and each process makes one file there: a header that it keeps mapped, then records that it
 * appends. So whatever was found survives a crash. */
#ifndef CHECK_LOG_FORMAT_H
#define CHECK_LOG_FORMAT_H

#include "check/events.h"

/* Private to the command and its engine. */
#define LOG_FOLDER_VARIABLE "TOWPATH_CHECK_FOLDER"
#define LOG_TRACE_VARIABLE "TOWPATH_CHECK_TRACE"
#define LOG_HOST_ACCESS_VARIABLE "TOWPATH_CHECK_HOST_ACCESS" /* 1 if asked for, 0 if forbidden */
#define LOG_EVERY_LAUNCH_VARIABLE "TOWPATH_CHECK_EVERY_LAUNCH"
#define LOG_PREDICT_AFTER_VARIABLE "TOWPATH_CHECK_PREDICT_AFTER"
/* Public: the path of libsanitizer-public.so. The command sets it if the user has not. */
#define SANITIZER_LIBRARY_VARIABLE "TOWPATH_SANITIZER_LIBRARY"

enum {
    LOG_VERSION = 3,
    LOG_MAX_FINDINGS = 4096,
    LOG_MAX_FRAMES = 128,
    LOG_MAX_STEPS = 1 << 20,
};

typedef struct log_header {
    uint32_t version, process;
    uint64_t occurrences; /* of all findings. The pytest plugin reads this, at offset 8, after each test. */
    uint64_t test; /* The plugin changes this, at offset 16, before each test, which is then recorded. */
    char feed[32], program[224];
    char trouble[512]; /* why the feed could not do its work, or empty */
    uint64_t driver_calls, operations, repeats, streams, guards;
    uint64_t steps_left_out, findings_left_out;
    uint64_t gaps[CHECK_GAPS];
    uint64_t counts[LOG_MAX_FINDINGS]; /* how often each finding, in the order of their records, happened */
    uint8_t is_withdrawn[LOG_MAX_FINDINGS]; /* a suspicion that a later finding has confirmed */
} log_header;

typedef enum log_record_type {
    LOG_TEXT,    /* bytes with their terminator; texts are numbered from 1 in their order, and 0 is none */
    LOG_STACK,   /* log_frame[], innermost first; numbered likewise */
    LOG_FINDING, /* log_finding */
    LOG_STEP,    /* log_operation, for the timeline */
} log_record_type;

typedef struct log_record {
    uint32_t type, bytes; /* of what follows */
} log_record;

typedef struct log_frame {
    uint32_t file, function; /* texts; `file` is a binary in a native stack, and a source in a Python one */
    uint64_t place;          /* the address as the binary has it, or the line */
} log_frame;

/* The kinds of work in check_work_kind, and then the rest. */
typedef enum operation_kind {
    OPERATION_ALLOCATE = CHECK_WRITE_VALUE + 1,
    OPERATION_FREE,
    OPERATION_HOST_CHANGE, /* found by comparing, so its stack is where that was noticed */
    OPERATION_HOST_ACCESS,
    OPERATION_RECORD,
    OPERATION_WAIT,
    OPERATION_SYNCHRONIZE,
    OPERATION_DRIVER_CALL,
    OPERATION_KINDS
} operation_kind;

typedef struct log_stream {
    uint64_t handle;
    uint32_t number; /* from 1, in order of first use; 0 is the host */
    uint32_t kind;   /* check_stream_kind */
    int64_t device;
    uint32_t native_stack, python_stack; /* where the program created it, if it did */
} log_stream;

/* These join a work's flags. */
enum {
    /* Its thread runs no Python, so it was given the Python stack of the work before it. */
    OPERATION_BORROWED_STACK = 1 << 16,
    /* It was predicted, and may touch pinned or managed memory. */
    OPERATION_REACHES_HOST = 1 << 17,
};

typedef struct log_operation {
    uint64_t tick; /* its place in the order of issue; 0 if there is no such operation */
    uint64_t nanoseconds;
    log_stream stream;
    uint32_t kind, flags, mode, name, native_stack, python_stack;
} log_operation;

typedef enum finding_kind {
    FINDING_RACE,
    FINDING_BEFORE_ALLOCATION,
    FINDING_FREED_IN_USE,
    FINDING_AFTER_FREE,
    FINDING_PINNED_FREED,
    FINDING_PINNED_CHANGED,
    FINDING_HOST_ACCESS,
    FINDING_FAILED_RECORD,
    FINDING_CALL_IN_CALLBACK,
    FINDING_NO_POOL_GRANT,
    FINDING_KINDS
} finding_kind;

/* Anything but the first keeps a finding from being an error. */
typedef enum finding_excuse {
    EXCUSE_NONE,
    EXCUSE_BLOCKING, /* a call between the two blocks in practice, but does not promise to */
    EXCUSE_GATE,     /* the host may have ordered them with a flag */
    /* The rest make it a suspicion. */
    EXCUSE_PREDICTED,  /* it rests on a launch that was not recorded */
    EXCUSE_TENSOR_MAP, /* it rests on what a tensor map describes */
    EXCUSES
} finding_excuse;

static inline bool excuse_is_suspicion(uint32_t excuse) {
    return excuse >= EXCUSE_PREDICTED;
}

typedef struct log_finding {
    uint32_t kind, excuse;
    log_operation first, second, allocation;
    uint64_t address, end, bytes; /* `bytes` of those from `address` to `end` */
    uint64_t block_address, block_bytes;
    int32_t block_kind, block_device;
} log_finding;

#endif
