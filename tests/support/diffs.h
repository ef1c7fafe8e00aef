/* Reading the JSON of `infer-analyze diff`, and writing logs for it to compare. */
#ifndef TESTS_SUPPORT_DIFFS_H
#define TESTS_SUPPORT_DIFFS_H

#include "tests/support/trace_rig.h"

#define CASES "\"$CHECKOUT\"/tests/data/perflog/"

double number_of(const json_t *object, const char *key);
json_t *row_at(const json_t *phase, size_t index);
json_t *row_of(const json_t *phase, const char *key, const char *value);
size_t count_rows(const json_t *phase, const char *verdict);
size_t count_flagged(const json_t *phase);
void assert_warns(const json_t *diff, const char *part);

/* A phase of the diff, whose rows are checked to add up to what each input's own summary says. */
json_t *checked_diff(const char *before, const char *after, const char *phase_name, const char *options);

/* The exit status of `diff --fail-above ARGUMENTS`. */
int gate(const char *arguments);
void assert_verdict(const char *inputs, const char *verdict, double share, int status);

/* Ten equal blocks. */
void write_log(const char *name, const char *rows, int total_us);
/* To off.log. */
void write_unfused_log(void);

#endif
