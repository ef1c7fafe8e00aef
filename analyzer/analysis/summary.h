/* All that was learnt from the inputs: readers fill it, and reports see nothing else. */
#ifndef ANALYZER_ANALYSIS_SUMMARY_H
#define ANALYZER_ANALYSIS_SUMMARY_H

#include "analyzer/analysis/roofline/peaks.h"
#include "analyzer/base/selection.h"
#include "analyzer/join/subscriber.h"
#include "tracepoints/profile/choice.h"
#include "tracepoints/table/page.h"

enum { ALL_PHASES = (1 << PHASE_COUNT) - 1 };

/* Every string is plain, and belongs to the profile. */

struct stall_summary {
    const char *kind;
    uint64_t count;
    uint64_t total_ns;
    uint64_t bytes;
    uint64_t longest_ns;
    const char *longest;
};

/* What the layer passed through unrecorded, for one reason. */
struct missed_summary {
    const char *reason;
    uint64_t count;
};

struct analysis {
    struct profile *profile;
    unsigned phases; /* bit p: runs of phase p are wanted */
    struct selection selection;
    struct row_choice rows;
    struct peaks peaks;
    const char *log_phases; /* as the user gave them, or NULL */
    LIST(struct context_summary) contexts;
    LIST(struct stall_summary) stalls;
    LIST(struct missed_summary) missed;
    LIST(struct error_event) errors; /* the first few */
    uint64_t error_count;
    struct diagnostics diagnostics;
    bool may_be_empty; /* inputs with no event are no failure: a live view reads idle seconds too */
    struct subscriber watcher;
    struct run_log *run_log; /* NULL unless the command keeps one; the command frees it */
};

/* These return false, having said so, when memory ran out. */
bool analysis_init(struct analysis *analysis, unsigned groupings, unsigned phases);
/* Replaces `*text` with a plain copy that lives as long as the analysis. */
bool analysis_keep(struct analysis *analysis, const char **text);
/* review.c: adds the warnings that follow from the figures, once the readers are done. */
bool analysis_review(struct analysis *analysis);

struct subscriber analysis_subscriber(struct analysis *analysis);

void analysis_clear(struct analysis *analysis);

#endif
