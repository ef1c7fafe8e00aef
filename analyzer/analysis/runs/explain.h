/* Says why a run was slower than its peers. */
#ifndef ANALYZER_ANALYSIS_RUNS_EXPLAIN_H
#define ANALYZER_ANALYSIS_RUNS_EXPLAIN_H

#include "analyzer/analysis/runs/run.h"
#include "tracepoints/table/page.h"
#include "tracepoints/table/summary.h"

enum { WORST_STEPS = 3 };

struct part_name {
    const char *key; /* for programs */
    const char *words;
};

extern const struct part_name part_names[PART_COUNT];

struct explanation {
    enum run_part causes[PART_COUNT]; /* those with a tenth of the excess or more, the largest first */
    size_t cause_count;
    uint32_t worst[WORST_STEPS]; /* places among the plan's names, by their excess */
    size_t worst_count;
    uint32_t slow_steps; /* those that took a quarter more than their median */
};

struct explanation explain(const struct comparison *comparison);

/* The same in words. It is empty for a run that was not slower. */
void explain_in_words(const struct comparison *comparison, char text[PAGE_LINE_MAX]);

/* Such as "2026-03-01 09:30:00.250", in UTC. */
struct short_text clock_text(uint64_t ns);

/* Such as "e1297b:12", which --run accepts. */
struct short_text run_name(uint64_t context, uint64_t number);

#endif
