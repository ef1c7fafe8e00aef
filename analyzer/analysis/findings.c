#include "analyzer/analysis/findings.h"

#include "analyzer/analysis/fold.h"
#include "analyzer/analysis/largest.h"
#include "analyzer/analysis/roofline/limit.h"
#include "analyzer/base/message.h"
#include "tracepoints/base/plain_text.h"
#include "tracepoints/table/summary.h"

/* A smaller part of a phase is not worth a sentence. */
enum { LEAST_PERCENT = 5, OPS_PER_PHASE = 2 };

struct search {
    struct top_findings found;
    struct profile *folded;
    enum phase phase;
    uint64_t phase_ns;
};

struct speed phase_speed(const struct phase_profile *phase)
{
    struct phase_figures totals = phase_figures(phase);
    bool by_wall_time = totals.elapsed_ns != FIGURE_UNKNOWN;
    uint64_t ns = by_wall_time ? totals.elapsed_ns : totals.whole_ns;
    double done = (double)(phase->tokens ? phase->tokens : phase->runs);
    if (!by_wall_time)
        done *= (double)runs_with_times(phase) / (double)phase->runs;
    return (struct speed){ns ? done / known_or_nan(ns) * 1e9 : NAN, phase->tokens, by_wall_time, ns};
}

static double percent_of_phase(const struct search *search, uint64_t ns)
{
    return search->phase_ns ? 100 * known_or_nan(ns) / known_or_nan(search->phase_ns) : NAN;
}

/* Returns whether it was worth saying. */
PRINTF_LIKE(3) static bool offer(struct search *search, uint64_t stake_ns, const char *format, ...)
{
    if (!(percent_of_phase(search, stake_ns) >= LEAST_PERCENT))
        return false;
    struct finding finding = {search->phase, stake_ns, ""};
    va_list args;
    va_start(args, format);
    vsnprintf(finding.text, sizeof finding.text, format, args);
    va_end(args);
    plain_text_fix(finding.text);
    KEEP_LARGEST(search->found.items, search->found.count, finding, stake_ns);
    return true;
}

static void offer_part(struct search *search, uint64_t ns, const char *where)
{
    offer(search, ns, "%.0f%% of the time %s", percent_of_phase(search, ns), where);
}

static void offer_op(struct search *search, const struct row_figures *op, const struct phase_table *shapes)
{
    const struct row_figures *most = shapes->rows;
    while (most < shapes->rows + shapes->count - 1 &&
           (most->label.name != op->label.name || most->label.backend != op->label.backend))
        most++;
    char name[PAGE_LINE_MAX];
    summary_name_row(name, most->row, BY_SHAPE);
    double percent = percent_of_phase(search, op->total_ns);
    if (most->total_ns == op->total_ns)
        offer(search, op->total_ns, "%.0f%% of the time goes to %s", percent, name);
    else
        offer(search, op->total_ns, "%.0f%% of the time goes to %s, above all to%s (%.0f%%)", percent, op->label.name,
              name + strnlen(op->label.name, strlen(name)), percent_of_phase(search, most->total_ns));
}

static void offer_ops(struct search *search, bool by_time)
{
    struct phase_table ops = profile_table(search->folded, search->phase, BY_OP, &(struct row_choice){0});
    struct phase_table shapes = profile_table(search->folded, search->phase, BY_SHAPE, &(struct row_choice){0});
    need_memory(ops.rows && shapes.rows);
    uint64_t cpu_ns = 0;
    for (size_t i = 0; i < ops.count && ops.rows[i].total_ns != FIGURE_UNKNOWN; i++) {
        if (by_time && i < OPS_PER_PHASE)
            offer_op(search, &ops.rows[i], &shapes);
        if (ops.sums->has_vulkan_steps && strcmp(ops.rows[i].label.backend, "cpu") == 0)
            cpu_ns = figure_add(cpu_ns, ops.rows[i].total_ns);
    }
    offer_part(search, cpu_ns, "goes to ops that run on the CPU, and not on the device");
    free(ops.rows);
    free(shapes.rows);
}

