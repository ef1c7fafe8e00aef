/* The upper half of the log reader: from rows to blocks, and what each block was. */
#ifndef ANALYZER_INPUT_PERFLOG_BLOCKS_H
#define ANALYZER_INPUT_PERFLOG_BLOCKS_H

#include "analyzer/input/perflog/parse.h"
#include "analyzer/input/reader.h"
#include "tracepoints/profile/profile.h"

enum { LOG_NAMES_MAX = 500000, LOG_NAMES_MAX_BYTES = 64 << 20 };

/* What a row's name says. Its texts belong to the set of names. */
struct log_name {
    const char *text;
    struct step_label label;
    struct cost cost;
    bool understood;
    unsigned quirks;             /* enum log_quirk */
    struct op_evidence evidence; /* in a row of several ops, that of the one that tells the most */
    uint64_t last_block;         /* the latest that had it; 0 for none */
    size_t op_count;             /* more than 1 in the logger's concurrent mode */
    struct {
        const char *name, *members;
    } ops[];
};

struct log_names {
    GHashTable *by_text;
    GStringChunk *texts;
    size_t bytes;
};

struct log_names log_names_new(void);
void log_names_clear(struct log_names *names);

/* `text` is as the Vulkan logger prints it; or else an op, a shape and a backend, with tabs between them. */
struct log_name *log_names_get(struct log_names *names, const char *text);

struct log_row {
    const struct log_name *name;
    uint64_t count, ns;
    uint64_t slack_ns; /* how far rounding may have moved `ns` */
};

struct workload {
    enum phase phase;      /* never warm-up, which takes the blocks around it to tell */
    uint64_t graphs;       /* more than one with GGML_VK_PERF_LOGGER_FREQUENCY */
    uint32_t tokens;       /* of each graph; 0 where that is unknown, or they differ */
    uint64_t total_tokens; /* 0 for unknown */
    bool uncounted;        /* it may be several graphs; the figures above take it for one */
    bool has_output;       /* it computes logits, which only a prompt's last graph does */
    bool flash;
    uint64_t attentions, matmuls, ns; /* of all its graphs; the matmuls are those of weights */
    uintptr_t kv_key;                 /* blocks of one shape at different KV lengths differ in this */
};

struct block {
    uint64_t number;    /* from 1; 0 for no block */
    uint64_t line;      /* its first */
    GArray *rows;       /* of struct log_row */
    uint64_t unread_ns; /* what its total has beyond its rows */
    bool cut;           /* it lacks its start or its end, or exceeds its total */
    bool of_fork;       /* it is one of the tables in fork_tables.c */
    struct cues cues;   /* what was printed before it */
    struct workload load;
    bool warm_up;
};

/* Declares `row`. */
#define FOR_EACH_ROW(block)                                                                                            \
    for (const struct log_row *row = (void *)(block)->rows->data, *end = row + (block)->rows->len; row < end; row++)

struct block_reader {
    /* The caller sets these, and zeroes the rest. */
    struct diagnostics *diagnostics;
    const char *path;
    struct log_names names;
    void *user;
    bool (*take)(void *user, const struct block *block); /* it takes the rows over; false after saying why */

    struct log_header header;
    uint64_t blocks;
    uint64_t damaged_lines, unknown_names;
    unsigned quirks;
    bool has_totals;
    bool failed; /* it has said why */

    struct block open;
    struct statement fork_heading;
    bool has_heading;
    bool has_new_rows; /* ones that the block before it lacks */
    size_t previous_rows;
    uint64_t line, last_row_line;
    char prefix[256];         /* what stood before the heading, such as a journal's date */
    char held[UNWRAPPED_MAX]; /* lines that the next may complete */
    uint64_t held_line;
    bool held_is_row; /* they were taken for a row without a sum */
};

/* Reads to the end of the lines. False after saying why not. */
bool blocks_read(struct block_reader *reader, struct lines *lines);

struct workload workload_of(const struct block *block);

/* How often the block names that op or fusion. An op's count leaves out the fusions that it is in. */
uint64_t block_executions(const struct block *block, const char *name);

enum { WARMED_SIZES = 8192 };

/* Zeroed, it is at the start of a log. */
struct warmup {
    bool started;                /* the log has the start of the program, or of the test */
    bool done;                   /* the program has said so */
    bool seen[WARMED_SIZES + 1]; /* by token count; the last is for all larger ones */
    uint64_t saved_depth;        /* of the test before: llama-bench restores it, and need not fill it again */
};

/* Follows llama-bench through all the blocks of one test. False where they do not fit it. */
bool warmup_follow_test(const struct warmup *warmup, struct block *blocks, size_t count, struct bench_test test);

/* Guesses, for any other blocks of one program. */
void warmup_guess(struct warmup *warmup, struct block *blocks, size_t count);

/* Lists a block's rows and fusions, for the caller to free. Returns whether any row names a fusion. */
bool rows_list(struct log_names *names, const struct block *block, struct logged_block *listed);

#endif
