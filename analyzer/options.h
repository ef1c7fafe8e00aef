/* The command line. */
#ifndef ANALYZER_OPTIONS_H
#define ANALYZER_OPTIONS_H

#include "analyzer/report/report.h"

enum command { COMMAND_SUMMARY, COMMAND_RECORD, COMMAND_COUNT };

struct options {
    enum command command;
    char **operands; /* the inputs, or the command to record; NULL follows the last */
    enum grouping by;
    unsigned phases;
    const struct format *format;
    const char *output;
    bool detail;
};

/* False where there is nothing more to do: it has printed help or a usage error, and set `status`. */
bool options_parse(int argc, char **argv, struct options *options, int *status);

#endif
