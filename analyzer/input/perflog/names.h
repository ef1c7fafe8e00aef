/* The names of a log's rows. Each is worked out once, since every block repeats them. */
#ifndef ANALYZER_INPUT_PERFLOG_NAMES_H
#define ANALYZER_INPUT_PERFLOG_NAMES_H

#include "analyzer/input/perflog/op.h"

#include <glib.h>

enum { LOG_NAMES_MAX = 500000, LOG_NAMES_MAX_BYTES = 64 << 20 };

/* Its texts belong to the set of names. */
struct log_name {
    const char *text;
    struct step_label label;
    struct cost cost;
    bool understood;
    unsigned quirks;         /* enum log_quirk */
    struct op_evidence what; /* in a row of several ops, that of the one that tells the most */
    uint64_t last_block;     /* the latest that had it; 0 for none */
    size_t op_count;         /* more than 1 in the logger's concurrent mode */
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

#endif
