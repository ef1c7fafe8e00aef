/* Whether a change is real. The interval covers only what varies within a recording; the effect sizes here cover
 * what stays fixed in one and differs in the next, such as the clock and where the weights lie in memory. */
#include "analyzer/analysis/diff/diff.h"

#include <math.h>
#include <stdlib.h>

enum { FEWEST_FOR_DRIFT = 5 };

static const double ROW_EFFECT = 0.03;
static const double SHARED_EFFECT = 0.08;   /* its time is only a share, of an interval or of a row */
static const double TRANSFER_EFFECT = 0.25; /* it rests on the bus, and on the host's memory */
static const double EXECUTION_EFFECT_NS = 200;
static const double IDLE_SHARE = 0.005; /* these two are of the whole run */
static const double LEAST_SHARE = 0.0002;
static const double MOST_DRIFT = 0.05;
static const double PHASE_EFFECT = 0.03;

static double ratio(double after, double before)
{
    return after == before ? 1 : after / before;
}

struct range {
    double low;
    double high;
};

static void widen(struct range *range, double value)
{
    *range = (struct range){fmin(range->low, value), fmax(range->high, value)};
}

/* Where the mix of lengths differs, what is left of one row is set against any other shape of its op. */
static bool is_paired_by_chance(const struct phase_diff *phase, const struct diff_row *row)
{
    const struct half *before = &row->halves[BEFORE];
    const struct half *after = &row->halves[AFTER];
    return phase->lengths_vary && !phase->by_nodes && phase->by == BY_SHAPE && row->change == CHANGE_KEPT &&
           before->parts.count && after->parts.count &&
           strcmp(half_main(before)->label.shape, half_main(after)->label.shape) != 0;
}

/* The factors by which the row's time could change only because the runs are of other lengths. */
static struct range workload_factors(const struct phase_diff *phase, const struct diff_row *row)
{
    const struct half *before = &row->halves[BEFORE];
    const struct half *after = &row->halves[AFTER];
    if (is_paired_by_chance(phase, row))
        return (struct range){0, INFINITY};
    struct range factors = {1, 1};
    if (phase->lengths_vary) {
        widen(&factors, ratio(after->tokens, before->tokens));
        widen(&factors, ratio(after->ops, before->ops));
    }
    double kv[SIDES];
    for (int side = 0; side < SIDES; side++)
        kv[side] = series_mean(phase->series[side], phase->series[side]->kv);
    if ((before->scatter.follows_kv || after->scatter.follows_kv) && kv[BEFORE] > 0 && kv[AFTER] > 0) {
        factors.low *= fmin(kv[AFTER] / kv[BEFORE], 1);
        factors.high *= fmax(kv[AFTER] / kv[BEFORE], 1);
    }
    return factors;
}

/* The two are independent, so they add as squares. */
static bool stands_out(double change, double margin, double threshold)
{
    return fabs(change) > hypot(margin, threshold);
}

static enum verdict direction(double change)
{
    return change > 0 ? VERDICT_SLOWER : VERDICT_FASTER;
}

static double threshold_of(const struct phase_diff *phase, const struct diff_row *row)
{
    const struct half *before = &row->halves[BEFORE];
    const char *ops = row_label(row)->members;
    bool transfer = strcmp(ops, "UPLOAD") == 0 || strcmp(ops, "DOWNLOAD") == 0;
    bool shared = row->overlaps || row_is_apportioned(row);
    double effect = transfer || row->kind != SITE_STEP ? TRANSFER_EFFECT : shared ? SHARED_EFFECT : ROW_EFFECT;
    effect += phase->drift * row_change(row) > 0 ? fmin(fabs(phase->drift), MOST_DRIFT) : 0;
    double own = effect * before->ns + EXECUTION_EFFECT_NS * fmin(before->count, row->halves[AFTER].count);
    return fmax(own, phase_steady_ns(phase) * (row->kind == SITE_STEP ? LEAST_SHARE : IDLE_SHARE));
}

