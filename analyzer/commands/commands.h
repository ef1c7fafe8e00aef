/* What a command is, and what the commands share. main.c has the table of them. */
#ifndef ANALYZER_COMMANDS_COMMANDS_H
#define ANALYZER_COMMANDS_COMMANDS_H

#include "analyzer/analysis/summary.h"
#include "analyzer/base/message.h"
#include "analyzer/commands/options.h"

enum { OPTION_GROUPS_MAX = 12 };

struct command {
    const char *name;
    const char *line;  /* for the list of commands */
    const char *usage; /* what follows its name */
    const char *help;  /* whole lines, the last of them an example */
    const struct option_spec *options[OPTION_GROUPS_MAX];
    unsigned formats;           /* bit f: --format takes format f; the first is the default */
    unsigned sort_keys;         /* bit k: --sort takes key k */
    unsigned refused_groupings; /* bit g: --by does not take grouping g */
    bool runs_operands;         /* the operands are a program and its arguments, so options end at the first */
    /* False after saying what is wrong with the command line. NULL asks for one input or more. */
    bool (*check)(const struct options *options);
    /* Returns the exit status. */
    int (*run)(struct options *options);
};

/* NULL follows the last. The first is the default. */
extern const struct command *const commands[];

extern const struct command summary_command, record_command, runs_command, requests_command, diff_command,
    changes_command, fusions_command, report_command, export_command, snapshot_command, top_command, monitor_command,
    sensors_command, doctor_command;

/* parse.c: false where there is nothing more to do, as it has printed help or an error, and set `status`.
 * options_clear() follows either way. */
bool options_parse(int argc, char **argv, struct options *options, int *status);
void options_clear(struct options *options);
bool check_inputs(const struct options *options);

/* help.c: the overview comes with the default command's help. */
void help_print(const struct command *command, bool overview);

/* read.c: feeds what the options select of the operands to the subscribers, in their order, and adds the warnings
 * that follow from the summary, which is one of them. The selection's relative times become absolute, so a
 * second reading takes the same runs. False after saying why. */
bool command_read(struct options *options, const struct subscriber *subscribers, size_t count,
                  const struct summary *summary, struct diagnostics *diagnostics);

/* summary.c: reads the operands and prints their summary. False after saying why. */
bool command_summary(struct options *options);
/* export_timeline.c: the same for their timeline. */
bool command_perfetto(struct options *options);

/* For the commands that end by printing a summary. */
#define SUMMARY_OPTIONS                                                                                                \
    all_option, by_option, phase_option, format_option, order_options, filter_option, selection_options, peak_options
enum {
    SUMMARY_SORT_KEYS = 1 << SORT_TOTAL | 1 << SORT_COUNT | 1 << SORT_NAME | 1 << SORT_MEAN | 1 << SORT_P99 |
                        1 << SORT_FLOPS | 1 << SORT_BYTES
};

static inline int exit_status(bool ok)
{
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}

#endif
