/* What the name of a row tells: a label like a trace's, and the cost of one execution. */
#ifndef ANALYZER_INPUT_PERFLOG_OP_H
#define ANALYZER_INPUT_PERFLOG_OP_H

#include "tracepoints/attribution/cost.h"
#include "tracepoints/attribution/label.h"

/* One op or fusion. In the logger's concurrent mode a row joins several. */
struct log_op {
    char name[64];
    char members[LABEL_TEXT_MAX];
    char type[16];
    char shape[LABEL_TEXT_MAX];
    struct cost cost;
    uint64_t rated_flops; /* about what the logger's own rate rests on */
    bool understood;      /* its words, type and shape are all known */
    bool hides_batch;     /* a matmul of a build that prints neither type nor batch */
    /* Evidence of what the graph was; 0 where there is none. */
    enum { OP_OTHER, OP_WEIGHTS, OP_BATCHED, OP_ATTENTION } role; /* the last two may follow the KV length */
    uint32_t tokens;
    uint32_t sequences;
    uint32_t height; /* of a matrix of weights */
};

/* Reads the op at `*name`, and moves on to the next. False at the end. */
bool log_op_next(const char **name, struct log_op *op);

#endif
