/* Finds the slow runs of one input, the means of the others, and their intervals. doc/tuning.md gives the rules. */
#include "analyzer/analysis/diff/internal.h"

/* Neighbouring runs drift together, so an interval comes from the means of a few long stretches of them. */
enum { STRETCHES = 12, FEWEST_STRETCHES = 3 };
static const double MOST_CORRELATION = 0.8;

/* Student's t for 99%, from one degree of freedom. */
static const double student[STRETCHES - 1] = {63.657, 9.925, 5.841, 4.604, 4.032, 3.707,
                                              3.499,  3.355, 3.250, 3.169, 3.106};

/* A bin or a series is slow at these multiples of its lower quartile. */
static const double SLOW_BIN = 1.15;
static const double SLOW_SERIES = 1.1;
/* A bin is slow throughout if the series with this share of its time are. */
static const double THROUGHOUT_SHARE = 0.75;

/* A delay on the host that makes runs take so many times as long is no drift. */
static const double DELAYED_RUN = 1.5;

enum { FEWEST_BINS = 3, RARE_BINS = 2, BINS_PER_RARE = 8 };

static int compare_values(const void *a, const void *b)
{
    return COMPARE(*(const double *)a, *(const double *)b);
}

double quantile(double *values, size_t count, double rank)
{
    qsort(values, count, sizeof *values, compare_values);
    return count ? values[(size_t)(rank * (double)(count - 1))] : 0;
}

static double ratio_at(const double *amounts, const double *per, uint64_t bins, double rank)
{
    double ratios[BINS];
    size_t count = 0;
    for (size_t b = 0; b < BINS; b++)
        if (per[b] > 0 && bins >> b & 1)
            ratios[count++] = amounts[b] / per[b];
    return quantile(ratios, count, rank);
}

/* The lower quartile over the bins. */
static double usual_ratio(const double *amounts, const double *per)
{
    return ratio_at(amounts, per, UINT64_MAX, 0.25);
}

static double sum_over(const double *values, uint64_t bins)
{
    double sum = 0;
    for (size_t b = 0; b < BINS; b++)
        sum += bins >> b & 1 ? values[b] : 0;
    return sum;
}

/* Where one series has runs of many lengths, a bin may be slow only because its runs were longer. */
static bool can_tell_slow_bins(const struct samples *samples)
{
    for (size_t i = 0; i < SIZE_CLASSES; i++)
        if (samples->sizes[i].most > samples->sizes[i].least * SLOW_SERIES)
            return false;
    return samples->bin_count >= FEWEST_BINS;
}

static size_t count_as_rare(const struct samples *samples)
{
    return MIN(RARE_BINS, samples->bin_count / BINS_PER_RARE);
}

/* A bin in which one kernel was slow stays, unless that is rare: it may be the regression that is sought. */
static uint64_t find_slow_bins(const struct samples *samples)
{
    double actual[BINS] = {0};
    double expected[BINS] = {0};
    double in_fixed_series[BINS] = {0}; /* attention may be slow only because the cache has grown */
    double in_slow_series[BINS] = {0};
    for (size_t i = 0; i < samples->series->len; i++) {
        const struct step_series *series = series_at(samples, i);
        double usual = usual_ratio(series->ns, series->count);
        double weight = label_follows_kv(&series->label) ? 0 : usual;
        for (size_t b = 0; b < BINS; b++) {
            double count = series->count[b];
            actual[b] += series->ns[b];
            expected[b] += usual * count;
            in_fixed_series[b] += weight * count;
            in_slow_series[b] += series->ns[b] > SLOW_SERIES * usual * count ? weight * count : 0;
        }
    }
    double limit = SLOW_BIN * usual_ratio(actual, expected);
    uint64_t throughout = 0;
    uint64_t in_part = 0;
    for (size_t b = 0; b < BINS; b++)
        if (expected[b] > 0 && actual[b] > limit * expected[b])
            *(in_slow_series[b] > THROUGHOUT_SHARE * in_fixed_series[b] ? &throughout : &in_part) |= UINT64_C(1) << b;
    return (size_t)__builtin_popcountll(in_part) <= count_as_rare(samples) ? throughout | in_part : throughout;
}

/* A slower op gets fewer blocks of its test, so each op is made to count once in every run. */
static void weigh_repeated_ops(struct samples *samples)
{
    for (size_t i = 0; i < samples->series->len; i++) {
        struct step_series *series = series_at(samples, i);
        for (size_t b = 0; series->repeats && b < BINS; b++) {
            series->ns[b] *= (double)samples->runs / (double)series->repeats;
            series->count[b] *= (double)samples->runs / (double)series->repeats;
        }
    }
}

