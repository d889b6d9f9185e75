#include "cli/check/names.h"
#include "cli/check/report.h"
#include "cli/check/source.h"
#include "cli/check/stacks.h"
#include "cli/check/texts.h"
#include "cli/check/wording.h"

#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_IN_FULL = 10, /* one missing wait can make hundreds of pairs, and the first tell the story */
    MOST_IN_BRIEF = 40,
    PAGE_WIDTH = 100,
    MARGIN = 12,
    LANE_WIDTH = 44,
    LONGEST_NAME = 400,
};

/* Fills lines from the margin. A line of `text` that begins with a space is code, and is kept whole. */
static void print_field(FILE *out, const char *label, const char *text) {
    for (; *text; label = "") {
        int length = (int)strcspn(text, "\n");
        bool is_code = *text == ' ';
        for (int end = PAGE_WIDTH - MARGIN; !is_code && length > PAGE_WIDTH - MARGIN && end > 0; end--)
            length = text[end] == ' ' ? end : length;
        fprintf(out, "  %-*s%s%.*s\n", MARGIN - 2, label, is_code ? "   " : "", length, text);
        text += length + (text[length] != 0);
    }
}

static const char *shown_path(const char *path) {
    const char *package = strstr(path, "-packages/");
    return text_printable(package ? strchr(package, '/') + 1 : text_relative_path(path), PATH_MAX);
}

static const char *word_place(const source_frame *frame) {
    if (frame->file)
        return text_of("%s:%u", shown_path(frame->file), frame->line);
    return text_of("%s+0x%" PRIx64, frame->binary ? shown_path(text_base_name(frame->binary)) : "",
                   frame->offset);
}

static void print_frame(FILE *out, const char *word, const source_frame *frame) {
    const char *function = frame->is_python ? frame->function : name_shorten(frame->function);
    fprintf(out, "%*s%s %s%s%s\n", MARGIN, "", word, word_place(frame), function ? " in " : "",
            function ? text_printable(function, PAGE_WIDTH) : "");
}

static void print_source(FILE *out, const source_frame *frame) {
    const char *line = source_line(frame);
    if (line)
        print_field(out, "", text_of(" %s", text_printable(line, PAGE_WIDTH)));
}

static void print_stack(FILE *out, const action *side, size_t most) {
    const source_frame *shown[MOST_SHOWN_FRAMES];
    const source_frame *issuer = stack_issuer(side);
    size_t count = stack_shown(side, shown);
    if (issuer) {
        print_frame(out, "at", issuer);
        print_source(out, issuer);
    }
    for (size_t i = 0; i < count && i < most; i++) {
        print_frame(out, i || issuer ? "from" : "at", shown[i]);
        if (i < 2)
            print_source(out, shown[i]);
    }
}

static void print_side(FILE *out, const char *label, const action *side, const action *creation) {
    const log_operation *op = &side->logged;
    const char *deed = word_deed(side);
    if (op->kind == OPERATION_HOST_CHANGE)
        deed = "the host writes, after A and before this point, where the change was noticed (--host-access "
               "finds "
               "the write itself)";
    else if (side->name && op->kind != CHECK_KERNEL && op->kind != OPERATION_DRIVER_CALL)
        deed = text_of("%s (%s)", deed, text_printable(side->name, LONGEST_NAME));
    print_field(out, label, deed);
    if (side->name && op->kind == CHECK_KERNEL && !text_holds(deed, side->name))
        print_field(out, "", text_printable(side->name, LONGEST_NAME));
    if (op->stream.number)
        print_field(out, "",
                    text_of("on %s%s", word_stream_fully(&op->stream),
                            op->flags & CHECK_IN_GRAPH ? ", in the graph launched" : ""));
    if (stack_site(creation))
        print_field(out, "", text_of("which was made at %s", word_place(stack_site(creation))));
    if (op->flags & OPERATION_BORROWED_STACK)
        print_field(out, "", "from a thread that runs no Python, after the call");
    print_stack(out, side, MOST_SHOWN_FRAMES);
}

static const char *word_link(finding_kind kind) {
    switch (kind) {
    case FINDING_AFTER_FREE:
        return "the memory is gone";
    case FINDING_FAILED_RECORD:
        return "the event orders nothing";
    case FINDING_CALL_IN_CALLBACK:
        return "inside the callback";
    case FINDING_NO_POOL_GRANT:
        return "missing grant";
    default:
        return "missing wait";
    }
}

