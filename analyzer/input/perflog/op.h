/* Reads an op's name, as the Vulkan logger prints it, into a label like a trace's and the cost of one execution. */
#ifndef ANALYZER_INPUT_PERFLOG_OP_H
#define ANALYZER_INPUT_PERFLOG_OP_H

#include "tracepoints/attribution/cost.h"
#include "tracepoints/attribution/label.h"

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
    struct op_evidence what;
};

/* Reads the op at `*name`, and moves on to the next. False at the end. */
bool log_op_next(const char **name, struct log_op *op);

#endif
