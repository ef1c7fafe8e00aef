/* Finds the blocks that a program ran to warm up, or to fill its KV cache, and did not time. */
#ifndef ANALYZER_INPUT_PERFLOG_WARMUP_H
#define ANALYZER_INPUT_PERFLOG_WARMUP_H

#include "analyzer/input/perflog/workload.h"

enum { WARMED_SIZES = 8192 };

struct log_block {
    struct block block;
    struct workload load;
    bool warm_up;
};

/* Zeroed, it is at the start of a log. */
struct warmup {
    bool started;                /* the log has the start of the program, or of the test */
    bool done;                   /* the program has said so */
    bool seen[WARMED_SIZES + 1]; /* by token count; the last is for all larger ones */
    uint64_t saved_depth;        /* of the test before: llama-bench restores it, and need not fill it again */
};

/* Follows llama-bench through all the blocks of one test. False where they do not fit it. */
bool warmup_follow_test(const struct warmup *warmup, struct log_block *blocks, size_t count, struct bench_test test);

/* Guesses, for any other blocks of one program. */
void warmup_guess(struct warmup *warmup, struct log_block *blocks, size_t count);

#endif
