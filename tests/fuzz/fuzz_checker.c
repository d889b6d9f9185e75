/* Any bytes as a suppression file, and as the log that a checked process leaves. Each is refused with a
 * cause, or is read and reported on. */
#include "cli/check/report.h"
#include "cli/check/suppress.h"
#include "cli/check/texts.h"
#include "fuzz/fuzz.h"

#include <stdlib.h>
#include <unistd.h>

static void write_file(const char *path, const void *head, size_t head_bytes, const uint8_t *data,
                       size_t size) {
    FILE *file = fopen(path, "we");
    CHECK(file && fwrite(head, 1, head_bytes, file) == head_bytes && fwrite(data, 1, size, file) == size);
    CHECK(fclose(file) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char folder[] = "/tmp/towpath-fuzz-XXXXXX";
    CHECK(mkdtemp(folder));
    const char *path = text_of("%s/1", folder);
    suppression_list rules = {0};
    problem why = {{0}};
    write_file(path, "", 0, data, size);
    CHECK(suppressions_read(path, &rules, &why) || why.text[0]);
    for (size_t i = 0; i < rules.count; i++)
        CHECK(rules.items[i].kind <= FINDING_KINDS && *rules.items[i].patterns[0] &&
              *rules.items[i].patterns[1]);

    static const log_header header = {.version = LOG_VERSION, .driver_calls = 1};
    write_file(path, &header, sizeof header, data, size);
    run_results run = results_gather(folder, &rules, 0);
    results_tally(&run);
    FILE *nowhere = fopen("/dev/null", "we");
    CHECK(nowhere && run.logs.count == 1);
    report_findings(nowhere, &run);
    report_summary(nowhere, &run);
    report_json(nowhere, &run);
    report_trace(nowhere, &run);
    fclose(nowhere);
    logs_remove(folder);
    results_free(&run);
    free(rules.items);
    texts_release();
    return 0;
}
