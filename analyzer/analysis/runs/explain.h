/* Says why a run was slower than its peers. */
#ifndef ANALYZER_ANALYSIS_RUNS_EXPLAIN_H
#define ANALYZER_ANALYSIS_RUNS_EXPLAIN_H

#include "analyzer/analysis/runs/run.h"

/* `digits` of the context's id go into a run's name: see summary_id_digits(). */
struct short_text run_name(uint64_t context, uint64_t number, int digits);
struct explained_run explain_run(const struct run *run, int digits);

/* Its causes in words; empty for a run that was not slower. The caller frees it. */
char *explain_in_words(const struct explained_run *run);

struct explained_step {
    struct step_name name;
    char title[128];    /* its op and role */
    const char *result; /* the last of its tensors */
    uint64_t time_ns;
    uint64_t median_ns;
    double excess_ns;
    double ratio;
};

/* `place` is among the run's `names`. */
struct explained_step explain_step(const struct explained_run *run, uint32_t place);

#endif
