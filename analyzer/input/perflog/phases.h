/* A log does not say what its blocks were. This infers it from their shapes, or takes it from --log-phases. */
#ifndef ANALYZER_INPUT_PERFLOG_PHASES_H
#define ANALYZER_INPUT_PERFLOG_PHASES_H

#include "analyzer/input/perflog/blocks.h"

struct workload {
    enum phase phase; /* never warm-up, which takes the blocks around it to tell */
    uint32_t tokens;  /* of each graph; 0 for unknown */
    uint64_t graphs;  /* more than one with GGML_VK_PERF_LOGGER_FREQUENCY */
    uint64_t matmuls; /* of weights, in each graph */
    uint64_t ns;      /* of them all */
};

struct workload workload_of(const struct block *block);

enum { WARMED_SIZES = 8192 };

/* Zeroed, it is at the start of a log. */
struct warmth {
    bool started;                /* the log has the start of the program */
    bool seen[WARMED_SIZES + 1]; /* by token count; the last is for all larger ones */
};

/* For each block in turn. `next` is NULL after the last. */
bool is_warm_up(struct warmth *warmth, const struct block *block, const struct block *next);

/* Whether two decodes in a row are of different graphs, as when a model is split between devices. */
bool graphs_differ(const struct block *block, const struct block *next);

/* The text is a value of --log-phases. Whether it names that block; if so, it sets `phase`. */
bool phases_given(const char *text, uint64_t block, enum phase *phase);
/* The highest block at which one of its ranges starts; 0 where the text is no such value. */
uint64_t phases_reach(const char *text);

#endif
