/* What the page needs beyond a summary, gathered while the inputs are read. Its size does not follow the runs. */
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
    struct summary summary;
    struct diagnostics diagnostics;
    struct peaks peaks;
    struct run_log log;
    size_t chosen_count; /* of the log's chosen runs, those that it has seen */
    struct fusions *fusions;
    struct phase_findings phases[PHASE_COUNT];
    enum phase chosen_phase; /* PHASE_COUNT until the chosen run has come */
};

/* It must subscribe after its summary and its log. */
struct subscriber findings_start(struct findings *findings, unsigned phases);
/* False after saying why. */
bool findings_finish(struct findings *findings, const struct selection *selection);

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