/* Time runs down the page, with A on the left. */
static void print_picture(FILE *out, const result *found) {
    static const char dashes[LANE_WIDTH] = " - - - - - - - - - - - - - - - - - - - - -";
    const log_stream *left = &found->first.logged.stream, *right = &found->second.logged.stream;
    const char *link = word_link(found->logged.kind);
    const char *first = word_deed(&found->first), *second = word_deed(&found->second);
    if (found->first.logged.tick == found->second.logged.tick)
        return;
    if (left->number == right->number) {
        fprintf(out, "    %s\n      |\n     [A] %s\n      :  %s\n     [B] %s\n\n", word_stream(left), first,
                link, second);
        return;
    }
    int before = (LANE_WIDTH - 4 - (int)strlen(link)) / 4 * 2,
        after = LANE_WIDTH - 4 - (int)strlen(link) - before;
    fprintf(out, "    %-*s%s\n", LANE_WIDTH, word_stream(left), word_stream(right));
    fprintf(out, "      %-*s|\n", LANE_WIDTH, "|");
    if (strlen(first) > LANE_WIDTH - 4)
        fprintf(out, "     [A] %s\n", first);
    else
        fprintf(out, "     [A] %-*s|\n", LANE_WIDTH - 3, first);
    fprintf(out, "      +%.*s %s %.*s>|\n", before, dashes, link, after, dashes + 1);
    fprintf(out, "      %-*s[B] %s\n\n", LANE_WIDTH - 1, "|", second);
}

static void print_memory(FILE *out, const result *found) {
    const log_finding *logged = &found->logged;
    if (!logged->bytes)
        return;
    bool has_gaps = logged->bytes < logged->end - logged->address;
    const char *bytes =
        text_of("%s %s 0x%" PRIx64 " %s 0x%" PRIx64, word_bytes(logged->bytes), has_gaps ? "between" : "from",
                logged->address, has_gaps ? "and" : "to", logged->end);
    if (!logged->block_bytes) {
        print_field(out, "Bytes", text_of("%s, in pageable host memory", bytes));
        return;
    }
    bool is_host = logged->block_kind == CHECK_MEMORY_PINNED || logged->block_kind == CHECK_MEMORY_REGISTERED;
    print_field(out, "Bytes",
                text_of("%s, at offset %s in the block", bytes,
                        text_number(logged->address - logged->block_address)));
    print_field(out, "Block",
                text_of("%s of %s%s, allocated", word_bytes(logged->block_bytes),
                        word_memory(logged->block_kind),
                        is_host ? "" : text_of(" on device %" PRId32, logged->block_device)));
    print_stack(out, &found->allocation, 2);
}

static void print_heading(FILE *out, const run_results *run, const result *found, uint64_t number) {
    uint32_t excuse = found->logged.excuse;
    uint64_t total = excuse_is_suspicion(excuse) ? run->suspicions : excuse ? run->warnings : run->errors;
    const log_header *header = &found->process->header;
    fprintf(out, "%s %" PRIu64 " of %" PRIu64 " [%s]: %s%s%s\n", word_severity(found), number, total,
            finding_key(found->logged.kind), word_finding(found),
            found->count > 1 ? text_of(" (%s)", text_count(found->count, "time")) : "",
            run->processes > 1 ? text_of(" (process %" PRIu32 ", %s)", header->process,
                                         text_printable(header->program, PAGE_WIDTH))
                               : "");
}

static const char *word_site(const action *side) {
    return stack_site(side) ? word_place(stack_site(side)) : "unknown";
}

static bool lacks_lines(const action *side) {
    const source_frame *shown[MOST_SHOWN_FRAMES];
    return stack_shown(side, shown) && shown[0]->is_users && !shown[0]->file;
}

