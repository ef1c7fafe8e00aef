/* Keeps a few runs whole, so that a typical one can be drawn once all have been seen. */
#ifndef ANALYZER_ANALYSIS_REPORT_SAMPLE_H
#define ANALYZER_ANALYSIS_REPORT_SAMPLE_H

#include "analyzer/analysis/report/family.h"
#include "analyzer/analysis/summary.h"
#include "analyzer/analysis/timeline/layout.h"

enum { SAMPLE_SIZE = 15, KEPT_SLICES_MAX = 4000 };

/* The texts are plain, and belong to the summary. They are set for steps, and `name` for segments. */
struct kept_slice {
    struct slice slice;
    const char *name;
    const char *role; /* or without one, the shape */
    int32_t layer;
    enum family family;
};

struct kept_run {
    uint64_t context;
    uint64_t number;
    uint64_t started_ns; /* from 1970 */
    uint64_t wall_ns;
    uint64_t end_ns;
    uint32_t tokens;
    uint32_t kv;
    bool stepwise;
    uint64_t rank;
    size_t left_out;         /* the shortest slices, past KEPT_SLICES_MAX */
    uint64_t uncertainty_ns; /* how far the device's slices may lie to either side */
    struct kept_slice *slices;
    size_t slice_count;
};

/* Zeroed, it is empty. */
struct sample {
    struct kept_run runs[SAMPLE_SIZE];
    size_t count;
};

/* The sample is a fair one of the runs that were timed step by step, or of the others where none was. */
void sample_offer(struct sample *sample, struct summary *summary, uint64_t started_ns, const struct joined_run *joined);

/* The run of median length, or NULL. */
const struct kept_run *sample_median(const struct sample *sample);

void sample_clear(struct sample *sample);

#endif
