/* The forms of the report. */
#ifndef CLI_CHECK_REPORT_H
#define CLI_CHECK_REPORT_H

#include "cli/check/results.h"

#include <stdio.h>

void report_findings(FILE *out, const run_results *run);
void report_summary(FILE *out, const run_results *run);

void report_json(FILE *out, const run_results *run);

/* In SARIF 2.1.0, which code review tools show beside the lines. */
void report_sarif(FILE *out, const run_results *run);

/* In the JSON trace event format, which Perfetto opens. */
void report_trace(FILE *out, const run_results *run);

#endif
