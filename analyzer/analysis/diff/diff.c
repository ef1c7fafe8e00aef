/* Compares each phase, and finds what else differs between the inputs and what a reader should beware of. */
#include "analyzer/analysis/diff/internal.h"

#include <inttypes.h>

/* Mean KV lengths within this factor are alike. */
static const double LIKE_KV = 1.1;

const char *const side_names[SIDES] = {"before", "after"};
const char *const verdict_names[VERDICT_COUNT] = {"noise", "slower", "faster", "unlike", "unknown"};

static void compare_phase(struct diff *diff, enum phase which, const struct row_choice *choice)
{
    struct phase_diff *phase = &diff->phases[diff->phase_count++];
    *phase = (struct phase_diff){.phase = which, .by_nodes = true};
    for (enum side side = 0; side < SIDES; side++) {
        struct samples *samples = &diff->inputs[side].phases[which];
        statistics_prepare(samples);
        phase->sides[side] = (struct phase_side){
            .samples = samples,
            .mean_tokens = samples->tokens > 0 ? per_run(samples, samples->tokens) : NAN,
            .mean_kv = samples->kv > 0 ? per_run(samples, samples->kv) : NAN,
            .gap_p50_ns = histogram_percentile(&diff->inputs[side].summary.profile->phases[which].gaps, 50),
        };
        phase->inferred |= samples->inferred;
        phase->by_nodes &= !samples->lacks_graph;
    }
    /* The verdict comes from rows by shape, so that it does not depend on --by. */
    phase->rows = rows_build(phase, BY_SHAPE, diff->inputs[BEFORE].summary.profile);
    judge_phase(phase);
    if (diff->by != BY_SHAPE) {
        g_ptr_array_unref(phase->rows);
        phase->rows = rows_build(phase, diff->by, diff->inputs[BEFORE].summary.profile);
        judge_rows(phase, diff->by);
    }
    rows_choose(phase, choice);
}

static int compare_verdicts(const void *a, const void *b)
{
    static const int ranks[VERDICT_COUNT] = {[VERDICT_NOISE] = 1, [VERDICT_UNLIKE] = 2, [VERDICT_UNKNOWN] = 3};
    const struct phase_diff *left = a;
    const struct phase_diff *right = b;
    int order = ranks[left->verdict] - ranks[right->verdict];
    return order ? order : (int)left->phase - (int)right->phase;
}

static void warn_of_device(struct diff *diff, enum side side)
{
    const struct summary *summary = &diff->inputs[side].summary;
    for (size_t i = 0; i < summary->contexts.count; i++)
        if (summary->contexts.items[i].runs && *summary->contexts.items[i].event.device)
            return;
    diagnostics_warn(&diff->diagnostics, "%s does not name its device, so another one would go unnoticed",
                     side_names[side]);
}

static void take_diagnostics(struct diff *diff, enum side side)
{
    const struct diagnostics *from = &diff->inputs[side].diagnostics;
    const struct diagnostics *other = &diff->inputs[!side].diagnostics;
    struct diagnostics *to = &diff->diagnostics;
    to->damaged |= from->damaged;
    to->loss.runs += from->loss.runs;
    to->loss.undefined_runs += from->loss.undefined_runs;
    to->loss.partial_runs += from->loss.partial_runs;
    to->loss.events += from->loss.events;
    to->loss.packets += from->loss.packets;
    g_autoptr(GHashTable) others = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < other->warnings.count; i++)
        g_hash_table_add(others, other->warnings.items[i]);
    for (size_t i = 0; i < from->warnings.count; i++) {
        bool shared = g_hash_table_contains(others, from->warnings.items[i]);
        if (!shared || side == BEFORE)
            diagnostics_warn(to, "%s: %s", shared ? "both" : side_names[side], from->warnings.items[i]);
    }
    for (enum phase phase = PHASE_WARMUP + 1; phase < PHASE_COUNT; phase++)
        if (diff->inputs[side].phases[phase].runs && !diff->inputs[!side].phases[phase].runs)
            diagnostics_warn(to, "%s is not compared: it has runs only %s", phase_names[phase], side_names[side]);
}

