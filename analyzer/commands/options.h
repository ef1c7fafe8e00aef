/* The options that several commands share, and what they set. */
#ifndef ANALYZER_COMMANDS_OPTIONS_H
#define ANALYZER_COMMANDS_OPTIONS_H

#include "analyzer/analysis/roofline/peaks.h"
#include "analyzer/analysis/runs/runs.h"
#include "analyzer/history/read.h"
#include "analyzer/output/format.h"

struct options {
    const struct command *command;
    char **operands;            /* inputs, a command, a session or pids; NULL follows the last */
    struct selection selection; /* its phases are never 0 */
    enum grouping by;
    bool whole; /* --all or --by was given */
    struct row_choice rows;
    regex_t filter; /* for rows.filter to point to */
    enum format_kind format;
    const char *output;
    const char *log_phases;
    const char *peaks_file;
    struct peaks peaks;
    struct run_choice runs;
    /* A command sets these before it reads. */
    const char *fault;              /* what is known to have gone wrong with the trace, or NULL */
    const char *if_empty;           /* what an empty trace means, or NULL to leave that to its reader */
    struct history_readers history; /* what a monitor's folder fills; without a summary, that is no input */
    bool one_set;                   /* it has room for only one set of settings */
    bool damage_fails;              /* the summary of a damaged trace is printed, and the command fails */
};

/* The values of an option: bit i of `set` stands for names[i]. */
struct choices {
    const char *const *names;
    unsigned set;
};

/* An option that only one command takes is declared in that command's file, and sets a static variable there. */
struct option_spec {
    const char *name;
    const char *value; /* such as "FILE"; NULL for an option that takes none */
    const char *help;
    /* False after saying what is wrong with the value. */
    bool (*parse)(const struct option_spec *spec, const char *value, struct options *options);
    char letter;
    void *variable;                                           /* what it sets, or else */
    size_t member;                                            /* the offset of that in the options */
    struct choices (*choices)(const struct command *command); /* the help lists them */
};

/* These set the spec's `variable`: a bool, and a uint64_t from 1. */
bool parse_flag(const struct option_spec *spec, const char *value, struct options *options);
bool parse_count(const struct option_spec *spec, const char *value, struct options *options);
/* It sets a text, which settings_match() takes. */
bool parse_settings(const struct option_spec *spec, const char *value, struct options *options);
/* These set `output` and `runs`. Each command that takes -o or --run says in its own spec what they mean. */
bool parse_output(const struct option_spec *spec, const char *value, struct options *options);
bool parse_run(const struct option_spec *spec, const char *value, struct options *options);

/* Whether the text is a decimal number and nothing else. */
bool read_number(const char *text, uint64_t *number);
/* Such as "a, b or c". The caller frees it. */
char *choices_text(struct choices choices, const char *last_joint);

/* Groups of options. Each ends with a zeroed spec. */
extern const struct option_spec by_option[], phase_option[], format_option[], log_phases_option[];
extern const struct option_spec order_options[]; /* --sort and --top */
extern const struct option_spec all_option[], filter_option[], selection_options[], peak_options[];

#endif