static void judge_row(const struct phase_diff *phase, struct diff_row *row)
{
    row->margin_ns = row->threshold_ns = NAN;
    row->verdict = VERDICT_UNKNOWN;
    if (row->kind == SITE_SLOW_RUNS || row_is_one_sided(phase, row))
        return;
    row->margin_ns = hypot(scatter_margin(&row->halves[BEFORE].scatter, phase->series[BEFORE], true),
                           scatter_margin(&row->halves[AFTER].scatter, phase->series[AFTER], true));
    row->threshold_ns = threshold_of(phase, row);
    double change = row_change(row);
    struct range factors = workload_factors(phase, row);
    double factor = change > 0 ? factors.high : factors.low;
    double explained = isinf(factor) ? factor : row->halves[BEFORE].ns * (factor - 1);
    if (isnan(row->margin_ns))
        return;
    if (!stands_out(change, row->margin_ns, row->threshold_ns))
        row->verdict = VERDICT_NOISE;
    else if (fabs(change) > fabs(explained) && stands_out(change - explained, row->margin_ns, row->threshold_ns))
        row->verdict = direction(change);
    else
        row->verdict = VERDICT_UNLIKE;
}

static bool lengths_vary(const struct phase_diff *phase)
{
    uint32_t least = UINT32_MAX;
    uint32_t most = 0;
    for (int side = 0; side < SIDES; side++) {
        for (size_t i = 0; i < SIZE_CLASSES; i++) {
            const struct token_range *size = &phase->series[side]->sizes[i];
            if (size->most) { /* 0 is a count that is not known */
                least = (uint32_t)min_u64(least, size->least ? size->least : size->most);
                most = (uint32_t)max_u64(most, size->most);
            }
        }
    }
    return least < most;
}

static double phase_margin(const struct phase_diff *phase, int side)
{
    const struct series *series = phase->series[side];
    struct scatter whole = {0};
    for (size_t i = 0; i < series->sites.all.count; i++)
        scatter_add(&whole, site_at(series, i), 1);
    return scatter_margin(&whole, series, false);
}

static bool find_drift(struct phase_diff *phase)
{
    double *changes = calloc(phase->rows.all.count + 1, sizeof *changes);
    if (!changes)
        return false;
    size_t count = 0;
    for (size_t i = 0; i < phase->rows.all.count; i++) {
        const struct diff_row *row = row_at(phase, i);
        if (row->kind == SITE_STEP && row->change == CHANGE_KEPT && row->halves[BEFORE].ns > 0)
            changes[count++] = row_change(row) / row->halves[BEFORE].ns;
    }
    phase->drift = count < FEWEST_FOR_DRIFT ? NAN : quantile(changes, count, 0.5);
    free(changes);
    return true;
}

bool judge_phase(struct phase_diff *phase)
{
    if (!find_drift(phase))
        return false;
    phase->lengths_vary = lengths_vary(phase);
    double flagged = 0;
    double unlike = 0;
    for (size_t i = 0; i < phase->rows.all.count; i++) {
        struct diff_row *row = row_at(phase, i);
        judge_row(phase, row);
        bool spanned = phase->series[BEFORE]->has_spans && phase->series[AFTER]->has_spans;
        if (row->kind == SITE_SLOW_RUNS || (row->kind == SITE_IDLE && !spanned))
            continue;
        struct range factors = workload_factors(phase, row);
        bool unjudged = row->verdict == VERDICT_UNKNOWN &&
                        (row_change(row) > 0 ? factors.high > 1 + ROW_EFFECT : factors.low < 1 - ROW_EFFECT);
        *(row->verdict == VERDICT_UNLIKE || unjudged ? &unlike : &phase->steady_change_ns) += row_change(row);
        flagged += verdict_is_change(row->verdict) ? row_change(row) : 0;
    }
    double change = phase->steady_change_ns;
    double threshold = PHASE_EFFECT * phase_steady_ns(phase);
    phase->margin_ns = hypot(phase_margin(phase, BEFORE), phase_margin(phase, AFTER));
    if (stands_out(change, phase->margin_ns, threshold))
        phase->significant_ns = change;
    else if (flagged * change > 0) /* a small change is real as far as real rows explain it */
        phase->significant_ns = copysign(fmin(fabs(flagged), fabs(change)), change);
    if (phase->significant_ns != 0)
        phase->verdict = direction(change);
    else if (isnan(phase->margin_ns))
        phase->verdict = VERDICT_UNKNOWN;
    else
        phase->verdict = fabs(unlike) > threshold ? VERDICT_UNLIKE : VERDICT_NOISE;
    return true;
}

void judge_regrouped(struct phase_diff *phase, const struct phase_diff *judged)
{
    phase->lengths_vary = judged->lengths_vary;
    phase->drift = judged->drift;
    phase->steady_change_ns = judged->steady_change_ns;
    phase->margin_ns = judged->margin_ns;
    phase->significant_ns = judged->significant_ns;
    phase->verdict = judged->verdict;
    for (size_t i = 0; i < phase->rows.all.count; i++)
        judge_row(phase, row_at(phase, i));
}
