#include "analyzer/analysis/roofline/limit.h"

#include <math.h>

const char *const bound_names[BOUND_COUNT] = {"", "memory", "arithmetic", "launch"};

/* A row of the CPU or of a transfer is not bound by the device's peaks, unless the CPU is the device. */
static bool is_on_device(const struct phase_profile *phase, const struct row *row)
{
    if (strcmp(row->label.name, "UPLOAD") == 0 || strcmp(row->label.name, "DOWNLOAD") == 0)
        return false;
    return !phase->has_vulkan_steps || strcmp(row->label.backend, "vulkan") == 0;
}

struct limit limit_of(const struct peaks *peaks, const struct phase_profile *phase, const struct row *row)
{
    struct limit limit = {BOUND_UNKNOWN, NAN, NAN, NAN};
    struct row_figures figures = row_figures(phase, row, FIGURE_UNKNOWN);
    if (!peaks_are_known(peaks) || !row->dispatches || !(figures.mean_ns > 0) || figures.total_ns == FIGURE_UNKNOWN ||
        isnan(figures.bytes_per_second) || isnan(figures.flops_per_second) || !is_on_device(phase, row))
        return limit;
    /* A step that overlaps shares its launch with at least one other. */
    double count = (double)row->count;
    double launches = (double)row->dispatches / count * (1 - (double)row->overlapping / count / 2);
    const double floors[BOUND_COUNT] = {
        [BOUND_MEMORY] = figures.mean_ns * figures.bytes_per_second / peaks->bytes_per_second,
        [BOUND_ARITHMETIC] = figures.mean_ns * figures.flops_per_second / peaks->flops_per_second,
        [BOUND_LAUNCH] = peaks->launch_ns * launches,
    };
    limit.bound = BOUND_MEMORY;
    for (enum bound bound = BOUND_ARITHMETIC; bound < BOUND_COUNT; bound++)
        limit.bound = floors[bound] > floors[limit.bound] ? bound : limit.bound;
    limit.floor_ns = floors[limit.bound];
    limit.share = limit.floor_ns / figures.mean_ns;
    limit.gain_ns = fmax(1 - limit.share, 0) * (double)figures.total_ns / (double)runs_with_times(phase);
    return limit;
}

double share_without_limit(const struct peaks *peaks, const struct phase_profile *phase, enum grouping by)
{
    uint64_t whole_ns = phase_figures(phase).whole_ns;
    double share = 0;
    for (size_t i = 0; i < phase->rows[by].count; i++) {
        const struct row *row = phase->rows[by].items[i];
        if (!limit_of(peaks, phase, row).bound)
            share += fmax(row_figures(phase, row, whole_ns).share, 0);
    }
    return share;
}

static double whole_gain(const struct profile *profile, const struct gain *gain)
{
    return gain->limit.gain_ns * (double)profile->phases[gain->phase].runs;
}

size_t largest_gains(const struct peaks *peaks, const struct profile *profile, enum grouping by,
                     struct gain gains[GAINS_SHOWN])
{
    size_t count = 0;
    for (enum phase which = PHASE_PREFILL; which < PHASE_COUNT; which++) {
        const struct phase_profile *phase = &profile->phases[which];
        uint64_t whole_ns = phase_figures(phase).whole_ns;
        for (size_t i = 0; i < phase->rows[by].count; i++) {
            const struct row *row = phase->rows[by].items[i];
            struct gain gain = {which, row, limit_of(peaks, phase, row), 0};
            if (!(gain.limit.gain_ns > 0))
                continue;
            gain.share = (1 - gain.limit.share) * row_figures(phase, row, whole_ns).share;
            size_t place = count < GAINS_SHOWN ? count++ : GAINS_SHOWN;
            for (; place && whole_gain(profile, &gain) > whole_gain(profile, &gains[place - 1]); place--)
                if (place < GAINS_SHOWN)
                    gains[place] = gains[place - 1];
            if (place < GAINS_SHOWN)
                gains[place] = gain;
        }
    }
    return count;
}