void report_findings(FILE *out, const run_results *run) {
    uint64_t numbers[3] = {0}, printed = 0;
    bool wants_lines = false;
    for (size_t i = 0; i < run->findings.count && printed < MOST_IN_BRIEF; i++) {
        const result *found = &run->findings.items[i];
        if (found->is_suppressed)
            continue;
        fputc('\n', out);
        uint32_t excuse = found->logged.excuse;
        print_heading(out, run, found, ++numbers[excuse_is_suspicion(excuse) ? 2 : excuse != EXCUSE_NONE]);
        if (++printed > MOST_IN_FULL) {
            fprintf(out, "  A at %s, B at %s\n", word_site(&found->first), word_site(&found->second));
            continue;
        }
        fputc('\n', out);
        print_picture(out, found);
        print_side(out, "A", &found->first, &found->first_stream);
        if (found->first.logged.tick != found->second.logged.tick)
            print_side(out, "B", &found->second, &found->second_stream);
        print_memory(out, found);
        if (word_note(found))
            print_field(out, "Note", word_note(found));
        print_field(out, "Cure", word_cure(found));
        wants_lines |= lacks_lines(&found->first) || lacks_lines(&found->second);
    }
    if (printed)
        fputc('\n', out);
    if (run->errors + run->warnings + run->suspicions > MOST_IN_FULL)
        fprintf(out, "towpath check: only the first %d are shown in full; --json FILE has them all\n",
                MOST_IN_FULL);
    if (wants_lines)
        fputs("towpath check: for source lines, build the program with -g, and install libdw or binutils\n",
              out);
}

static void print_gaps(FILE *out, const run_results *run) {
    const char *heading = "towpath check: left unchecked:\n";
    for (int gap = 0; gap < CHECK_GAPS; gap++) {
        if (!run->gaps[gap])
            continue;
        fprintf(out, "%s  %9s  %s\n", heading, text_number(run->gaps[gap]), word_gap((check_gap)gap));
        heading = "";
    }
    if (run->findings_left_out)
        fprintf(out,
                "towpath check: %s came after a process had reached its limit of %d, and went unrecorded\n",
                text_count(run->findings_left_out, "finding"), LOG_MAX_FINDINGS);
    if (run->steps_left_out)
        fprintf(out, "towpath check: the trace is full, and lacks the last %s\n",
                text_count(run->steps_left_out, "step"));
    for (size_t i = 0; i < run->logs.count; i++) {
        const log_header *header = &run->logs.items[i]->header;
        if (header->trouble[0])
            fprintf(out, "towpath check: could not check process %" PRIu32 " (%s): %s\n", header->process,
                    text_printable(header->program, PAGE_WIDTH),
                    text_printable(header->trouble, sizeof header->trouble));
    }
}

void report_summary(FILE *out, const run_results *run) {
    print_gaps(out, run);
    if (run->program_status && run->guards)
        fputs(
            "towpath check: some host memory was protected; if the program fails only under the checker, try "
            "--no-host-access\n",
            out);
    if (run->has_orphans)
        fputs("towpath check: the program ended without waiting for a child, which is still running and is "
              "not checked\n",
              out);
    if (run->verdict == VERDICT_NO_CUDA) {
        fprintf(out, "towpath check: NOTHING WAS CHECKED: %s\n",
                run->obstacle
                    ? text_of("there is no GPU to attach to (%s).\n  Without one, see towpath sim --check.",
                              run->obstacle)
                    : "no CUDA call was seen. The program made none, or it cleared its environment.");
        return;
    }
    if (run->verdict == VERDICT_INCOMPLETE && !run->warnings && !run->suspicions) {
        fputs("towpath check: THE CHECK IS INCOMPLETE, so this run cannot be called clean\n", out);
        return;
    }
    fprintf(out, "towpath check: %s%s%s%s in %s on %s%s%s\n",
            run->errors                     ? text_count(run->errors, "error")
            : run->verdict == VERDICT_CLEAN ? "no errors"
                                            : "THE CHECK IS INCOMPLETE",
            run->warnings ? text_of(", %s", text_count(run->warnings, "warning")) : "",
            run->suspicions ? text_of(", %s suspected", text_number(run->suspicions)) : "",
            run->suppressed ? text_of(" (%s suppressed)", text_number(run->suppressed)) : "",
            text_count(run->operations, "operation"), text_count(run->streams, "stream"),
            run->processes > 1 ? text_of(" in %s", text_count(run->processes, "process")) : "",
            run->program_status ? text_of("; the program failed with status %d", run->program_status) : "");
}
