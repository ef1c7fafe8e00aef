/* The lower half of the log reader: from bytes to lines, and from a line to what it says. */
#ifndef ANALYZER_INPUT_PERFLOG_PARSE_H
#define ANALYZER_INPUT_PERFLOG_PARSE_H

#include "tracepoints/attribution/cost.h"
#include "tracepoints/attribution/label.h"

#include <glib.h>
#include <stdio.h>
#include <unicode/ucnv.h>

enum { LOG_LINE_MAX = 1 << 16, LOG_CHUNK = 1 << 14 };

struct lines {
    uint64_t number;             /* of the latest line, as `grep -n` counts */
    char text[2 * LOG_LINE_MAX]; /* UTF-8, trimmed, with single spaces; a longer line comes in pieces */

    FILE *file;
    UConverter *decoder;                           /* for the caller to close */
    char decoded[3 * LOG_CHUNK + 16], *next, *end; /* a byte becomes three at most */
    uint64_t line_feeds;
};

/* `lines` is zeroed. Returns NULL, or what the file is instead of text and what to do about it. */
const char *lines_open(struct lines *lines, FILE *file);

/* Passes over empty lines. False at the end, or on an error of the file. */
bool lines_next(struct lines *lines);

/* The length of a name such as L2_NORM; 0 where the text starts with none. */
static inline size_t word_length(const char *text)
{
    return g_ascii_isupper(*text) ? strspn(text, G_CSET_A_2_Z G_CSET_DIGITS "_") : 0;
}

/* Each scan_ function skips spaces, and moves on only if it finds a match. In `form`, a space matches any spaces or
 * none, and each '#' a number below 2^32, which goes into `values`. */
static inline bool scan_form(const char **at, const char *form, uint64_t *values)
{
    const char *text = *at + strspn(*at, " ");
    for (char *end; *form; form++) {
        if (*form == ' ' || *form == '#')
            text += strspn(text, " ");
        if (*form == '#') {
            if (!g_ascii_isdigit(*text) || (*values++ = strtoull(text, &end, 10)) > UINT32_MAX)
                return false;
            text = end;
        } else if (*form != ' ' && *text++ != *form) {
            return false;
        }
    }
    *at = text;
    return true;
}

static inline bool scan_text(const char **at, const char *wanted)
{
    const char *text = *at + strspn(*at, " ");
    bool found = g_str_has_prefix(text, wanted);
    *at = found ? text + strlen(wanted) : *at;
    return found;
}

/* A heading, a row or a total, as a logger printed it. */
struct statement {
    enum { STATEMENT_NONE, STATEMENT_HEADING, STATEMENT_ROW, STATEMENT_TOTAL, STATEMENT_IGNORED } kind;
    size_t start, name_end, end; /* places in the text */
    uint64_t count;
    uint64_t ns;       /* of all `count` executions, or of the block */
    uint64_t slack_ns; /* how far rounding may have moved it */
    double rate;       /* the logger's GFLOPS/s, or 0 */
    bool summed;       /* the row gave its sum, and not only its mean */
    bool says_ms;      /* the first builds wrote "ms" after microseconds */
};

/* The first in the text. A row whose count, mean and sum disagree is none. */
struct statement statement_find(const char *text);

/* For a text without a statement: whether it seems to be a piece of one. */
bool statement_is_broken(const char *text);

/* Like statement_find(), for the tables of a fork. A heading's `ns` is its table's total, or FIGURE_UNKNOWN. A row's
 * name goes to `name`, as log_names_get() takes it. */
struct statement fork_statement_find(const char *text, GString *name);

enum { UNWRAPPED_MAX = 8192 };

/* `head` is the lines that came before `tail`, joined by '\n'. The statement starts in the first of them, ends in
 * `tail`, and is written to `joined`. Its kind is NONE where they make none that is certain. */
struct statement unwrap_lines(const char *head, const char *tail, char joined[UNWRAPPED_MAX]);

enum { HEADER_TEXT_MAX = 256 };

/* A test of llama-bench, in tokens, as in "pp16+tg4 @ d64". */
struct bench_test {
    uint64_t prompt, generated, depth;
};

enum { STATED_SETTINGS = 11 };

/* Zeroed, it has none. */
struct stated_settings {
    char values[STATED_SETTINGS][16];
    bool changed; /* one of them was stated twice, differently */
};

/* What was printed between two blocks. */
struct cues {
    bool starts;             /* a program, or another test of llama-bench */
    bool warms_up;           /* the program says that it is about to */
    bool warmed_up;          /* llama-batched-bench has done so, and times all that follows */
    bool tests_ops;          /* the program is test-backend-ops */
    struct bench_test ended; /* all 0 where there was no result line */
    /* These two may be NULL, and belong to the header. */
    const char *ended_settings; /* of that test */
    const char *settings;       /* that the program has stated so far */
};

/* Zeroed, it knows nothing. Each text lists the different values that were seen. */
struct log_header {
    char device[HEADER_TEXT_MAX], driver[HEADER_TEXT_MAX], features[HEADER_TEXT_MAX];
    char model[HEADER_TEXT_MAX], build[HEADER_TEXT_MAX];
    bool devices_are_used; /* `device` has those that were used, and not all that were found */
    bool several_devices;
    bool several_models;
    bool is_bench;
    bool has_depth_column;             /* older builds' CSV has none, so its last three numbers mean something else */
    char columns[4 * HEADER_TEXT_MAX]; /* llama-bench's header line */
    struct stated_settings of_test;
    struct stated_settings of_program;
    bool settings_unplaced; /* the results of tests with different settings came together */
    struct string_pool settings_texts;
    struct cues cues; /* since the latest block began */
};

void log_header_read(struct log_header *header, const char *line);

/* stated_settings.c */
void stated_settings_read(struct log_header *header, const char *line);
/* Returns the cues since the latest block began, and starts them anew. */
struct cues log_header_take_cues(struct log_header *header);

/* What some builds or modes of the logger leave out or get wrong. */
enum log_quirk { QUIRK_NO_BATCH = 1, QUIRK_NO_EXPERTS = 2, QUIRK_CONCURRENT = 4, QUIRK_SAYS_MS = 8 };

/* A matmul of weights, one with a batch (as in attention without flash attention), or flash attention. */
enum op_role { OP_OTHER, OP_WEIGHTS, OP_BATCHED, OP_ATTENTION, OP_ROLES };

/* What an op tells about its graph; 0 for nothing. */
struct op_evidence {
    enum op_role role;
    uint32_t tokens, sequences;
    uint32_t height; /* of a matrix of weights */
};

/* One op or fusion. In the logger's concurrent mode a row joins several. */
struct log_op {
    char name[64];
    char members[LABEL_TEXT_MAX];
    char type[16];
    char shape[LABEL_TEXT_MAX];
    struct cost cost;
    uint64_t rated_flops; /* about what the logger's own rate rests on */
    bool understood;      /* its words, type and shape are all known */
    unsigned quirks;
    struct op_evidence evidence;
};

/* Reads the op at `*name`, and moves on to the next. False at the end. */
bool log_op_next(const char **name, struct log_op *op);

#endif
