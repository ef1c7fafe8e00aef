/* From a profile's sums to what reports show. */
#include "tracepoints/profile/profile.h"

#include <math.h>
#include <stdlib.h>

/* With no span to keep to, as in a trace of detail events alone, the mean stands in for untimed executions. */
static uint64_t row_total(const struct phase_profile *phase, const struct row *row)
{
    if (!row->charged.count)
        return FIGURE_UNKNOWN;
    if (phase->spans.count || row->charged.count == row->count)
        return row->charged.ns;
    double total = (double)row->charged.ns / (double)row->charged.count * (double)row->count;
    return total < 0x1p63 ? (uint64_t)total : FIGURE_UNKNOWN;
}

static uint64_t sum_of_rows(const struct phase_profile *phase)
{
    enum grouping by = 0;
    while (by < GROUPING_COUNT - 1 && !phase->rows[by].count)
        by++;
    uint64_t sum = 0;
    bool any = false;
    for (size_t i = 0; i < phase->rows[by].count; i++) {
        uint64_t total = row_total(phase, phase->rows[by].items[i]);
        any = any || total != FIGURE_UNKNOWN;
        sum = figure_add(sum, total == FIGURE_UNKNOWN ? 0 : total);
    }
    return any ? sum : FIGURE_UNKNOWN;
}

struct phase_figures phase_figures(const struct phase_profile *phase)
{
    bool spanned = phase->spans.count;
    uint64_t steps_ns = spanned ? phase->span_ns - phase->idle_ns - phase->unattributed_ns : sum_of_rows(phase);
    return (struct phase_figures){
        .span_ns = spanned ? phase->span_ns : FIGURE_UNKNOWN,
        .span_p50_ns = phase->averaged ? FIGURE_UNKNOWN : histogram_percentile(&phase->spans, 50),
        .span_p99_ns = phase->averaged ? FIGURE_UNKNOWN : histogram_percentile(&phase->spans, 99),
        .steps_ns = steps_ns,
        .idle_ns = spanned && !phase->logged ? phase->idle_ns : FIGURE_UNKNOWN,
        .unattributed_ns = spanned ? phase->unattributed_ns : FIGURE_UNKNOWN,
        .wall_ns = phase->wall_runs == phase->runs ? phase->wall_ns : FIGURE_UNKNOWN,
        .gap_ns = phase->gaps.count ? phase->gap_ns : FIGURE_UNKNOWN,
        .whole_ns = spanned ? phase->span_ns : steps_ns,
    };
}

static double ratio(uint64_t amount, uint64_t per)
{
    return amount == FIGURE_UNKNOWN || per == FIGURE_UNKNOWN || !per ? NAN : (double)amount / (double)per;
}

struct row_figures row_figures(const struct phase_profile *phase, const struct row *row, uint64_t whole_ns)
{
    uint64_t total = row_total(phase, row);
    return (struct row_figures){
        .timed = phase->logged ? row->count : row->measured.count,
        .dispatches = phase->logged ? FIGURE_UNKNOWN : row->dispatches,
        .total_ns = total,
        .p50_ns = histogram_percentile(&row->measured, 50),
        .p99_ns = histogram_percentile(&row->measured, 99),
        .mean_ns = ratio(row->charged.ns, row->charged.count),
        .share = ratio(total, whole_ns),
        .flops_per_second = ratio(row->charged.flops, row->charged.ns) * 1e9,
        .bytes_per_second = ratio(row->charged.bytes, row->charged.ns) * 1e9,
        .marks = row->marks | (total != FIGURE_UNKNOWN && total != row->charged.ns ? MARK_ESTIMATED : 0),
    };
}

struct sorting {
    const struct phase_profile *phase;
    enum grouping by;
};

static int order(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}

/* Lower comes first. */
static uint64_t rank(const struct sorting *sorting, const struct row *row)
{
    if (sorting->by == BY_NODE)
        return row->label.node;
    if (sorting->by == BY_LAYER)
        return (uint32_t)row->label.layer; /* "no layer" comes last */
    uint64_t total = row_total(sorting->phase, row);
    return total == FIGURE_UNKNOWN ? UINT64_MAX : UINT64_MAX - total;
}

static int compare_rows(const void *a, const void *b, void *sorting)
{
    const struct row *left = *(struct row *const *)a;
    const struct row *right = *(struct row *const *)b;
    int orders[] = {order(!left->count, !right->count), order(rank(sorting, left), rank(sorting, right)),
                    order(!left->dispatches, !right->dispatches), order(left->serial, right->serial)};
    for (size_t i = 0; i < LENGTH_OF(orders); i++)
        if (orders[i])
            return orders[i];
    return 0;
}

size_t profile_sort(struct profile *profile, enum phase phase, enum grouping grouping)
{
    struct phase_profile *in = &profile->phases[phase];
    struct row **rows = in->rows[grouping].items;
    size_t count = in->rows[grouping].count;
    if (count)
        qsort_r(rows, count, sizeof *rows, compare_rows, &(struct sorting){in, grouping});
    while (count && !rows[count - 1]->count)
        count--;
    return count;
}

bool profile_starts_pattern(const struct profile *profile, size_t place)
{
    const struct fusion_count *fusions = profile->fusions.items;
    for (size_t i = 0; i < place; i++)
        if (fusions[i].count && fusions[i].pattern == fusions[place].pattern)
            return false;
    return fusions[place].count;
}
