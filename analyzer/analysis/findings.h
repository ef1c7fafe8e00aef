/* The answer in a few sentences: each phase's speed, and where the most time is at stake. */
#ifndef ANALYZER_ANALYSIS_FINDINGS_H
#define ANALYZER_ANALYSIS_FINDINGS_H

#include "analyzer/analysis/runs/runs.h"

struct speed {
    double per_second; /* NaN where the input has no times */
    bool of_tokens;    /* or else of graphs, where no token was counted */
    bool by_wall_time; /* or else by the device's time alone, which makes it an upper bound */
    uint64_t time_ns;  /* of the whole phase */
};

struct speed phase_speed(const struct phase_profile *phase);

struct finding {
    enum phase phase;
    uint64_t stake_ns; /* in the whole input */
    char text[512];    /* a plain sentence, without the phase or a full stop */
};

struct top_findings {
    struct finding items[5]; /* the largest stake first */
    size_t count;
};

/* The summary has rows by shape, and the runs are finished. The peaks may be unknown. */
struct top_findings find_top_findings(const struct summary *summary, const struct run_analysis *runs,
                                      const struct peaks *peaks);

#endif
