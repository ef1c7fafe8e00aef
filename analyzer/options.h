/* The command line. */
#ifndef ANALYZER_OPTIONS_H
#define ANALYZER_OPTIONS_H

#include "analyzer/report/report.h"
#include "analyzer/runs/log.h"

enum command {
    COMMAND_SUMMARY,
    COMMAND_RECORD,
    COMMAND_RUNS,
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
    const struct format *format;
    const char *output;
    bool detail;
    struct run_choice runs;
    uint64_t count; /* of top's frames; 0 for no end */
};

/* False where there is nothing more to do: it has printed help or a usage error, and set `status`. */
bool options_parse(int argc, char **argv, struct options *options, int *status);

#endif
