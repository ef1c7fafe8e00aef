/* The kinds of work that the charts tell apart by colour. */
#ifndef ANALYZER_ANALYSIS_REPORT_FAMILY_H
#define ANALYZER_ANALYSIS_REPORT_FAMILY_H

#include "tracepoints/schema/events.h"

/* The style sheet has a class .fN for each. */
enum family {
    FAMILY_FEED_FORWARD,
    FAMILY_PROJECTION,
    FAMILY_ATTENTION,
    FAMILY_MATMUL,
    FAMILY_OTHER,
    FAMILY_MOVES,
    FAMILY_COUNT
};

extern const char *const family_names[FAMILY_COUNT];

enum family family_of(const struct step_label *label);

#endif
