/* Each returns false after saying why it failed. */
#ifndef ANALYZER_COMMANDS_COMMANDS_H
#define ANALYZER_COMMANDS_COMMANDS_H

#include "analyzer/commands/options.h"

/* Also runs and the export of metrics, which differ only in what they print. */
bool command_summary(const struct options *options);
bool command_record(const struct options *options);
bool command_snapshot(const struct options *options);
bool command_top(const struct options *options);
bool command_doctor(const struct options *options);
bool command_fusions(const struct options *options);
bool command_report(const struct options *options);
bool command_perfetto(const struct options *options);

/* This one returns the exit status. */
int command_diff(const struct options *options);

/* Starts an analysis with the options' phases, selection, rows and peaks. A command then sets its watcher, and calls
 * command_read() and analysis_review(). analysis_clear() follows, also on failure. */
bool command_begin(const struct options *options, unsigned groupings, struct analysis *analysis);
/* Feeds the inputs through a join to the analysis and its watcher. NULL follows the last input. */
bool command_read(char *const *inputs, struct analysis *analysis);

#endif
