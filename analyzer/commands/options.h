/* The command line. */
#ifndef ANALYZER_COMMANDS_OPTIONS_H
#define ANALYZER_COMMANDS_OPTIONS_H

#include "analyzer/analysis/runs/log.h"
#include "analyzer/output/report.h"

enum command {
    COMMAND_SUMMARY,
    COMMAND_RECORD,
    COMMAND_RUNS,
    COMMAND_DIFF,
    COMMAND_FUSIONS,
    COMMAND_REPORT,
    COMMAND_EXPORT,
    COMMAND_SNAPSHOT,
    COMMAND_TOP,
    COMMAND_DOCTOR,
    COMMAND_COUNT
};

struct options {
    enum command command;
    char **operands; /* inputs, a command, a session or pids; NULL follows the last */
    enum grouping by;
    unsigned phases;
    struct selection selection;
    struct row_choice rows;
    regex_t filter; /* for rows.filter to point to */
    const struct format *format;
    const char *output;
    const char *fault;    /* what `record` knows to have gone wrong with its trace, or NULL */
    const char *if_empty; /* what it knows an empty trace to mean, or NULL */
    const char *log_phases;
    const char *peaks_file;
    struct peaks peaks;
    double fail_above; /* percent; NaN for none */
    bool detail;
    bool layer;
    struct run_choice runs;
    uint64_t count; /* of top's frames; 0 for no end */
};

/* False where there is nothing more to do: it has printed help or an error, and set `status`.
 * options_clear() follows either way. */
bool options_parse(int argc, char **argv, struct options *options, int *status);
void options_clear(struct options *options);

#endif
