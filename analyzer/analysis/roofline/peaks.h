/* The most that a device can do. */
#ifndef ANALYZER_ANALYSIS_ROOFLINE_PEAKS_H
#define ANALYZER_ANALYSIS_ROOFLINE_PEAKS_H

#include <stdbool.h>

/* Each is 0 where it is not known. */
struct peaks {
    double bytes_per_second;
    double flops_per_second;
    double launch_ns; /* the least that a dispatch costs, with its barrier */
    char device[256]; /* on which they were measured; empty where they were only given */
};

/* In any of their units. Beyond this range, figures would overflow. */
static inline bool peak_is_sane(double peak)
{
    return peak >= 1e-3 && peak <= 1e18;
}

static inline bool peaks_are_known(const struct peaks *peaks)
{
    return peaks->bytes_per_second > 0 && peaks->flops_per_second > 0;
}

/* Fills what is not known yet from the output of `infer-bench --peaks`. False after saying why. */
bool peaks_read(const char *path, struct peaks *peaks);

#endif
