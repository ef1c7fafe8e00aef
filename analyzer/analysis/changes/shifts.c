/* Finds where a part's level shifted. The levels of the whole track only suggest a place, since they compare cells of
 * different times. The test is on the cells that both sides of it have, in one mix. */
#include "analyzer/analysis/changes/internal.h"
#include "analyzer/analysis/diff/internal.h"

/* A new source that is so near explains the shift. */
enum { NEAR = 2 };

/* A shift must be so many standard errors; and to count towards one that is, so many. */
static const double SIGNIFICANT = 5;
static const double NOTICEABLE = 3;
static const double MOST_CORRELATION = 0.8;

/* The least shifts that are reported: of a family or of other time, and what that makes of a token. */
static const double FAMILY_EFFECT = 0.025;
static const double FAMILY_SHARE = 0.002;
static const double OTHER_EFFECT = 0.1;
static const double OTHER_SHARE = 0.02;

/* Each side must have this share of its time in cells that the other has too. */
static const double LEAST_COMMON = 0.1;
/* How wrong a slope may be, where the sides differ in their mean lengths within the cells. */
static const double SLOPE_DOUBT = 0.25;

struct step {
    double levels[SIDES];
    double size;
    double error; /* NaN with too few intervals */
};

static double median_of(const double *values, size_t count)
{
    double sorted[SIDES * WINDOW];
    memcpy(sorted, values, count * sizeof *values);
    double lower = quantile(sorted, count, 0.5);
    return count ? (lower + sorted[count / 2]) / 2 : NAN;
}

/* Medians, and their error from the median deviation. Neighbouring intervals drift together, and are worth less. */
static struct step measure(const double *levels, struct window window)
{
    struct step step = {.error = NAN};
    double residuals[SIDES * WINDOW];
    double sizes[SIDES * WINDOW];
    size_t counts[SIDES] = {0};
    size_t count = 0;
    for (enum side side = 0; side < SIDES; side++) {
        double *own = residuals + count;
        for (guint t = window.bounds[side]; t < window.bounds[side + 1]; t++)
            if (!isnan(levels[t]))
                own[counts[side]++] = levels[t];
        if (counts[side] < FEWEST_INTERVALS)
            return step;
        step.levels[side] = median_of(own, counts[side]);
        for (size_t i = 0; i < counts[side]; i++)
            sizes[count++] = fabs(own[i] -= step.levels[side]);
    }
    double deviation = 1.48 * median_of(sizes, count);
    double squares = 0;
    double neighbours = 0;
    for (size_t i = 0; i < count; i++) {
        residuals[i] = CLAMP(residuals[i], -2 * deviation, 2 * deviation);
        squares += residuals[i] * residuals[i];
        neighbours += i ? residuals[i] * residuals[i - 1] : 0;
    }
    double correlation = squares > 0 ? CLAMP(neighbours / squares, 0, MOST_CORRELATION) : 0;
    double spread = (1 / (double)counts[BEFORE] + 1 / (double)counts[AFTER]) * (1 + correlation) / (1 - correlation);
    step.size = step.levels[AFTER] - step.levels[BEFORE];
    step.error = deviation * sqrt(spread);
    return step;
}

static double least_effect(size_t part)
{
    return part < FAMILY_COUNT ? FAMILY_EFFECT : OTHER_EFFECT;
}

static struct window window_at(const struct track *track, guint start, guint at)
{
    return (struct window){{MAX(start + WINDOW, at) - WINDOW, at, MIN(at + WINDOW, track->moments->len)}};
}

/* Where the two levels fit best. */
static guint locate(const struct track *track, const double *levels, struct window window, struct step step)
{
    guint best = window.bounds[0];
    double cost = 0;
    double least = 0;
    for (guint t = window.bounds[0]; t + 1 < window.bounds[SIDES]; t++) {
        if (!isnan(levels[t]))
            cost += fabs(levels[t] - step.levels[BEFORE]) - fabs(levels[t] - step.levels[AFTER]);
        best = cost < least ? t + 1 : best;
        least = fmin(least, cost);
    }
    for (guint away = 0; away <= 2 * NEAR; away++) {
        guint t = away % 2 ? best + (away + 1) / 2 : best - MIN(away / 2, best);
        if (t > window.bounds[0] && t < window.bounds[SIDES] &&
            MOMENT(track, t)->source != MOMENT(track, t - 1)->source)
            return t;
    }
    return best;
}

/* What one side of a window has of one cell. */
struct load {
    double runs;
    double ns[TIME_PARTS];
    double work[TIME_PARTS];
};

struct mix {
    float *shares; /* for levels_fit() */
    double ns[SIDES][TIME_PARTS];
    double whole_ns;
    double mismatch[TIME_PARTS]; /* of the lengths, as a logarithm, times the part's time before */
};

static struct load *sum_loads(const struct track *track, struct window window)
{
    guint count = g_hash_table_size(track->cells);
    struct load *loads = g_new0(struct load, (size_t)SIDES * count);
    for (guint t = window.bounds[0]; t < window.bounds[SIDES]; t++) {
        for (guint i = MOMENT(track, t)->first; i < MOMENT(track, t)->end; i++) {
            const struct observation *seen = OBSERVED(track, i);
            struct load *load = &loads[(t >= window.bounds[AFTER] ? count : 0) + seen->cell];
            load->runs += seen->runs;
            for (size_t part = 0; part < TIME_PARTS; part++) {
                load->ns[part] += seen->runs * expf(seen->times[part]);
                load->work[part] += seen->runs * seen->work[part];
            }
        }
    }
    return loads;
}

