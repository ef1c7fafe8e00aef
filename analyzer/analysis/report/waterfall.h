/* The requests that ended around the slowest one. */
#ifndef ANALYZER_ANALYSIS_REPORT_WATERFALL_H
#define ANALYZER_ANALYSIS_REPORT_WATERFALL_H

#include "analyzer/analysis/requests.h"

enum { WATERFALL_REQUESTS = 32 };

/* Zeroed, it is empty. */
struct waterfall {
    struct request shown[WATERFALL_REQUESTS]; /* by their starts, after waterfall_finish() */
    size_t count;
    struct request latest[WATERFALL_REQUESTS]; /* a ring */
    uint64_t added;
    uint64_t show_at; /* `added`, when the slowest is in the middle of the ring */
    uint64_t largest_delay_ns;
};

void waterfall_add(struct waterfall *waterfall, const struct joined_request *joined);
void waterfall_finish(struct waterfall *waterfall);

#endif
