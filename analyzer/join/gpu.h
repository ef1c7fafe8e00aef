/* What a card's readings say of the runs on it. */
#ifndef ANALYZER_JOIN_GPU_H
#define ANALYZER_JOIN_GPU_H

#include "tracepoints/base/support.h"

struct card_state {
    uint64_t core_mhz;  /* or FIGURE_UNKNOWN */
    char throttled[64]; /* why it holds its clocks down, or empty */
};

/* Sums over some runs. Each mean is a pair of them. Histories hold these in this order. */
enum gpu_sum {
    GPU_READ_US,      /* the time of the runs that a reading followed */
    GPU_THROTTLED_US, /* the part of it in which the card held its clocks down */
    GPU_CLOCKED_US,   /* the part for which it gave its clocks */
    GPU_CORE_MHZ_US,
    GPU_MEMORY_MHZ_US,
    GPU_METERED_US, /* the part for which it gave its energy or power */
    GPU_METERED_TOKENS,
    GPU_MICROJOULES,
    GPU_SUMS
};

struct gpu_use {
    uint64_t sums[GPU_SUMS];
    const char *throttled; /* reasons, joined by ','; NULL or empty for none */
};

/* Each is NaN where it is not known. */
struct gpu_figures {
    double core_mhz;
    double memory_mhz;
    double watts;
    double joules_per_token;
    double throttled_share; /* of the time */
    const char *throttled;
};

/* It borrows the first reasons that come. */
static inline void gpu_use_add(struct gpu_use *into, const struct gpu_use *from)
{
    for (enum gpu_sum sum = 0; sum < GPU_SUMS; sum++)
        into->sums[sum] = figure_add(into->sums[sum], from->sums[sum]);
    if (!into->throttled || !*into->throttled)
        into->throttled = from->throttled;
}

static inline double gpu_mean(const struct gpu_use *use, enum gpu_sum sum, enum gpu_sum per)
{
    return use->sums[sum] && use->sums[per] ? known_or_nan(use->sums[sum]) / known_or_nan(use->sums[per]) : NAN;
}

static inline struct gpu_figures gpu_figures(const struct gpu_use *use)
{
    return (struct gpu_figures){gpu_mean(use, GPU_CORE_MHZ_US, GPU_CLOCKED_US),
                                gpu_mean(use, GPU_MEMORY_MHZ_US, GPU_CLOCKED_US),
                                gpu_mean(use, GPU_MICROJOULES, GPU_METERED_US),
                                gpu_mean(use, GPU_MICROJOULES, GPU_METERED_TOKENS) / 1e6,
                                use->sums[GPU_READ_US] ? fmax(gpu_mean(use, GPU_THROTTLED_US, GPU_READ_US), 0) : NAN,
                                use->throttled ? use->throttled : ""};
}

#endif
