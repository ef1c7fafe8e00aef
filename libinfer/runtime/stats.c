#include "base/util.h"
#include "runtime/context.h"
#include "trace/statistics.h"

#include <infer/stats.h>

_Static_assert(INFER_STATS_UNKNOWN == FIGURE_UNKNOWN, "figures are passed on as they are");

static const enum grouping groupings[] = {
    [INFER_STATS_BY_SHAPE] = BY_SHAPE, [INFER_STATS_BY_OP] = BY_OP,         [INFER_STATS_BY_LAYER] = BY_LAYER,
    [INFER_STATS_BY_NODE] = BY_NODE,   [INFER_STATS_BY_KERNEL] = BY_KERNEL, [INFER_STATS_BY_BACKEND] = BY_BACKEND,
};

const char *infer_stats_by_name(infer_stats_by by)
{
    return (size_t)by < COUNT_OF(groupings) ? grouping_names[groupings[by]] : "unknown";
}

static infer_status open_statistics(infer_context *context, struct statistics **statistics)
{
    if (!context)
        return FAIL(INFER_ERROR_ARGUMENT, "the context is NULL");
    *statistics = tracer_statistics(context_tracer(context));
    if (!(*statistics)->kept)
        return FAIL(INFER_ERROR_ARGUMENT, "the context keeps no statistics: set `statistics` in its options");
    if ((*statistics)->incomplete)
        return FAIL(INFER_ERROR_MEMORY, "host memory ran out while runs were being counted; reset the statistics");
    return INFER_OK;
}

static infer_status convert_phase(infer_phase phase, enum phase *converted)
{
    if ((unsigned)phase > INFER_PHASE_MIXED)
        return FAIL(INFER_ERROR_ARGUMENT, "%d is not a phase", (int)phase);
    *converted = phase_named(infer_phase_name(phase));
    return INFER_OK;
}

infer_status infer_stats_get_phase(infer_context *context, infer_phase phase, infer_stats_phase *figures)
{
    struct statistics *statistics;
    enum phase which;
    TRY(open_statistics(context, &statistics));
    TRY(convert_phase(phase, &which));
    const struct phase_profile *sums = &statistics->kept->phases[which];
    struct phase_figures totals = phase_figures(sums);
    infer_stats_phase ours = {
        .runs = sums->runs,
        .timed_runs = sums->stepwise_runs,
        .tokens = sums->tokens,
        .span_ns = totals.span_ns,
        .compute_ns = totals.steps_ns,
        .idle_ns = totals.idle_ns,
        .unattributed_ns = totals.unattributed_ns,
        .submit_to_fence_ns = totals.wall_ns,
        .between_runs_ns = totals.gap_ns,
    };
    return sized_write(figures, &ours, sizeof ours);
}

static infer_status sort_rows(infer_context *context, infer_phase phase, infer_stats_by by,
                              const struct phase_profile **sums, size_t *count)
{
    struct statistics *statistics;
    enum phase which;
    TRY(open_statistics(context, &statistics));
    TRY(convert_phase(phase, &which));
    if ((size_t)by >= COUNT_OF(groupings))
        return FAIL(INFER_ERROR_ARGUMENT, "%d is not a way to group rows", (int)by);
    if (!count)
        return FAIL(INFER_ERROR_ARGUMENT, "the count to fill is NULL");
    *sums = &statistics->kept->phases[which];
    *count = statistics_sort(statistics, which, groupings[by]);
    return INFER_OK;
}

infer_status infer_stats_count_rows(infer_context *context, infer_phase phase, infer_stats_by by, size_t *count)
{
    const struct phase_profile *sums;
    return sort_rows(context, phase, by, &sums, count);
}

infer_status infer_stats_get_row(infer_context *context, infer_phase phase, infer_stats_by by, size_t index,
                                 infer_stats_row *row)
{
    const struct phase_profile *sums;
    size_t count;
    TRY(sort_rows(context, phase, by, &sums, &count));
    if (index >= count)
        return FAIL(INFER_ERROR_ARGUMENT, "there is no row %zu: the table has %zu", index, count);
    const struct row *found = sums->rows[groupings[by]].items[index];
    struct row_figures figures = row_figures(sums, found, FIGURE_UNKNOWN);
    infer_stats_row ours = {
        .name = found->label.name,
        .members = found->label.members,
        .backend = found->label.backend,
        .kernel = found->label.kernel,
        .type = found->label.type,
        .role = found->label.role,
        .shape = found->label.shape,
        .tensor = found->label.tensor,
        .count = found->count,
        .timed = figures.timed,
        .dispatches = found->dispatches,
        .flops = found->flops,
        .bytes = found->bytes,
        .total_ns = figures.total_ns,
        .mean_ns = figures.mean_ns,
        .p50_ns = figures.p50_ns,
        .p99_ns = figures.p99_ns,
        .layer = found->label.layer,
        .approximate = figures.marks & (MARK_APPROXIMATE | MARK_ESTIMATED),
        .flops_bound = figures.marks & MARK_FLOPS_BOUND,
        .bytes_bound = figures.marks & MARK_BYTES_BOUND,
    };
    return sized_write(row, &ours, sizeof ours);
}

infer_status infer_stats_count_fusions(infer_context *context, size_t *count)
{
    struct statistics *statistics;
    TRY(open_statistics(context, &statistics));
    if (!count)
        return FAIL(INFER_ERROR_ARGUMENT, "the count to fill is NULL");
    *count = statistics->kept->fusions.count;
    return INFER_OK;
}

infer_status infer_stats_get_fusion(infer_context *context, size_t index, infer_stats_fusion *fusion)
{
    struct statistics *statistics;
    TRY(open_statistics(context, &statistics));
    const struct profile *profile = statistics->kept;
    if (index >= profile->fusions.count)
        return FAIL(INFER_ERROR_ARGUMENT, "there is no fusion count %zu: there are %zu", index, profile->fusions.count);
    const struct fusion_count *found = &profile->fusions.items[index];
    infer_stats_fusion ours = {
        .pattern = found->pattern, .reason = *found->reason ? found->reason : NULL, .count = found->count};
    return sized_write(fusion, &ours, sizeof ours);
}

infer_status infer_stats_reset(infer_context *context)
{
    struct statistics *statistics = NULL;
    infer_status status = open_statistics(context, &statistics);
    if (!statistics || !statistics->kept)
        return status;
    statistics_reset(statistics);
    return INFER_OK;
}
