#include "cli/check/report.h"
#include "cli/check/source.h"
#include "cli/check/stacks.h"
#include "cli/check/texts.h"
#include "cli/check/wording.h"
#include "cli/support/json.h"

#include <inttypes.h>

enum {
    FORMAT_VERSION = 1
};

/* As text, since many readers of JSON round large numbers. */
static void write_address(json_writer *json, const char *key, uint64_t address) {
    json_string(json, key, text_of("0x%" PRIx64, address));
}

static void write_frame(json_writer *json, const char *key, const source_frame *frame) {
    json_begin_object(json, key);
    json_string(json, "language", frame->is_python ? "python" : "native");
    json_string(json, "function", frame->function);
    json_string(json, "file", frame->file);
    if (frame->file)
        json_unsigned(json, "line", frame->line);
    else
        json_null(json, "line");
    if (!frame->is_python) {
        json_string(json, "binary", frame->binary);
        write_address(json, "offset", frame->offset);
    }
    json_end_object(json);
}

static void write_site(json_writer *json, const char *key, const source_frame *frame) {
    if (frame)
        write_frame(json, key, frame);
    else
        json_null(json, key);
}

static void write_stream(json_writer *json, const action *side, const action *creation) {
    const log_stream *stream = &side->logged.stream;
    if (!stream->number) {
        json_null(json, "stream");
        return;
    }
    json_begin_object(json, "stream");
    json_unsigned(json, "number", stream->number);
    json_string(json, "kind", stream_key(stream));
    write_address(json, "handle", stream->handle);
    json_integer(json, "device", stream->device);
    json_string(json, "name", source_stream_name(side, creation));
    write_site(json, "made_at", stack_site(creation));
    json_end_object(json);
}

static void write_side(json_writer *json, const char *key, const action *side, const action *creation) {
    json_begin_object(json, key);
    json_string(json, "operation", operation_key(side->logged.kind));
    json_string(json, "name", side->name);
    json_string(json, "access", access_key(&side->logged));
    json_bool(json, "in_graph", side->logged.flags & CHECK_IN_GRAPH);
    json_bool(json, "predicted", side->logged.flags & CHECK_PREDICTED);
    json_bool(json, "python_from_other_thread", side->logged.flags & OPERATION_BORROWED_STACK);
    write_stream(json, side, creation);
    write_site(json, "site", stack_site(side));
    write_site(json, "library_site", stack_issuer(side));
    json_begin_array(json, "stack");
    for (size_t i = 0; i < side->stack.count; i++)
        write_frame(json, NULL, &side->stack.items[i]);
    json_end_array(json);
    json_end_object(json);
}

static void write_memory(json_writer *json, const result *found) {
    const log_finding *logged = &found->logged;
    if (logged->bytes) {
        json_begin_object(json, "bytes");
        json_unsigned(json, "count", logged->bytes);
        write_address(json, "start", logged->address);
        write_address(json, "end", logged->end);
        json_end_object(json);
    } else {
        json_null(json, "bytes");
    }
    if (!logged->block_bytes) {
        json_null(json, "block");
        return;
    }
    json_begin_object(json, "block");
    json_string(json, "kind", memory_key(logged->block_kind));
    json_integer(json, "device", logged->block_device);
    write_address(json, "start", logged->block_address);
    json_unsigned(json, "size", logged->block_bytes);
    write_side(json, "allocation", &found->allocation, &(action){0});
    json_end_object(json);
}

static void write_finding(json_writer *json, const result *found) {
    json_begin_object(json, NULL);
    json_string(json, "kind", finding_key(found->logged.kind));
    json_string(json, "severity", found->logged.excuse ? "warning" : "error");
    json_bool(json, "suspected", excuse_is_suspicion(found->logged.excuse));
    json_string(json, "message", word_finding(found));
    json_unsigned(json, "count", found->count);
    json_unsigned(json, "process", found->process->header.process);
    write_side(json, "first", &found->first, &found->first_stream);
    write_side(json, "second", &found->second, &found->second_stream);
    write_memory(json, found);
    json_string(json, "note", word_note(found));
    json_string(json, "cure", word_cure(found));
    json_end_object(json);
}

static void write_findings(json_writer *json, const char *key, const run_results *run, bool suppressed) {
    json_begin_array(json, key);
    for (size_t i = 0; i < run->findings.count; i++)
        if (run->findings.items[i].is_suppressed == suppressed)
            write_finding(json, &run->findings.items[i]);
    json_end_array(json);
}

static void write_process(json_writer *json, const log_header *header) {
    json_begin_object(json, NULL);
    json_unsigned(json, "process", header->process);
    json_string(json, "program", header->program);
    json_string(json, "driver", header->feed);
    json_unsigned(json, "driver_calls", header->driver_calls);
    json_unsigned(json, "operations", header->operations);
    json_unsigned(json, "repeats", header->repeats);
    json_unsigned(json, "streams", header->streams);
    json_string(json, "trouble", header->trouble[0] ? header->trouble : NULL);
    json_end_object(json);
}

void report_json(FILE *out, const run_results *run) {
    static const char *const verdicts[] = {[VERDICT_CLEAN] = "clean",
                                           [VERDICT_ERRORS] = "errors",
                                           [VERDICT_INCOMPLETE] = "incomplete",
                                           [VERDICT_NO_CUDA] = "no-cuda"};
    json_writer json = {.file = out, .flat_from = 6};
    json_begin_object(&json, NULL);
    json_string(&json, "format", "towpath-check");
    json_integer(&json, "version", FORMAT_VERSION);
    json_string(&json, "verdict", verdicts[run->verdict]);
    json_integer(&json, "program_status", run->program_status);
    json_bool(&json, "children_left_running", run->has_orphans);
    json_unsigned(&json, "errors", run->errors);
    json_unsigned(&json, "warnings", run->warnings + run->suspicions);
    json_unsigned(&json, "suspected", run->suspicions);
    write_findings(&json, "findings", run, false);
    write_findings(&json, "suppressed", run, true);
    json_unsigned(&json, "findings_left_out", run->findings_left_out);
    json_begin_object(&json, "unchecked");
    for (int gap = 0; gap < CHECK_GAPS; gap++)
        if (run->gaps[gap])
            json_unsigned(&json, gap_key((check_gap)gap), run->gaps[gap]);
    json_end_object(&json);
    json_begin_array(&json, "processes");
    for (size_t i = 0; i < run->logs.count; i++)
        write_process(&json, &run->logs.items[i]->header);
    json_end_array(&json);
    json_end_object(&json);
}