/* One sentence covers them all, and names the one that spills the most. */
static void offer_spills(struct search *search, const struct summary *summary)
{
    struct phase_table shapes = profile_table(summary->profile, search->phase, BY_SHAPE, &(struct row_choice){0});
    need_memory(shapes.rows);
    summary_describe_kernels(summary, &shapes);
    struct kernel_event most = {0};
    uint64_t ns = 0;
    for (const struct row_figures *row = shapes.rows; row < shapes.rows + shapes.count; row++) {
        if (!row->compiled.spills || row->compiled.spills == FIGURE_UNKNOWN || row->total_ns == FIGURE_UNKNOWN)
            continue;
        ns = figure_add(ns, row->total_ns);
        most = row->compiled.spills > most.spills ? row->compiled : most;
    }
    if (most.spills) /* the layer's names go on with a hash and the constants */
        offer(search, ns, "%.0f%% of the time goes to kernels that spill registers, above all %.*s (%s)",
              percent_of_phase(search, ns), (int)strcspn(most.kernel, " "), most.kernel,
              count_text(most.spills, "spill").text);
    free(shapes.rows);
}

static void offer_delays(struct search *search, const struct run_analysis *analysis)
{
    const struct phase_profile *phase = &search->folded->phases[search->phase];
    struct phase_figures totals = phase_figures(phase);
    offer_part(search, phase->wait_ns, "passes on the host between the runs of a request, as in sampling");
    offer_part(search, totals.idle_ns, "the device is idle inside a run, waiting for the host");
    offer_part(search, totals.unattributed_ns, "is work that no row accounts for");
    if (phase->spans.count == phase->runs && totals.wall_ns != FIGURE_UNKNOWN && totals.wall_ns > totals.span_ns)
        offer_part(search, totals.wall_ns - totals.span_ns, "goes to starting runs and waiting for them to end");
    const struct delay *stalled = &analysis->stalled[search->phase];
    offer(search, stalled->ns, "stalls, such as building plans and pipelines, held up %s",
          count_text(stalled->runs, "run").text);
    const struct delay *slow = &analysis->slowest.by_phase[search->phase];
    offer(search, slow->ns, "%s took over 1.5 times as long as like runs", count_text(slow->runs, "run").text);
}

static bool offer_gain(struct search *search, const struct gain *gain)
{
    char name[PAGE_LINE_MAX];
    summary_name_row(name, gain->figures.row, BY_SHAPE);
    uint64_t ns = (uint64_t)fmin(gain->whole_ns, 0x1p62);
    if (gain->limit.bound == BOUND_NONE)
        return offer(search, ns, "%s is far from all of the device's limits", name);
    return offer(search, ns, "%s reaches %.0f%% of its %s limit", name, 100 * gain->limit.share,
                 bound_names[gain->limit.bound]);
}

struct top_findings find_top_findings(const struct summary *summary, const struct run_analysis *runs,
                                      const struct peaks *peaks)
{
    struct search search = {.folded = profile_fold(summary->profile)};
    struct gain gains[GAINS_SHOWN];
    size_t gain_count = largest_gains(peaks, search.folded, BY_SHAPE, gains);
    for (; search.phase < PHASE_COUNT; search.phase++) {
        if (!phase_matters(search.folded, search.phase))
            continue;
        search.phase_ns = phase_speed(&search.folded->phases[search.phase]).time_ns;
        bool has_gains = false; /* what an op could win says more than what it takes */
        for (size_t i = 0; i < gain_count; i++)
            has_gains |= gains[i].phase == search.phase && offer_gain(&search, &gains[i]);
        offer_ops(&search, !has_gains);
        offer_spills(&search, summary);
        offer_delays(&search, runs);
    }
    profile_free(search.folded);
    return search.found;
}
