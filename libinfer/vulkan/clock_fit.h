/* Fits a shader clock, whose unit and epoch Vulkan leaves open, to timestamp queries. */
#ifndef VULKAN_CLOCK_FIT_H
#define VULKAN_CLOCK_FIT_H

#include <stddef.h>
#include <stdint.h>

/* A reading of the clock, and the times of the queries on either side of it. */
struct clock_sample {
    uint64_t ticks;
    double before_ns;
    double after_ns;
};

/* Samples are in order, in `rounds` of `per_round` that lie well apart. Returns NULL and sets
 * ns_per_tick, or returns what is wrong with the clock. */
const char *clock_fit_samples(const struct clock_sample *samples, size_t rounds, size_t per_round, double *ns_per_tick);

#endif
