#include "cli/check/report.h"
#include "cli/check/stacks.h"
#include "cli/check/texts.h"
#include "cli/check/wording.h"
#include "cli/support/json.h"

#include <towpath.h>

#include <string.h>

/* A file under the current folder is named from there, as a repository's reviewers need it. */
static const char *uri_of(const char *path) {
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-._~/";
    path = text_relative_path(path);
    const char *uri = *path == '/' ? "file://" : "";
    while (*path) {
        int length = (int)strspn(path, plain);
        uri = length ? text_of("%s%.*s", uri, length, path) : text_of("%s%%%02X", uri, (unsigned char)*path);
        path += length ? length : 1;
    }
    return uri;
}

/* In SARIF, square brackets make links and braces are placeholders. */
static void write_message(json_writer *json, const char *key, const char *text) {
    char *escaped = text_of("%*s", 2 * (int)strlen(text), ""), *to = escaped;
    for (; *text; *to++ = *text++)
        if (strchr("[]{}", *text))
            *to++ = (char)(strchr("[]", *text) ? '\\' : *text);
    *to = '\0';
    json_begin_object(json, key);
    json_string(json, "text", escaped);
    json_end_object(json);
}

static void write_location(json_writer *json, const source_frame *frame, const char *remark) {
    if (!frame || !frame->file || !frame->line)
        return;
    json_begin_object(json, NULL);
    json_begin_object(json, "physicalLocation");
    json_begin_object(json, "artifactLocation");
    json_string(json, "uri", uri_of(frame->file));
    json_end_object(json);
    json_begin_object(json, "region");
    json_unsigned(json, "startLine", frame->line);
    json_end_object(json);
    json_end_object(json);
    write_message(json, "message", remark);
    json_end_object(json);
}

static void write_result(json_writer *json, const result *found) {
    const char *first = text_of("A: %s", word_deed(&found->first)),
               *second = text_of("B: %s", word_deed(&found->second));
    const source_frame *first_site = stack_site(&found->first), *second_site = stack_site(&found->second);
    bool has_second = second_site && second_site->file && second_site->line;
    json_begin_object(json, NULL);
    json_string(json, "ruleId", finding_key(found->logged.kind));
    json_string(json, "level", found->logged.excuse ? "warning" : "error");
    write_message(json, "message",
                  text_of("%s.%s\nCure: %s", word_finding(found),
                          word_note(found) ? text_of("\nNote: %s.", word_note(found)) : "",
                          word_cure(found)));
    json_unsigned(json, "occurrenceCount", found->count ? found->count : 1);
    json_begin_array(json, "locations");
    write_location(json, has_second ? second_site : first_site, has_second ? second : first);
    json_end_array(json);
    json_begin_array(json, "relatedLocations");
    write_location(json, first_site, first);
    write_location(json, stack_issuer(&found->first), first);
    write_location(json, stack_issuer(&found->second), second);
    json_end_array(json);
    json_end_object(json);
}

static void write_tool(json_writer *json) {
    json_begin_object(json, "tool");
    json_begin_object(json, "driver");
    json_string(json, "name", "towpath check");
    json_string(json, "version", tow_version());
    json_begin_array(json, "rules");
    for (int kind = 0; kind < FINDING_KINDS; kind++) {
        json_begin_object(json, NULL);
        json_string(json, "id", finding_key((finding_kind)kind));
        json_end_object(json);
    }
    json_end_array(json);
    json_end_object(json);
    json_end_object(json);
}

void report_sarif(FILE *out, const run_results *run) {
    json_writer json = {.file = out, .flat_from = 7};
    json_begin_object(&json, NULL);
    json_string(&json, "version", "2.1.0");
    json_begin_array(&json, "runs");
    json_begin_object(&json, NULL);
    write_tool(&json);
    json_begin_array(&json, "invocations");
    json_begin_object(&json, NULL);
    json_bool(&json, "executionSuccessful", run->verdict == VERDICT_CLEAN || run->verdict == VERDICT_ERRORS);
    json_end_object(&json);
    json_end_array(&json);
    json_begin_array(&json, "results");
    for (size_t i = 0; i < run->findings.count; i++)
        if (!run->findings.items[i].is_suppressed)
            write_result(&json, &run->findings.items[i]);
    json_end_array(&json);
    json_end_object(&json);
    json_end_array(&json);
    json_end_object(&json);
}
