#include "analyzer/analysis/roofline/limit.h"

#include "analyzer/analysis/largest.h"
#include "analyzer/base/message.h"

const char *const bound_names[BOUND_COUNT] = {"", "memory", "arithmetic", "launch", "none"};

/* The least share of a row's time for which a limit is said to bound it. Real kernels stay far below the roofs, but a
 * launch costs what it costs. */
static const double ROOF_EXPLAINS = 0.01;
static const double LAUNCH_EXPLAINS = 0.1;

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
    for (enum bound bound = BOUND_ARITHMETIC; bound < BOUND_NONE; bound++)
        limit.bound = floors[bound] > floors[limit.bound] ? bound : limit.bound;
    limit.floor_ns = floors[limit.bound];
    limit.share = limit.floor_ns / figures.mean_ns;
    if (limit.share < (limit.bound == BOUND_LAUNCH ? LAUNCH_EXPLAINS : ROOF_EXPLAINS))
        limit.bound = BOUND_NONE;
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

size_t largest_gains(const struct peaks *peaks, struct profile *profile, enum grouping by,
                     struct gain gains[GAINS_SHOWN])
{
    struct gain largest[GAINS_SHOWN];
    size_t count = 0;
    for (enum phase phase = PHASE_PREFILL; phase < PHASE_COUNT; phase++) {
        struct phase_table table = profile_table(profile, phase, by, &(struct row_choice){0});
        need_memory(table.rows);
        for (const struct row_figures *row = table.rows; row < table.rows + table.count; row++) {
            struct limit limit = limit_of(peaks, table.sums, row->row);
            struct gain gain = {phase, *row, limit, (1 - limit.share) * row->share,
                                limit.gain_ns * (double)table.sums->runs};
            if (limit.gain_ns > 0)
                KEEP_LARGEST(largest, count, gain, whole_ns);
        }
        free(table.rows);
    }
    memcpy(gains, largest, count * sizeof *gains);
    return count;
}