static void warn_of_work(struct diagnostics *diagnostics, const struct phase_diff *phase)
{
    const char *name = phase_names[phase->phase];
    const struct phase_side *before = &phase->sides[BEFORE];
    const struct phase_side *after = &phase->sides[AFTER];
    if (differ_by(before->mean_tokens, after->mean_tokens, LIKE_TOKENS))
        diagnostics_warn(diagnostics, "%s: the runs are not like for like, with %.4g tokens each before and %.4g after",
                         name, before->mean_tokens, after->mean_tokens);
    else if (differ_by(before->mean_kv, after->mean_kv, LIKE_KV))
        diagnostics_warn(diagnostics,
                         "%s: attention is not like for like, with a mean KV length of %.6g before and %.6g after",
                         name, round(before->mean_kv * 10) / 10, round(after->mean_kv * 10) / 10);
    else if (differ_by(1, phase->kv_growth, LIKE_KV))
        diagnostics_warn(diagnostics, "%s: attention is not like for like, with %.3g times the FLOPs after", name,
                         phase->kv_growth);
    if (!phase->work_moved)
        return;
    g_autofree char *share = g_strdup_printf("only %.0f%% of the matmul work", floor(phase->lesser_work * 100));
    diagnostics_warn(diagnostics,
                     "%s: %s, a %s has %s that it has %s: unless the model or the batch differs, the rest went to "
                     "the CPU or another device, and is in no row",
                     name, side_names[phase->lesser_side], phase->unit == UNIT_TOKEN ? "token" : "run",
                     isnan(phase->lesser_work) ? "none of the attention" : share, side_names[!phase->lesser_side]);
}

static void warn_of_samples(struct diagnostics *diagnostics, const struct phase_diff *phase, enum side side)
{
    const struct samples *samples = phase->sides[side].samples;
    const char *name = phase_names[phase->phase];
    if (samples->slow_runs > samples->runs / 4 && samples->runs >= FEWEST_RUNS)
        diagnostics_warn(diagnostics,
                         "%s: %" PRIu64 " of %" PRIu64 " runs %s were slow, and the rows leave them out: was the "
                         "device warm, and free of other work?",
                         name, samples->slow_runs, samples->runs, side_names[side]);
    if (!isnan(phase->steady_margin_ns) && isnan(row_margin(&(struct residuals){0}, samples)))
        diagnostics_warn(diagnostics,
                         "%s: only %" PRIu64 " of %" PRIu64 " runs %s were timed step by step, which is too few to "
                         "judge rows: record for longer, or with INFER_TRACE_BUDGET=100",
                         name, samples->timed, samples->runs, side_names[side]);
}

void diff_compare(struct diff *diff, unsigned phases, const struct row_choice *choice)
{
    diff->by = diff->inputs[BEFORE].by;
    for (enum phase phase = 0; phase < PHASE_COUNT; phase++)
        if (phases >> phase & 1 && diff->inputs[BEFORE].phases[phase].runs && diff->inputs[AFTER].phases[phase].runs)
            compare_phase(diff, phase, choice);
    qsort(diff->phases, diff->phase_count, sizeof *diff->phases, compare_verdicts);
    take_diagnostics(diff, BEFORE);
    take_diagnostics(diff, AFTER);
    warn_of_device(diff, BEFORE);
    warn_of_device(diff, AFTER);
    differences_find(&diff->differences, &diff->inputs[BEFORE].summary, &diff->inputs[AFTER].summary);
    const struct phase_side *sides = diff->phases[0].sides;
    if (diff->phase_count && sides[BEFORE].samples->logged != sides[AFTER].samples->logged)
        diagnostics_warn(&diff->diagnostics,
                         "a log and a trace are timed differently: the same work takes longer in a log");
    for (const struct phase_diff *phase = diff->phases; phase < diff->phases + diff->phase_count; phase++) {
        warn_of_work(&diff->diagnostics, phase);
        warn_of_samples(&diff->diagnostics, phase, BEFORE);
        warn_of_samples(&diff->diagnostics, phase, AFTER);
    }
}

void diff_clear(struct diff *diff)
{
    for (size_t i = 0; i < diff->phase_count; i++) {
        g_ptr_array_unref(diff->phases[i].shown);
        g_ptr_array_unref(diff->phases[i].rows);
    }
    diagnostics_clear(&diff->diagnostics);
    diff_input_clear(&diff->inputs[BEFORE]);
    diff_input_clear(&diff->inputs[AFTER]);
}
