/* A log does not say what a block was. This works out its graphs, tokens and phase from its shapes and counts. */
#ifndef ANALYZER_INPUT_PERFLOG_WORKLOAD_H
#define ANALYZER_INPUT_PERFLOG_WORKLOAD_H

#include "analyzer/input/perflog/blocks.h"
#include "tracepoints/profile/profile.h"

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

struct workload workload_of(const struct block *block);

/* How often the block names that op or fusion. An op's count leaves out the fusions that it is in. */
uint64_t block_executions(const struct block *block, const char *name);

#endif