void statistics_prepare(struct samples *samples)
{
    weigh_repeated_ops(samples);
    uint64_t slow = samples->slow_bins = can_tell_slow_bins(samples) ? find_slow_bins(samples) : 0;
    samples->slow_runs = (uint64_t)sum_over(samples->bin_runs, slow);
    for (size_t i = 0; i < samples->series->len; i++) {
        struct step_series *series = series_at(samples, i);
        uint64_t used = sum_over(series->count, ~slow) > 0 ? ~slow : slow;
        series->mean_ns = sum_over(series->ns, used) / sum_over(series->count, used);
        series->per_run = per_run(samples, sum_over(series->count, UINT64_MAX));
        samples->slow_ns +=
            per_run(samples, sum_over(series->ns, ~used) - sum_over(series->count, ~used) * series->mean_ns);
    }
}

void residuals_add(struct residuals *residuals, const struct step_series *series, double share)
{
    for (size_t b = 0; b < BINS; b++) {
        residuals->ns[b] += share * (series->ns[b] - series->count[b] * series->mean_ns);
        residuals->bins |= (uint64_t)(series->count[b] > 0) << b;
    }
    residuals->follows_kv |= label_follows_kv(&series->label);
}

struct stretch {
    double ns;
    double runs;
    double kv;
};

/* Sums the `used` bins. Each stretch begins at one of `starts`. Returns how many there are. */
static size_t form_stretches(const struct residuals *residuals, const struct samples *samples, uint64_t used,
                             uint64_t starts, struct stretch *stretches)
{
    size_t start_count = (size_t)__builtin_popcountll(starts);
    size_t count = MIN(start_count, STRETCHES);
    size_t passed = 0;
    struct stretch *stretch = stretches;
    for (size_t b = 0; start_count && b < BINS; b++) {
        if (starts >> b & 1)
            stretch = &stretches[passed++ * count / start_count];
        if (used >> b & 1) {
            stretch->ns += residuals->ns[b];
            stretch->runs += samples->bin_runs[b];
            stretch->kv += samples->bin_kv[b];
        }
    }
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (stretches[i].runs > 0)
            stretches[kept++] = stretches[i];
    return kept;
}

/* Attention grows with the cache in both inputs, and that is no noise. Returns whether it fitted a line. */
static bool remove_kv_trend(struct stretch *stretches, size_t count)
{
    struct stretch all = {0};
    for (size_t i = 0; i < count; i++) {
        all.kv += stretches[i].kv;
        all.runs += stretches[i].runs;
    }
    double product = 0;
    double square = 0;
    for (size_t i = 0; i < count; i++) {
        stretches[i].kv -= all.kv / all.runs * stretches[i].runs;
        product += stretches[i].kv * stretches[i].ns;
        square += stretches[i].kv * stretches[i].kv;
    }
    if (square < 1 || product <= 0)
        return false;
    for (size_t i = 0; i < count; i++)
        stretches[i].ns -= product / square * stretches[i].kv;
    return true;
}

/* An untimed run repeats the shares of the timed one before it, so with `sampled` it cannot begin a stretch.
 * A timed one can even where it is left out, as it may be for the cost of its queries. */
static double margin_of(const struct residuals *residuals, const struct samples *samples, uint64_t left_out,
                        bool sampled)
{
    uint64_t used = 0;
    uint64_t timed = 0;
    for (size_t b = 0; b < samples->bin_count; b++) {
        uint64_t present = !residuals->bins || residuals->bins >> b & 1 ? UINT64_C(1) << b : 0;
        used |= present & ~left_out;
        timed |= samples->bin_timed[b] > 0 ? present : 0;
    }
    struct stretch stretches[STRETCHES] = {0};
    size_t count = form_stretches(residuals, samples, used, sampled ? timed : used, stretches);
    if (__builtin_popcountll(used) < FEWEST_RUNS || count < FEWEST_STRETCHES)
        return NAN;
    size_t freedom = count - 1;
    if (residuals->follows_kv && count >= FEWEST_RUNS)
        freedom -= remove_kv_trend(stretches, count);
    double squares = 0;
    double neighbours = 0;
    for (size_t i = 0; i < count; i++) {
        squares += stretches[i].ns * stretches[i].ns;
        neighbours += i ? stretches[i].ns * stretches[i - 1].ns : 0;
    }
    /* Where even neighbouring stretches drift together, they are worth fewer samples. */
    double correlation = squares > 0 ? fmin(fmax(neighbours / squares, 0), MOST_CORRELATION) : 0;
    double variance = squares * (double)count / (double)freedom * (1 + correlation) / (1 - correlation);
    return student[freedom - 1] * sqrt(variance) / sum_over(samples->bin_runs, ~left_out);
}