/* Each cell counts with as many runs as both sides have of it. False where they have too little in common. */
static bool find_mix(const struct track *track, struct window window, struct mix *mix)
{
    guint count = g_hash_table_size(track->cells);
    g_autofree struct load *loads = sum_loads(track, window);
    double ns[SIDES][2] = {{0}}; /* of its own, and in common */
    for (guint cell = 0; cell < count; cell++) {
        const struct load *sides[SIDES] = {&loads[cell], &loads[count + cell]};
        double runs = fmin(sides[BEFORE]->runs, sides[AFTER]->runs);
        for (enum side side = 0; side < SIDES; side++) {
            double share = runs > 0 ? runs / sides[side]->runs : 0;
            mix->shares[side * count + cell] = (float)share;
            for (size_t part = 0; part < TIME_PARTS; part++) {
                ns[side][runs > 0] += sides[side]->ns[part];
                mix->ns[side][part] += share * sides[side]->ns[part];
                mix->whole_ns += side == BEFORE ? share * sides[side]->ns[part] : 0;
            }
        }
        for (size_t part = 0; runs > 0 && part < TIME_PARTS; part++)
            mix->mismatch[part] +=
                mix->shares[cell] * sides[BEFORE]->ns[part] *
                (sides[AFTER]->work[part] / sides[AFTER]->runs - sides[BEFORE]->work[part] / sides[BEFORE]->runs);
    }
    return ns[BEFORE][true] > LEAST_COMMON * (ns[BEFORE][false] + ns[BEFORE][true]) &&
           ns[AFTER][true] > LEAST_COMMON * (ns[AFTER][false] + ns[AFTER][true]);
}

/* Whether a part shifted at the window's middle. Sets the shifts of all that moved. */
static bool confirm(const struct track *track, struct shift *shift)
{
    g_autofree float *shares = g_new(float, (size_t)SIDES *g_hash_table_size(track->cells));
    g_autofree double *levels = g_new(double, track->moments->len);
    struct mix mix = {.shares = shares};
    if (!find_mix(track, shift->window, &mix))
        return false;
    bool confirmed = false;
    for (size_t part = 0; part < TIME_PARTS; part++) {
        levels_fit(track, part, shift->window, shares, levels);
        struct step step = measure(levels, shift->window);
        double size = fabs(step.size) - SLOPE_DOUBT * fabs(mix.mismatch[part] / mix.ns[BEFORE][part]);
        double share = fabs(expm1(step.size)) * mix.ns[BEFORE][part] / mix.whole_ns;
        shift->logs[part] = size > NOTICEABLE * step.error ? step.size : 0;
        confirmed |= size > SIGNIFICANT * step.error && size > least_effect(part) &&
                     share > (part < FAMILY_COUNT ? FAMILY_SHARE : OTHER_SHARE);
    }
    return confirmed;
}

/* A quick look, which spares nearly all places the sorting. */
static bool means_differ(const double *levels, struct window window, double by)
{
    double means[SIDES] = {0};
    for (enum side side = 0; side < SIDES; side++)
        for (guint t = window.bounds[side]; t < window.bounds[side + 1]; t++)
            means[side] += levels[t] / (window.bounds[side + 1] - window.bounds[side]);
    return fabs(means[AFTER] - means[BEFORE]) > by;
}

/* The place near `at` where the part's level seems to shift, or 0. */
static guint suggest(const struct track *track, const double *levels, size_t part, guint start, guint at)
{
    struct window window = window_at(track, start, at);
    if (!means_differ(levels, window, least_effect(part) / 2))
        return 0;
    struct step step = measure(levels, window);
    if (!(fabs(step.size) > NOTICEABLE * step.error && fabs(step.size) > least_effect(part) * 3 / 4))
        return 0;
    window = window_at(track, start, locate(track, levels, window, step));
    step = measure(levels, window);
    return isnan(step.error) ? 0 : locate(track, levels, window, step);
}

GArray *shifts_find(struct track *track)
{
    GArray *shifts = g_array_new(false, false, sizeof(struct shift));
    guint count = track->moments->len;
    g_autofree double *levels = g_new(double, (size_t)count *TIME_PARTS);
    g_autofree bool *tried = g_new0(bool, count);
    for (size_t part = 0; part < TIME_PARTS; part++) {
        levels_adjust(track, part);
        levels_fit(track, part, (struct window){{0, count, count}}, NULL, levels + part * count);
    }
    guint start = 0; /* the latest shift */
    for (guint at = FEWEST_INTERVALS; at + FEWEST_INTERVALS <= count; at++) {
        for (size_t part = 0; part < TIME_PARTS && at >= start + FEWEST_INTERVALS; part++) {
            guint place = suggest(track, levels + part * count, part, start, at);
            if (place <= start || tried[place])
                continue;
            tried[place] = true;
            struct shift shift = {.window = window_at(track, start, place)};
            if (confirm(track, &shift)) {
                g_array_append_val(shifts, shift);
                start = place;
            }
        }
    }
    return shifts;
}
