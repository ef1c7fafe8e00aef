/* All that was learnt from the inputs: readers fill it, and reports see nothing else. */
#ifndef ANALYZER_ANALYSIS_H
#define ANALYZER_ANALYSIS_H

#include "analyzer/roofline/peaks.h"
#include "analyzer/selection.h"
#include "analyzer/watcher.h"
#include "tracepoints/profile/choice.h"
#include "tracepoints/profile/page.h"

enum { ALL_PHASES = (1 << PHASE_COUNT) - 1 };

/* Every string is plain, and belongs to the profile. */

struct context_summary {
    struct context_event event; /* only `context` is set, and the texts are empty, unless `described` */
    bool described;
    const char *host;
    uint64_t epoch_ns;  /* when its CLOCK_MONOTONIC was 0, counted from 1970 */
    uint64_t runs;      /* in the figures */
    uint64_t in_flight; /* a last run that began and did not end, or FIGURE_UNKNOWN */
};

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

struct loss {
    uint64_t runs;           /* that happened, and are in no figure */
    uint64_t undefined_runs; /* those of them whose plan is not in the trace */
    uint64_t partial_runs;   /* known from detail events that lack some steps */
    uint64_t events;         /* these two are what LTTng reports */
    uint64_t packets;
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
    LIST(const char *) warnings;
    struct loss loss;
    bool damaged;
    bool may_be_empty; /* inputs with no event are no failure: a live view reads idle seconds too */
    struct watcher watcher;
    struct run_log *run_log; /* NULL unless the command keeps one; the command frees it */
};

/* These return false, having said so, when memory ran out. */
bool analysis_init(struct analysis *analysis, unsigned groupings, unsigned phases);
bool analysis_warn(struct analysis *analysis, const char *format, ...) PRINTF_LIKE(2);
/* A warning that makes the result incomplete. */
bool analysis_damage(struct analysis *analysis, const char *format, ...) PRINTF_LIKE(2);
bool analysis_add_stall(struct analysis *analysis, const struct stall_event *event);
bool analysis_add_error(struct analysis *analysis, const struct error_event *event);
bool analysis_add_missed(struct analysis *analysis, const char *reason, uint64_t count);
/* Replaces `*text` with a plain copy that lives as long as the analysis. */
bool analysis_keep(struct analysis *analysis, const char **text);
/* review.c: adds the warnings that follow from the figures, once the readers are done. */
bool analysis_review(struct analysis *analysis);

/* Where nothing could be read, the warnings are the reason. Says them, and returns false. */
bool analysis_give_up(const struct analysis *analysis);

void analysis_clear(struct analysis *analysis);

static inline bool analysis_wants(const struct analysis *analysis, const char *phase)
{
    return analysis->phases >> phase_named(phase) & 1;
}

bool analysis_is_complete(const struct analysis *analysis);

#endif
