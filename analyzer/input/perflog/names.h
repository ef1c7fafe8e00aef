/* The names of a log's rows. Each is worked out once, since every block repeats them. */
#ifndef ANALYZER_INPUT_PERFLOG_NAMES_H
#define ANALYZER_INPUT_PERFLOG_NAMES_H

#include "analyzer/input/perflog/op.h"
#include "tracepoints/profile/profile.h"

enum { LOG_NAMES_MAX = 500000, LOG_NAMES_MAX_BYTES = 64 << 20 };

struct joined_fusion {
    const char *pattern;
    const char *members;
};

/* Its texts belong to the set of names. */
struct log_name {
    struct step_label label;
    struct cost cost;
    LIST(struct joined_fusion) fusions; /* those inside a row that joins several ops */
    bool understood;
    bool hides_batch;
    /* As in struct log_op; of a joined row, those of the op that tells the most. */
    int role;
    uint32_t tokens;
    uint32_t sequences;
    uint32_t height;
    uint64_t last_block; /* the latest that had it; 0 for none */
};

/* Zeroed, it is empty. */
struct log_names {
    struct string_pool pool;
    struct string_pool texts;
    LIST(struct log_name *) all;
    size_t bytes;
};

/* NULL without memory. */
struct log_name *log_names_get(struct log_names *names, const char *text);

static inline bool log_names_are_full(const struct log_names *names)
{
    return names->all.count > LOG_NAMES_MAX || names->bytes > LOG_NAMES_MAX_BYTES;
}

void log_names_clear(struct log_names *names);

#endif
