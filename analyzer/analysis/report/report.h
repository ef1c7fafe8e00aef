/* All that the web page shows. Its size does not follow the number of runs. */
#ifndef ANALYZER_ANALYSIS_REPORT_REPORT_H
#define ANALYZER_ANALYSIS_REPORT_REPORT_H

#include "analyzer/analysis/fusions/fusions.h"
#include "analyzer/analysis/report/overview.h"
#include "analyzer/analysis/report/sample.h"
#include "analyzer/analysis/report/waterfall.h"
#include "analyzer/analysis/runs/runs.h"

enum { REPORT_SUBSCRIBERS = 4, TABLE_ROWS_MAX = 500 };

struct phase_report {
    struct series by_clock;
    struct series by_order; /* the spans, for an input with no clock */
    struct sample sample;   /* only of the chosen run, where that is of this phase */
    struct overview overview;
};

struct report {
    struct summary summary;
    struct diagnostics diagnostics;
    struct peaks peaks;
    struct run_analysis runs;
    struct fusions fusions;
    struct top_findings findings;
    struct phase_report phases[PHASE_COUNT];
    struct waterfall waterfall;
    uint64_t first_run_ns; /* from 1970, or FIGURE_UNKNOWN */
    bool of_history;
    struct run_choice choice;
    enum phase chosen_phase; /* PHASE_COUNT where no run was chosen */
};

struct report *report_create(struct peaks peaks, struct run_choice choice,
                             struct subscriber subscribers[REPORT_SUBSCRIBERS]);
/* For a history, which has the times of an interval's runs and none of the runs. */
void report_add_interval(struct report *report, enum phase phase, uint64_t since_ns, const struct histogram *times,
                         uint64_t sum_ns);
/* Call it once the inputs are read. False after saying why. */
bool report_finish(struct report *report, const struct selection *selection);
void report_free(struct report *report);

#endif
