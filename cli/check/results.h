/* What a run came to: the findings of all its processes, each once, with names and lines. */
#ifndef CLI_CHECK_RESULTS_H
#define CLI_CHECK_RESULTS_H

#include "cli/check/logs.h"
#include "cli/check/symbols.h"

/* One side of a finding. */
typedef struct action {
    log_operation logged;
    const char *name; /* the demangled kernel, the call, or why a record failed; may be null */
    frame_list stack; /* from the caller of CUDA outwards: native frames, then Python's */
} action;

typedef struct result {
    const process_log *process; /* the first that met it */
    log_finding logged;
    action first, second, allocation;
    action first_stream, second_stream; /* the creation of each side's stream; its stack may be empty */
    uint64_t count;
    bool is_suppressed;
} result;

typedef enum run_verdict {
    VERDICT_CLEAN,
    VERDICT_ERRORS,
    VERDICT_INCOMPLETE, /* no error, but the checker could not work in some process */
    VERDICT_NO_CUDA,
} run_verdict;

typedef struct run_results {
    log_list logs;
    LIST(result) findings; /* errors first */
    int program_status;
    bool has_orphans;     /* A descendant was still running when the report was made. */
    const char *obstacle; /* why the checker could not have attached to any program, or null */

    /* Set by results_tally(). */
    run_verdict verdict;
    uint64_t errors, warnings, suspicions, suppressed;
    uint64_t driver_calls, operations, streams, processes, guards;
    uint64_t findings_left_out, steps_left_out;
    uint64_t gaps[CHECK_GAPS];
} run_results;

struct suppression_list;

/* Takes the findings of one process, or with 0 those of all. */
run_results results_gather(const char *folder, struct suppression_list *rules, uint32_t process);
void results_tally(run_results *run);
void results_free(run_results *run);

#endif