double row_margin(const struct residuals *residuals, const struct samples *samples)
{
    return margin_of(residuals, samples, samples->slow_bins, samples->timed < samples->runs);
}

double span_margin(const struct samples *samples)
{
    struct residuals all = {0};
    for (size_t i = 0; i < samples->series->len; i++)
        residuals_add(&all, series_at(samples, i), 1);
    return margin_of(&all, samples, samples->slow_bins, false);
}

/* Adds the few bins that took far longer than all the others. Delays that keep coming are part of the speed. */
static uint64_t add_rare_stalls(const struct samples *samples, const double *excess, uint64_t left_out)
{
    double ranked[BINS];
    for (size_t b = 0; b < BINS; b++)
        ranked[b] = left_out >> b & 1 ? 0 : excess[b];
    qsort(ranked, BINS, sizeof *ranked, compare_values);
    double limit = fmax(2 * ranked[BINS - 1 - count_as_rare(samples)], 0);
    for (size_t b = 0; b < BINS; b++)
        left_out |= (uint64_t)(excess[b] > limit) << b;
    return left_out;
}

/* The last bins, if the host held up over three quarters of them. A delay that sets in and stays is part of the speed.
 */
static uint64_t find_lasting_delay(const struct samples *samples, const double *host, double span_ns)
{
    double limit = DELAYED_RUN * (span_ns + ratio_at(host, samples->bin_runs, UINT64_MAX, 0.1)) - span_ns;
    size_t first = samples->bin_count;
    int best = 0;
    int score = 0;
    for (size_t b = samples->bin_count; b--;) {
        score += host[b] > limit * samples->bin_runs[b] ? 1 : -3;
        first = score > best ? b : first;
        best = MAX(best, score);
    }
    return samples->bin_count - first >= FEWEST_RUNS ? UINT64_MAX << first : 0;
}

/* Each bin's time is set against what its mix of steps usually takes, so leaving one out does not change the mix. */
void estimate_wall_time(struct phase_side *side, bool with_host)
{
    static const double no_host[BINS];
    const struct samples *samples = side->samples;
    const double *runs = samples->bin_runs;
    const double *host = with_host ? samples->bin_host_ns : no_host;
    double actual[BINS] = {0};
    double expected[BINS] = {0};
    struct residuals residuals = {0};
    for (size_t i = 0; i < samples->series->len; i++) {
        const struct step_series *series = series_at(samples, i);
        residuals.follows_kv |= label_follows_kv(&series->label);
        for (size_t b = 0; b < BINS; b++) {
            actual[b] += series->ns[b];
            expected[b] += series->count[b] * series->mean_ns;
        }
    }
    uint64_t delayed = find_lasting_delay(samples, host, per_run(samples, sum_over(expected, UINT64_MAX)));
    const double usual_host[] = {ratio_at(host, runs, ~delayed, 0.25), ratio_at(host, runs, delayed, 0.25)};
    for (size_t b = 0; b < BINS; b++) {
        actual[b] += host[b];
        expected[b] += fmax(usual_host[delayed >> b & 1], 0) * runs[b];
    }
    uint64_t cold = 0;
    uint64_t left_out = 0;
    if (can_tell_slow_bins(samples)) {
        double limit = SLOW_BIN * usual_ratio(actual, expected);
        double excess[BINS];
        for (size_t b = 0; b < BINS; b++)
            excess[b] = actual[b] - limit * expected[b];
        cold = excess[0] > 0;
        for (size_t b = 1; cold >> (b - 1) && b < BINS; b++)
            cold |= excess[b] > 0 ? samples->slow_bins & UINT64_C(1) << b : 0;
        left_out = add_rare_stalls(samples, excess, cold);
    }
    cold &= (UINT64_C(2) << samples->bin_count / 4) - 1; /* what lasts longer is no mere start */
    double usual_run = per_run(samples, sum_over(expected, UINT64_MAX));
    double ratio = sum_over(actual, ~left_out) / sum_over(expected, ~left_out);
    for (size_t b = 0; b < BINS; b++)
        residuals.ns[b] = actual[b] - ratio * expected[b];
    side->wall_ns = ratio * usual_run / side->units;
    side->margin_ns = margin_of(&residuals, samples, left_out, false) / side->units;
    side->host_ns = with_host ? fmax(sum_over(host, ~left_out) / sum_over(runs, ~left_out), 0) / side->units : NAN;
    side->with_stalls_ns = sum_over(actual, ~cold) / sum_over(expected, ~cold) * usual_run / side->units;
    side->units_per_second = 1e9 / side->wall_ns;
}
