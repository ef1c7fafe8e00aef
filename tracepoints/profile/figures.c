/* Computes the figures that reports show from a profile's sums, and puts the rows in order. */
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

static double ratio(uint64_t amount, uint64_t per)
{
    return amount == FIGURE_UNKNOWN || per == FIGURE_UNKNOWN || !per ? NAN : (double)amount / (double)per;
}

static double tokens_per_second(uint64_t tokens, uint64_t elapsed_ns)
{
    return tokens ? ratio(tokens, elapsed_ns) * 1e9 : NAN;
}

struct phase_figures phase_figures(const struct phase_profile *phase)
{
    bool spanned = phase->spans.count;
    uint64_t steps_ns = spanned ? phase->span_ns - phase->idle_ns - phase->unattributed_ns : sum_of_rows(phase);
    uint64_t wall_ns = phase->wall_runs == phase->runs ? phase->wall_ns : FIGURE_UNKNOWN;
    uint64_t elapsed_ns = figure_add(wall_ns, phase->wait_ns);
    return (struct phase_figures){
        .span_ns = spanned ? phase->span_ns : FIGURE_UNKNOWN,
        .span_p50_ns = phase->averaged ? FIGURE_UNKNOWN : histogram_percentile(&phase->spans, 50),
        .span_p99_ns = phase->averaged ? FIGURE_UNKNOWN : histogram_percentile(&phase->spans, 99),
        .steps_ns = steps_ns,
        .idle_ns = spanned && !phase->logged ? phase->idle_ns : FIGURE_UNKNOWN,
        .unattributed_ns = spanned ? phase->unattributed_ns : FIGURE_UNKNOWN,
        .wall_ns = wall_ns,
        .gap_ns = phase->gaps.count ? phase->gap_ns : FIGURE_UNKNOWN,
        .gap_p50_ns = histogram_percentile(&phase->gaps, 50),
        .whole_ns = spanned ? phase->span_ns : steps_ns,
        .elapsed_ns = elapsed_ns,
        .tokens_per_second = tokens_per_second(phase->tokens, elapsed_ns),
        .timed_share = ratio(phase->stepwise_runs, phase->runs),
    };
}

/* The sample's times include its queries. As much comes off them as came off the mean, but at most three quarters. */
static uint64_t row_percentile(const struct row *row, unsigned percent)
{
    uint64_t ns = histogram_percentile(&row->measured, percent);
    return ns == FIGURE_UNKNOWN ? ns : ns - min_u64(row->query_ns / max_u64(row->charged.count, 1), ns - ns / 4);
}

struct row_figures row_figures(const struct phase_profile *phase, const struct row *row, uint64_t whole_ns)
{
    uint64_t total = row_total(phase, row);
    return (struct row_figures){
        .row = row,
        .label = row->label,
        .node = FIGURE_UNKNOWN,
        .count = row->count,
        .timed = phase->logged ? row->count : row->measured.count,
        .dispatches = phase->logged ? FIGURE_UNKNOWN : row->dispatches,
        .total_ns = total,
        .measured_ns =
            row->charged.count == row->measured.count ? row->charged.ns : histogram_sum_above(&row->measured, 0),
        .p50_ns = row_percentile(row, 50),
        .p99_ns = row_percentile(row, 99),
        .mean_ns = ratio(row->charged.ns, row->charged.count),
        .per_run_ns = ratio(total, phase->runs),
        .share = ratio(total, whole_ns),
        .flops = row->flops,
        .bytes = row->bytes,
        .flops_per_second = ratio(row->charged.flops, row->charged.ns) * 1e9,
        .bytes_per_second = ratio(row->charged.bytes, row->charged.ns) * 1e9,
        .overlapping = row->overlapping,
        .approximate = row->approximate,
        .runs = row->runs ? row->runs : FIGURE_UNKNOWN,
        .tokens = row->tokens ? row->tokens : FIGURE_UNKNOWN,
        .tokens_per_second = tokens_per_second(row->tokens, row->elapsed_ns),
        .marks = row->marks | (total != FIGURE_UNKNOWN && total != row->charged.ns ? MARK_ESTIMATED : 0),
        .compiled = {.registers = FIGURE_UNKNOWN,
                     .spills = FIGURE_UNKNOWN,
                     .shared_bytes = FIGURE_UNKNOWN,
                     .subgroup_size = FIGURE_UNKNOWN},
    };
}

struct sorting {
    const struct phase_profile *phase;
    enum grouping by;
};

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
    int orders[] = {COMPARE(!left->count, !right->count), COMPARE(rank(sorting, left), rank(sorting, right)),
                    COMPARE(!left->dispatches, !right->dispatches), COMPARE(left->serial, right->serial)};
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

struct pattern_figures pattern_figures(const struct profile *profile, size_t place)
{
    const struct fusion_count *fusion = &profile->fusions.items[place];
    struct pattern_figures figures = {fusion->pattern, .members = ""};
    for (fusion = fusion->first ? fusion : NULL; fusion; fusion = fusion_next(profile, fusion)) {
        *(*fusion->reason ? &figures.declined : &figures.applied) += fusion->count;
        figures.members = *fusion->reason ? figures.members : fusion->example;
    }
    return figures;
}
