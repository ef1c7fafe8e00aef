/* What the page needs beyond an analysis, gathered while the inputs are read. Its size does not follow the runs. */
#ifndef ANALYZER_ANALYSIS_REPORT_FINDINGS_H
#define ANALYZER_ANALYSIS_REPORT_FINDINGS_H

#include "analyzer/analysis/fusions/fusions.h"
#include "analyzer/analysis/report/sample.h"
#include "analyzer/analysis/report/series.h"
#include "analyzer/analysis/runs/log.h"

struct phase_findings {
    struct series by_clock;
    struct series by_order; /* the spans, for an input with no clock */
    struct sample sample;   /* of one run, where --run chose one of this phase */
};

/* Zeroed, it can be cleared. It is too large for the stack. */
struct findings {
    struct analysis analysis;
    struct run_log log;
    struct subscriber log_watcher;
    struct fusions *fusions;
    struct phase_findings phases[PHASE_COUNT];
    enum phase chosen_phase; /* PHASE_COUNT until the chosen run has come */
};

/* Follows command_begin(). These return false after saying why. */
bool findings_start(struct findings *findings, struct run_choice choice);
bool findings_finish(struct findings *findings);

void findings_clear(struct findings *findings);

static inline const struct series *series_of(const struct phase_findings *phase)
{
    return phase->by_clock.times.count ? &phase->by_clock : &phase->by_order;
}

/* Whether someone waits through the time before such a run, as `infer-analyze runs` takes it. */
static inline bool phase_makes_tokens(enum phase phase)
{
    return phase == PHASE_DECODE || phase == PHASE_MIXED;
}

#endif
