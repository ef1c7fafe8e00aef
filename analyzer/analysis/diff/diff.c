#include "analyzer/analysis/diff/diff.h"

#include <stdlib.h>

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
    phase->rows = rows_build(diff, phase, BY_SHAPE);
    judge_phase(phase, phase->rows);
    if (diff->by != BY_SHAPE) {
        g_ptr_array_unref(phase->rows);
        phase->rows = rows_build(diff, phase, diff->by);
        judge_rows(phase, phase->rows, diff->by);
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

void diff_compare(struct diff *diff, unsigned phases, const struct row_choice *choice)
{
    diff->by = diff->inputs[BEFORE].by;
    for (enum phase phase = 0; phase < PHASE_COUNT; phase++)
        if (phases >> phase & 1 && diff->inputs[BEFORE].phases[phase].runs && diff->inputs[AFTER].phases[phase].runs)
            compare_phase(diff, phase, choice);
    qsort(diff->phases, diff->phase_count, sizeof *diff->phases, compare_verdicts);
    diff_warn(diff);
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
