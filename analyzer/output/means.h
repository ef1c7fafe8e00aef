/* What a phase's times are divided by, for a mean per run. */
#ifndef ANALYZER_OUTPUT_MEANS_H
#define ANALYZER_OUTPUT_MEANS_H

#include "tracepoints/profile/profile.h"

/* Detail events alone give no spans, and then every run has times. */
static inline uint64_t runs_with_times(const struct phase_profile *phase)
{
    return phase->spans.count ? phase->spans.count : phase->runs;
}

#endif
