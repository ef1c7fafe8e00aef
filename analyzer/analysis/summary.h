/* The summary of the inputs: their profile, and the contexts, stalls and errors that came with it. */
#ifndef ANALYZER_ANALYSIS_SUMMARY_H
#define ANALYZER_ANALYSIS_SUMMARY_H

#include "analyzer/analysis/requests.h"
#include "analyzer/analysis/roofline/peaks.h"
#include "analyzer/join/subscriber.h"
#include "tracepoints/profile/choice.h"

#include <glib.h>

enum { ALL_PHASES = (1 << PHASE_COUNT) - 1 };

/* All the stalls of one kind; or what the layer passed through unrecorded for one reason, which has only a count. */
struct kind_summary {
    const char *kind;
    uint64_t count;
    uint64_t total_ns;
    uint64_t bytes;
    uint64_t longest_ns;
    const char *longest;
};

typedef LIST(struct kind_summary) kind_summaries;

enum { SUMMARY_PARTS_MAX = 256 };

/* The runs and requests under one set of settings. */
struct summary_part {
    const char *settings;
    const char *title;       /* what tells it from the others, after summary_name_parts() */
    struct profile *profile; /* NULL while it is the only part */
    struct request_summary requests;
    struct gpu_use gpu[PHASE_COUNT];
};

/* Every string is plain text, and is interned in the profile: equal strings have one address. */
struct summary {
    struct profile *profile;
    LIST(struct context_summary) contexts;
    kind_summaries stalls;
    kind_summaries missed;
    LIST(struct error_event) errors; /* the first few */
    uint64_t error_count;
    GHashTable *kernels; /* from their names to struct kernel_event; or NULL */
    struct request_summary requests;
    struct gpu_use gpu[PHASE_COUNT];
    bool splits; /* set it before reading, to have the parts kept as well as their sum */
    LIST(struct summary_part) parts;
    size_t latest_part;
    const struct summary_part *part; /* set only by summary_of_part(), where there are several */
};

/* Starts an empty summary. Bit g of `groupings` has it keep rows for grouping g. */
struct subscriber summary_start(struct summary *summary, unsigned groupings);
/* Also for one that is only zeroed. */
void summary_clear(struct summary *summary);

/* For a reader that has sums in place of events. They copy what they keep. `part` may be NULL. */
void summary_add_stalls(struct summary *summary, struct kind_summary stalls);
void summary_add_errors(struct summary *summary, const struct error_event *first, uint64_t count);
void summary_add_missed(struct summary *summary, const char *reason, uint64_t count);
void summary_add_context(struct summary *summary, const struct context_summary *context);
void summary_add_gpu_use(struct summary *summary, struct summary_part *part, enum phase phase, struct gpu_use use);

/* A plain copy of the text, which may be NULL. It lives as long as the summary. */
const char *summary_intern(struct summary *summary, const char *text);

/* How many hex digits of their ids tell two contexts apart, or all of them; at least six. */
static inline int id_digits_between(uint64_t a, uint64_t b)
{
    return a == b ? 6 : MAX(6, __builtin_clzll(a ^ b) / 4 + 1);
}

int summary_id_digits(const struct summary *summary);

/* Contexts that differ only in their ids. */
struct context_group {
    const struct context_summary *first[3];
    uint64_t contexts;
    uint64_t runs;
};

/* An array of struct context_group, in the order of their first contexts. */
GArray *summary_group_contexts(const struct summary *summary);

/* kernels.c. The second sets `compiled` in the rows that have one kernel. */
void summary_add_kernel(struct summary *summary, const struct kernel_event *event);
void summary_describe_kernels(const struct summary *summary, struct phase_table *table);

/* parts.c: finds or adds the part of a summary that splits. NULL after saying that there are too many. */
struct summary_part *summary_find_part(struct summary *summary, const char *settings);
/* Call it once the inputs are read. */
void summary_name_parts(struct summary *summary);
/* A copy that borrows all it has, with that part's profile and requests. Outputs print each in turn. */
struct summary summary_of_part(const struct summary *summary, size_t place);

static inline size_t summary_part_count(const struct summary *summary)
{
    return MAX(summary->parts.count, 1);
}

/* warnings.c: adds the warnings that follow from the figures, once the inputs are read. */
void summary_warn(const struct summary *summary, const struct selection *selection, const struct peaks *peaks,
                  struct diagnostics *diagnostics);

#endif
