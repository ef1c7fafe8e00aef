#include "analyzer/analysis/diff/steady.h"

#include <math.h>
#include <stdlib.h>

/* Neighbouring runs drift together, so the samples are a few long stretches of them. */
enum { STRETCHES = 12, FEWEST_STRETCHES = 3, FEWEST_BATCHES = 3, RARE_BATCHES = 2, BATCHES_PER_RARE = 8 };

/* Against the lower quartile: a slow batch, a slow site in it, and the share of such sites that makes it uniform. */
static const double SLOW_BATCH = 1.15;
static const double SLOW_SITE = 1.1;
static const double UNIFORM_SHARE = 0.75;

static const double MOST_CORRELATION = 0.8;

/* Student's t for 99%, from one degree of freedom. */
static const double student[STRETCHES - 1] = {63.657, 9.925, 5.841, 4.604, 4.032, 3.707,
                                              3.499,  3.355, 3.250, 3.169, 3.106};

static int compare_values(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

double quantile(double *values, size_t count, double rank)
{
    qsort(values, count, sizeof *values, compare_values);
    return count ? values[(size_t)(rank * (double)(count - 1))] : 0;
}

static double usual_ratio(const double *amounts, const double *per)
{
    double ratios[BATCHES];
    size_t count = 0;
    for (size_t i = 0; i < BATCHES; i++)
        if (per[i] > 0)
            ratios[count++] = amounts[i] / per[i];
    return quantile(ratios, count, 0.25);
}

static bool follows_kv(const struct site *site)
{
    return strstr(site->label.members, "FLASH_ATTN_EXT") || strstr(site->label.shape, "KV");
}

/* Then a batch may be slow only because its runs were longer. */
static bool sites_mix_lengths(const struct series *series)
{
    for (size_t i = 0; i < SIZE_CLASSES; i++)
        if (series->sizes[i].most > series->sizes[i].least * SLOW_SITE)
            return true;
    return false;
}

/* A batch in which one kernel was slow stays, unless that is rare: it may be the regression that is sought. */
static void mark_slow_batches(struct series *series)
{
    double actual[BATCHES] = {0};
    double expected[BATCHES] = {0};
    double in_fixed_sites[BATCHES] = {0}; /* attention may be slow only because the cache has grown */
    double in_slow_sites[BATCHES] = {0};
    for (size_t i = 0; i < series->sites.all.count; i++) {
        const struct site *site = site_at(series, i);
        double usual = usual_ratio(site->ns, site->count);
        double weight = follows_kv(site) ? 0 : usual;
        for (size_t b = 0; b < BATCHES; b++) {
            actual[b] += site->ns[b];
            expected[b] += usual * site->count[b];
            in_fixed_sites[b] += weight * site->count[b];
            in_slow_sites[b] += site->ns[b] > SLOW_SITE * usual * site->count[b] ? weight * site->count[b] : 0;
        }
    }
    double limit = SLOW_BATCH * usual_ratio(actual, expected);
    bool spiked[BATCHES] = {0};
    size_t spikes = 0;
    for (size_t b = 0; b < series->batch_count; b++) {
        bool slow = expected[b] > 0 && actual[b] > limit * expected[b];
        series->batches[b].slow = slow && in_slow_sites[b] > UNIFORM_SHARE * in_fixed_sites[b];
        spiked[b] = slow && !series->batches[b].slow;
        spikes += spiked[b];
    }
    for (size_t b = 0; spikes <= min_u64(RARE_BATCHES, series->batch_count / BATCHES_PER_RARE) && b < BATCHES; b++)
        series->batches[b].slow |= spiked[b];
}

static void settle_site(struct series *series, struct site *site)
{
    double ns[2] = {0};
    double count[2] = {0};
    for (size_t b = 0; b < series->batch_count; b++) {
        ns[series->batches[b].slow] += site->ns[b];
        count[series->batches[b].slow] += site->count[b];
    }
    bool only_slow = count[false] == 0;
    site->mean_ns = ns[only_slow] / count[only_slow];
    site->per_run = (count[false] + count[true]) / (double)series->runs;
    if (!only_slow)
        series->slow_ns += (ns[true] - count[true] * site->mean_ns) / (double)series->runs;
}

void steady_settle(struct series *series)
{
    if (series->batch_count >= FEWEST_BATCHES && !sites_mix_lengths(series))
        mark_slow_batches(series);
    for (size_t b = 0; b < series->batch_count; b++)
        series->slow_runs += series->batches[b].slow ? series->batches[b].runs : 0;
    for (size_t i = 0; i < series->sites.all.count; i++)
        settle_site(series, site_at(series, i));
}

void scatter_add(struct scatter *scatter, const struct site *site, double share)
{
    for (size_t b = 0; b < BATCHES; b++) {
        scatter->ns[b] += share * (site->ns[b] - site->count[b] * site->mean_ns);
        scatter->present |= (uint64_t)(site->count[b] > 0) << b;
    }
    scatter->follows_kv |= follows_kv(site);
}

struct stretch {
    double ns;
    double runs;
    double kv;
};

/* Bit b stands for batch b. */
struct batch_sets {
    uint64_t steady;
    uint64_t starts; /* that may begin a stretch */
};

/* An untimed run repeats the shares of the timed one before it, so for a part it cannot begin a stretch. A timed one
 * can even where it was set aside, as it may be for the cost of its queries. */
static struct batch_sets sort_batches(const struct scatter *scatter, const struct series *series, bool part)
{
    bool sampled = part && series->timed < series->runs;
    struct batch_sets sets = {0};
    for (size_t b = 0; b < series->batch_count; b++) {
        const struct batch *batch = &series->batches[b];
        if (scatter->present && !(scatter->present >> b & 1))
            continue;
        sets.steady |= (uint64_t)!batch->slow << b;
        sets.starts |= (uint64_t)(sampled ? batch->timed > 0 : !batch->slow) << b;
    }
    return sets;
}

static size_t form_stretches(const struct scatter *scatter, const struct series *series, struct batch_sets sets,
                             struct stretch *stretches)
{
    size_t starts = (size_t)__builtin_popcountll(sets.starts);
    size_t count = min_u64(starts, STRETCHES);
    size_t passed = 0;
    struct stretch *stretch = stretches;
    for (size_t b = 0; starts && b < series->batch_count; b++) {
        if (sets.starts >> b & 1)
            stretch = &stretches[passed++ * count / starts];
        if (sets.steady >> b & 1) {
            stretch->ns += scatter->ns[b];
            stretch->runs += (double)series->batches[b].runs;
            stretch->kv += series->batches[b].kv;
        }
    }
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (stretches[i].runs > 0)
            stretches[kept++] = stretches[i];
    return kept;
}

/* Attention grows with the cache on both sides, and that is no noise. Returns whether it fitted a line. */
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

double scatter_margin(const struct scatter *scatter, const struct series *series, bool part)
{
    struct stretch stretches[STRETCHES] = {0};
    struct batch_sets sets = sort_batches(scatter, series, part);
    size_t count = form_stretches(scatter, series, sets, stretches);
    if (__builtin_popcountll(sets.steady) < FEWEST_RUNS || count < FEWEST_STRETCHES)
        return NAN;
    size_t freedom = count - 1;
    if (scatter->follows_kv && count >= FEWEST_RUNS)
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
    return student[freedom - 1] * sqrt(variance) / (double)(series->runs - series->slow_runs);
}
