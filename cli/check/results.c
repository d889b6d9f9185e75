#include "cli/check/results.h"

#include "check/support/map.h"
#include "cli/check/stacks.h"
#include "cli/check/suppress.h"

#include <stdlib.h>
#include <string.h>

static void free_result(result *found) {
    free(found->first.stack.items);
    free(found->second.stack.items);
    free(found->allocation.stack.items);
    free(found->first_stream.stack.items);
    free(found->second_stream.stack.items);
}

static uint64_t hash_in(uint64_t hash, const char *text, uint64_t number) {
    uint64_t parts[] = {hash, text ? hash_bytes(text, strlen(text)) : 0, number};
    return hash_bytes(parts, sizeof parts);
}

/* Sides that the report would show alike are one. So are the many kernels of one line of Python. */
static uint64_t hash_side(const action *side) {
    if (side->logged.kind == OPERATION_HOST_CHANGE)
        return 0;
    const source_frame *shown[MOST_SHOWN_FRAMES];
    size_t count = stack_shown(side, shown);
    uint64_t hash =
        count && shown[0]->is_python && shown[0]->is_users ? 0 : hash_in(0, side->name, side->logged.kind);
    for (size_t i = 0; i < count; i++)
        hash = shown[i]->file ? hash_in(hash, shown[i]->file, shown[i]->line)
                              : hash_in(hash, shown[i]->binary, shown[i]->offset);
    return hash;
}

static void add_finding(run_results *run, number_map *places, suppression_list *rules, const process_log *log,
                        size_t index) {
    const log_finding *logged = &log->findings.items[index];
    result found = {.process = log,
                    .logged = *logged,
                    .first = stack_resolve(log, &logged->first),
                    .second = stack_resolve(log, &logged->second),
                    .allocation = stack_resolve(log, &logged->allocation),
                    .first_stream = stack_of_stream(log, &logged->first.stream),
                    .second_stream = stack_of_stream(log, &logged->second.stream),
                    .count = log->header.counts[index]};
    found.is_suppressed = suppressions_match(rules, &found);
    /* A sum, since in a loop each side comes first in turn. */
    uint64_t key = hash_in(hash_side(&found.first) + hash_side(&found.second), NULL,
                           2 * ((uint64_t)EXCUSES * logged->kind + logged->excuse) + found.is_suppressed);
    size_t place = (uintptr_t)map_get(places, key);
    if (place && place <= run->findings.count) {
        run->findings.items[place - 1].count += found.count;
        free_result(&found);
    } else {
        LIST_PUSH(run->findings, found);
        map_put(places, key, (void *)(uintptr_t)run->findings.count);
    }
}

run_results results_gather(const char *folder, suppression_list *rules, uint32_t process) {
    run_results run = {.logs = logs_read(folder)};
    number_map places = {0}; /* in the list, from 1 */
    for (uint32_t excuse = 0; excuse < EXCUSES; excuse++)
        for (size_t i = 0; i < run.logs.count; i++)
            for (size_t k = 0; k < run.logs.items[i]->findings.count; k++)
                if (run.logs.items[i]->findings.items[k].excuse == excuse &&
                    !run.logs.items[i]->header.is_withdrawn[k] &&
                    (!process || run.logs.items[i]->header.process == process))
                    add_finding(&run, &places, rules, run.logs.items[i], k);
    map_clear(&places, NULL);
    symbols_release();
    return run;
}

void results_tally(run_results *run) {
    for (size_t i = 0; i < run->findings.count; i++) {
        const result *found = &run->findings.items[i];
        if (found->is_suppressed)
            run->suppressed++;
        else if (excuse_is_suspicion(found->logged.excuse))
            run->suspicions++;
        else
            ++*(found->logged.excuse ? &run->warnings : &run->errors);
    }
    bool had_trouble = run->has_orphans;
    for (size_t i = 0; i < run->logs.count; i++) {
        const log_header *header = &run->logs.items[i]->header;
        had_trouble |= header->trouble[0] != 0;
        run->processes += header->driver_calls || header->operations;
        run->driver_calls += header->driver_calls;
        run->operations += header->operations;
        run->guards += header->guards;
        run->streams += header->streams;
        run->findings_left_out += header->findings_left_out;
        run->steps_left_out += header->steps_left_out;
        for (int gap = 0; gap < CHECK_GAPS; gap++)
            run->gaps[gap] += header->gaps[gap];
    }
    run->verdict = run->errors      ? VERDICT_ERRORS
                   : had_trouble    ? VERDICT_INCOMPLETE
                   : run->processes ? VERDICT_CLEAN
                                    : VERDICT_NO_CUDA;
}

void results_free(run_results *run) {
    for (size_t i = 0; i < run->findings.count; i++)
        free_result(&run->findings.items[i]);
    free(run->findings.items);
    logs_free(&run->logs);
}
