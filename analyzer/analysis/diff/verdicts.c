/* Tells a real change from noise, and from a difference in the work. A phase's verdict is about wall time per token,
 * for equal work, or there is none. */
#include "analyzer/analysis/diff/internal.h"

/* An interval covers only what varies within a recording. These effect sizes cover what stays fixed in one and differs
 * in the next, such as the clock and where the weights lie in memory. */
static const double ROW_EFFECT = 0.03;
static const double SHARED_EFFECT = 0.08;   /* its time is only a share, of an interval or of a row */
static const double TRANSFER_EFFECT = 0.25; /* it rests on the bus, and on the host's memory */
static const double EXECUTION_EFFECT_NS = 200;
static const double IDLE_SHARE = 0.005; /* these two are of the whole run */
static const double LEAST_SHARE = 0.0002;
static const double MOST_MEDIAN_EFFECT = 0.05;
static const double DEVICE_EFFECT = 0.03;
static const double HOST_EFFECT = 0.1;

/* Within these factors, prompts and the FLOPs of a token are equal work. */
static const double LIKE_PROMPTS = 1.1;
static const double LIKE_WORK = 1.01;

/* No user would miss such a difference, by its factor and its sum over a recording. */
static const double GLARING_FACTOR = 1.5;
static const double GLARING_NS = 200e6;
/* With its stalls and slow runs, a recording may go against the verdict by this factor. */
static const double CONTRARY_FACTOR = 1.05;

enum { FEWEST_FOR_MEDIAN = 5 };

