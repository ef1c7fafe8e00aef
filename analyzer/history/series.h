/* A history as figures over time, for charts. */
#ifndef ANALYZER_HISTORY_SERIES_H
#define ANALYZER_HISTORY_SERIES_H

#include "analyzer/base/selection.h"

#include <glib.h>

/* The percentiles are FIGURE_UNKNOWN where the count is 0. */
struct latency {
    uint64_t count;
    uint64_t p50_ns;
    uint64_t p99_ns;
};

struct history_point {
    uint64_t start_ns; /* from 1970 */
    uint64_t end_ns;
    struct {
        struct latency runs; /* each one's wall time, and the wait before it */
        uint64_t tokens;
        uint64_t elapsed_ns; /* the sum of those times */
    } phases[PHASE_COUNT];
    struct latency first_token;
    struct latency token_gap;
    uint64_t lost_runs;
};

/* An array of struct history_point, in order, for the times that have any figure. Intervals are joined so that there
 * are at most about `most`. Any thread may call it. NULL after saying why. */
GArray *history_series(const char *dir, struct selection selection, size_t most);

#endif