static double ratio(double after, double before)
{
    return after == before ? 1 : after / before;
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

struct range {
    double low;
    double high;
};

static struct range widen(struct range range, double value)
{
    return (struct range){fmin(range.low, value), fmax(range.high, value)};
}

/* The factors by which the row's time could change only because its work differs. */
static struct range work_factors(const struct phase_diff *phase, const struct diff_row *row, enum grouping by)
{
    const struct row_side *before = &row->sides[BEFORE];
    const struct row_side *after = &row->sides[AFTER];
    /* Without a graph, nothing says that two shapes of one op did the same work. */
    if (phase->lengths_vary && !phase->by_nodes && by == BY_SHAPE && row->status == ROW_KEPT &&
        strcmp(before->costliest->label.shape, after->costliest->label.shape) != 0)
        return (struct range){0, INFINITY};
    struct range factors = {1, 1};
    if (phase->lengths_vary)
        factors = widen(widen(factors, ratio(after->tokens, before->tokens)), ratio(after->ops, before->ops));
    double kv = phase->kv_growth;
    if (before->residuals.follows_kv || after->residuals.follows_kv)
        factors = (struct range){factors.low * fmin(kv, 1), factors.high * fmax(kv, 1)};
    return factors;
}

static double threshold_of(const struct phase_diff *phase, const struct diff_row *row)
{
    bool transfer = strcmp(row->label->members, "UPLOAD") == 0 || strcmp(row->label->members, "DOWNLOAD") == 0;
    bool shared = row->overlaps || row->apportioned;
    double effect = transfer || row->kind != ROW_OP ? TRANSFER_EFFECT : shared ? SHARED_EFFECT : ROW_EFFECT;
    if (phase->median_row_share * row->time.change_ns > 0)
        effect += fmin(fabs(phase->median_row_share), MOST_MEDIAN_EFFECT);
    double executions = fmin(row->sides[BEFORE].count, row->sides[AFTER].count);
    double steady_ns = phase->span.ns[BEFORE] - phase->sides[BEFORE].samples->slow_ns;
    return fmax(effect * row->time.ns[BEFORE] + EXECUTION_EFFECT_NS * executions,
                steady_ns * (row->kind == ROW_OP ? LEAST_SHARE : IDLE_SHARE));
}

/* Its executions went to the CPU or came from there; or only one side ran its test. */
static bool has_moved(const struct phase_diff *phase, const struct diff_row *row)
{
    const struct row_side *sides = row->sides;
    return (phase->work_moved || phase->unit == UNIT_TEST) && row->kind == ROW_OP && row->status != ROW_FUSED &&
           row->status != ROW_UNFUSED && differ_by(sides[BEFORE].ops, sides[AFTER].ops, LIKE_WORK);
}

static enum verdict judge_row(const struct phase_diff *phase, struct diff_row *row, enum grouping by)
{
    row->threshold_ns = NAN;
    if (row->kind == ROW_SLOW_RUNS || row->one_sided)
        return VERDICT_UNKNOWN;
    double margin = row->time.margin_ns = hypot(row_margin(&row->sides[BEFORE].residuals, phase->sides[BEFORE].samples),
                                                row_margin(&row->sides[AFTER].residuals, phase->sides[AFTER].samples));
    double threshold = row->threshold_ns = threshold_of(phase, row);
    double change = row->time.change_ns;
    if (has_moved(phase, row))
        return VERDICT_UNLIKE;
    if (isnan(margin))
        return VERDICT_UNKNOWN;
    if (!stands_out(change, margin, threshold)) /* the same time for other tokens is no sign that nothing changed */
        return phase->lengths_vary && row->kind == ROW_OP &&
                       differ_by(row->sides[BEFORE].tokens, row->sides[AFTER].tokens, LIKE_PROMPTS)
                   ? VERDICT_UNLIKE
                   : VERDICT_NOISE;
    struct range factors = work_factors(phase, row, by);
    double factor = change > 0 ? factors.high : factors.low;
    double explained = isinf(factor) ? factor : row->time.ns[BEFORE] * (factor - 1);
    bool is_real = fabs(change) > fabs(explained) && stands_out(change - explained, margin, threshold);
    return is_real ? direction(change) : VERDICT_UNLIKE;
}

void judge_rows(const struct phase_diff *phase, enum grouping by)
{
    for (size_t i = 0; i < phase->rows->len; i++) {
        struct diff_row *row = phase->rows->pdata[i];
        row->verdict = judge_row(phase, row, by);
    }
}

/* Sums the rows, and finds the median one. */
static void sum_rows(struct phase_diff *phase)
{
    g_autofree double *shares = g_new(double, phase->rows->len + 1);
    size_t count = 0;
    double ns[SIDES] = {0};
    for (size_t i = 0; i < phase->rows->len; i++) {
        const struct diff_row *row = phase->rows->pdata[i];
        ns[BEFORE] += row->time.ns[BEFORE];
        ns[AFTER] += row->time.ns[AFTER];
        if (row->kind == ROW_OP && row->status == ROW_KEPT && !isnan(row->time.change_share))
            shares[count++] = row->time.change_share;
    }
    phase->median_row_share = count < FEWEST_FOR_MEDIAN ? NAN : quantile(shares, count, 0.5);
    phase->span = time_change_of(ns[BEFORE], ns[AFTER]);
    phase->steady_margin_ns =
        hypot(span_margin(phase->sides[BEFORE].samples), span_margin(phase->sides[AFTER].samples));
}

/* Sets steady_change_ns. Returns the change per run of the rows that are slower or faster. */
static double sum_changes(struct phase_diff *phase)
{
    bool has_spans = phase->sides[BEFORE].samples->has_spans && phase->sides[AFTER].samples->has_spans;
    double flagged = 0;
    for (size_t i = 0; i < phase->rows->len; i++) {
        const struct diff_row *row = phase->rows->pdata[i];
        double change = row->time.change_ns;
        if (row->kind == ROW_SLOW_RUNS || (row->kind == ROW_IDLE && !has_spans) || row->verdict == VERDICT_UNLIKE)
            continue;
        struct range factors = work_factors(phase, row, BY_SHAPE);
        bool may_be_unlike = change > 0 ? factors.high > 1 + ROW_EFFECT : factors.low < 1 - ROW_EFFECT;
        phase->steady_change_ns += row->verdict == VERDICT_UNKNOWN && may_be_unlike ? 0 : change;
        flagged += verdict_is_change(row->verdict) ? change : 0;
    }
    return flagged;
}

static void measure(const struct phase_diff *phase, struct phase_side *side)
{
    const struct samples *samples = side->samples;
    uint64_t prompts = samples->last_parts ? MIN(samples->starts, samples->last_parts) : samples->starts;
    bool has_prompts = phase->phase == PHASE_PREFILL && phase->unit == UNIT_TOKEN;
    side->units = phase->unit == UNIT_TOKEN ? side->mean_tokens : 1;
    side->prompt_tokens = has_prompts ? samples->tokens / (double)MAX(prompts, 1) : side->mean_tokens;
    side->position = samples->positions > 0 ? samples->positions / samples->tokens : side->mean_kv;
    for (size_t i = 0; i < samples->series->len; i++) {
        const struct step_series *series = series_at(samples, i);
        double flops = per_run(samples, series->flops) / side->units;
        bool attends = label_is_attention(&series->label);
        bool follows_kv = label_follows_kv(&series->label) || (attends && samples->logged);
        side->flops += label_multiplies_weights(&series->label) ? flops : 0;
        side->attention_flops += attends ? flops : 0;
        side->kv_ns += follows_kv ? series->per_run * series->mean_ns / side->units : 0;
        side->attends |= attends;
    }
    estimate_wall_time(side, phase->has_host_time);
}

/* The factor by which the lengths differ. A prompt is the same work however it is split into runs. So are runs of one
 * size in prompts of other lengths, once the KV length is allowed for. */
static double length_mismatch(const struct phase_side *before, const struct phase_side *after)
{
    double prompts = fabs(log(after->prompt_tokens / before->prompt_tokens));
    double runs = fabs(log(after->mean_tokens / before->mean_tokens));
    bool knows_kv = !isnan(before->position + after->position);
    return isnan(prompts) ? 1 : exp(knows_kv ? fmin(prompts, runs) : prompts);
}

/* The layer and a log see only the device, so work that goes to the CPU just vanishes from their rows. */
static void find_moved_work(struct phase_diff *phase)
{
    const struct phase_side *sides = phase->sides;
    bool lacks_flops = differ_by(sides[BEFORE].flops, sides[AFTER].flops, LIKE_WORK);
    enum side lesser =
        (lacks_flops ? sides[AFTER].flops < sides[BEFORE].flops : sides[BEFORE].attends) ? AFTER : BEFORE;
    phase->work_moved = lacks_flops || sides[BEFORE].attends != sides[AFTER].attends;
    phase->lesser_side = lesser;
    phase->lesser_work = lacks_flops ? sides[lesser].flops / sides[!lesser].flops : NAN;
}

/* CPU work ahead of a request's first submit looks like a pause between requests. */
static bool may_hide_work(const struct phase_diff *phase)
{
    const struct phase_side *lesser = &phase->sides[phase->lesser_side];
    const struct samples *samples = lesser->samples;
    return !phase->has_host_time || phase->unit != UNIT_TOKEN ||
           (samples->starts > samples->runs / 4 &&
            per_run(samples, samples->pause_ns) > HOST_EFFECT * lesser->wall_ns * lesser->units);
}

/* Sets the wall times, and the verdict that they would give for equal work. */
static void compare_wall_times(struct phase_diff *phase, double mismatch, double flagged)
{
    const struct phase_side *before = &phase->sides[BEFORE];
    const struct phase_side *after = &phase->sides[AFTER];
    double growth = before->samples->logged ? phase->kv_growth : after->position / before->position;
    struct range by_kv = widen((struct range){0, 0}, before->kv_ns * (growth - 1));
    double kv_ns = CLAMP(after->kv_ns - before->kv_ns, by_kv.low, by_kv.high);
    double whole = before->wall_ns;
    double change = after->wall_ns - whole - kv_ns;
    double margin = hypot(before->margin_ns, after->margin_ns);
    double threshold =
        (DEVICE_EFFECT + mismatch - 1) * whole + (HOST_EFFECT - DEVICE_EFFECT) * fmax(before->host_ns, 0);
    double significant = stands_out(change, margin, threshold) ? change : 0;
    /* A change that is too small for that is real as far as changed rows explain it. */
    if (significant == 0 && flagged * change > 0 && fmin(fabs(flagged), fabs(change)) > margin)
        significant = copysign(fmin(fabs(flagged), fabs(change)), change);
    phase->wall = (struct time_change){{whole, after->wall_ns}, change, change / whole, margin};
    phase->kv_share = kv_ns / whole;
    phase->kv_differs = fabs(phase->kv_share) >= 0.0005;
    phase->margin_share = margin / whole;
    phase->exceeds_margin = fabs(change) > margin;
    phase->significant_share = significant / whole;
    phase->significant_ns = significant * before->units;
    phase->verdict = significant != 0 ? direction(change) : fabs(kv_ns) > threshold ? VERDICT_UNLIKE : VERDICT_NOISE;
}

/* Whether the runs, stalls included, show a plain difference that the verdict would deny. */
static bool denies_the_obvious(const struct phase_diff *phase, double change)
{
    double before = phase->sides[BEFORE].with_stalls_ns;
    const struct phase_side *slower = &phase->sides[change > 0 ? AFTER : BEFORE];
    if (verdict_is_change(phase->verdict))
        return phase->verdict != direction(change) && differ_by(before, before + change, CONTRARY_FACTOR);
    return differ_by(1, 1 + phase->wall.change_share, GLARING_FACTOR) ||
           (differ_by(before, before + change, GLARING_FACTOR) &&
            fabs(change) * slower->units * (double)slower->samples->runs > GLARING_NS);
}

static bool ran_other_tests(const struct phase_diff *phase)
{
    bool other = phase->sides[BEFORE].samples->repeats_ops != phase->sides[AFTER].samples->repeats_ops;
    for (size_t i = 0; phase->unit == UNIT_TEST && i < phase->rows->len; i++)
        other |= has_moved(phase, phase->rows->pdata[i]);
    return other;
}

void judge_phase(struct phase_diff *phase)
{
    const struct samples *before = phase->sides[BEFORE].samples;
    const struct samples *after = phase->sides[AFTER].samples;
    phase->lengths_vary =
        before->tokens_vary || after->tokens_vary ||
        (before->latest_tokens && after->latest_tokens && before->latest_tokens != after->latest_tokens);
    phase->has_host_time = !before->lacks_host_time && !after->lacks_host_time;
    phase->unit = before->repeats_ops && after->repeats_ops     ? UNIT_TEST
                  : before->lacks_tokens || after->lacks_tokens ? UNIT_RUN
                                                                : UNIT_TOKEN;
    struct phase_side *sides = phase->sides;
    measure(phase, &sides[BEFORE]);
    measure(phase, &sides[AFTER]);
    bool by_flops = before->logged && after->logged && sides[BEFORE].attention_flops * sides[AFTER].attention_flops > 0;
    phase->kv_growth = by_flops ? sides[AFTER].attention_flops / sides[BEFORE].attention_flops
                                : sides[AFTER].mean_kv / sides[BEFORE].mean_kv;
    double mismatch = length_mismatch(&sides[BEFORE], &sides[AFTER]);
    if (mismatch <= LIKE_PROMPTS && before->logged == after->logged && !(phase->by_nodes && phase->unit == UNIT_TOKEN))
        find_moved_work(phase);
    sum_rows(phase);
    judge_rows(phase, BY_SHAPE);
    double flagged = sum_changes(phase) / sides[BEFORE].units;
    bool like_runs = !differ_by(sides[BEFORE].units, sides[AFTER].units, LIKE_TOKENS) && !phase->work_moved;
    compare_wall_times(phase, mismatch, like_runs ? flagged : 0);
    double stalled_change =
        sides[AFTER].with_stalls_ns - sides[BEFORE].with_stalls_ns - phase->kv_share * sides[BEFORE].wall_ns;

    const struct {
        bool holds;
        enum verdict verdict;
        const char *reason;
    } doubts[] = {
        {isnan(phase->margin_share), VERDICT_UNKNOWN, "that takes 6 steady runs on each side"},
        {ran_other_tests(phase), VERDICT_UNLIKE, "the two did not test the same ops"},
        {mismatch > LIKE_PROMPTS, VERDICT_UNLIKE, "its runs differ in length"},
        {before->logged != after->logged, VERDICT_UNLIKE, "a log and a trace are timed differently"},
        {!phase->has_host_time && !before->logged, VERDICT_UNKNOWN, "detail events alone have no host time"},
        {phase->work_moved && may_hide_work(phase), VERDICT_UNLIKE, "some of the work is timed on one side only"},
        {denies_the_obvious(phase, stalled_change), VERDICT_UNKNOWN, "its runs are too uneven: record for longer"},
    };
    G_STATIC_ASSERT(FEWEST_RUNS == 6);
    for (size_t i = 0; !phase->not_judged && i < LENGTH_OF(doubts); i++) {
        if (doubts[i].holds) {
            phase->verdict = doubts[i].verdict;
            phase->not_judged = doubts[i].reason;
            phase->significant_share = phase->significant_ns = NAN;
            phase->uneven_share = i == LENGTH_OF(doubts) - 1 ? stalled_change / sides[BEFORE].with_stalls_ns : 0;
        }
    }
    double median = phase->median_row_share;
    phase->median_row_explains = verdict_is_change(phase->verdict) && !phase->lengths_vary && !phase->work_moved &&
                                 fabs(median) >= 0.02 && median / phase->significant_share >= 1.0 / 3;
}
