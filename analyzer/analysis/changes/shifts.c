/* Finds where a level shifted. The chained levels only suggest a place, and the test is on the matched ones. */
#include "analyzer/analysis/changes/internal.h"

/* A new source that is so near explains the shift. */
enum { NEAR = 2 };

/* A shift must be so many standard errors; and to count towards one that is, so many. */
static const double SIGNIFICANT = 5;
static const double NOTICEABLE = 3;
static const double MOST_CORRELATION = 0.8;

/* A card's speed wanders, and takes all families with it. So their median level is tested as a part of its own, and
 * each family by how far it is from that. Only families with this share of the time have a say in the median. */
enum { WHOLE_CARD = TIME_PARTS, TESTED_PARTS };
static const double VOTING_SHARE = 0.01;

/* The least shift that is reported, and the least share of a token that it must make. */
static const struct effect {
    double size;
    double share;
} family_effect = {0.025, 0.0005}, card_effect = {0.03, 0}, other_effect = {0.1, 0.02};

/* Each side must have this share of its time, and so many runs, in cells that the other has too. */
static const double LEAST_COMMON = 0.1;
enum { FEWEST_COMMON_RUNS = 50 };
/* How wrong a slope may be, where the sides differ in their mean lengths within the cells. A class of outputs is
 * a whole doubling, which may hold a change of kernel. */
static const double SLOPE_DOUBT = 0.1;
static const double OUTPUTS_DOUBT = 0.4;

struct step {
    double levels[SIDES];
    double size;
    double error; /* NaN with too few intervals */
};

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

static struct effect least_effect(size_t part)
{
    return part < FAMILY_COUNT ? family_effect : part == WHOLE_CARD ? card_effect : other_effect;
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

/* The times before, of the work that both sides have. */
struct mix {
    double ns[TESTED_PARTS];
    double whole_ns;
    double mismatch[TESTED_PARTS]; /* of the sides' mean lengths, as a logarithm, times that time */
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
    double common_runs = 0;
    *mix = (struct mix){0};
    for (const struct load *before = loads, *after = loads + count; before < loads + count; before++, after++) {
        double runs = fmin(before->runs, after->runs);
        common_runs += runs;
        for (size_t part = 0; part < TIME_PARTS; part++) {
            ns[BEFORE][runs > 0] += before->ns[part];
            ns[AFTER][runs > 0] += after->ns[part];
            if (runs == 0)
                continue;
            double common_ns = before->ns[part] / before->runs * runs;
            mix->ns[part] += common_ns;
            mix->whole_ns += common_ns;
            mix->mismatch[part] += common_ns * (after->work[part] / after->runs - before->work[part] / before->runs);
        }
    }
    mix->ns[WHOLE_CARD] = mix->ns[FAMILY_OTHER];
    mix->mismatch[WHOLE_CARD] = mix->mismatch[FAMILY_OTHER];
    return common_runs >= FEWEST_COMMON_RUNS &&
           ns[BEFORE][true] > LEAST_COMMON * (ns[BEFORE][false] + ns[BEFORE][true]) &&
           ns[AFTER][true] > LEAST_COMMON * (ns[AFTER][false] + ns[AFTER][true]);
}

/* `levels` has `count` for each part in turn. */
static void take_out_card(double *levels, size_t count, struct window window, const struct mix *mix)
{
    for (guint t = window.bounds[0]; t < window.bounds[SIDES]; t++) {
        double votes[FAMILY_COUNT];
        size_t voters = 0;
        for (size_t part = 0; part < FAMILY_COUNT; part++)
            if (mix->ns[part] > VOTING_SHARE * mix->whole_ns)
                votes[voters++] = levels[part * count + t];
        double card = levels[WHOLE_CARD * count + t] = median_of(votes, voters);
        for (size_t part = 0; part < FAMILY_COUNT; part++)
            levels[part * count + t] -= voters ? card : 0;
    }
}

/* Whether over two thirds of each side are nearer to its own level. A slow spell at the end of a history is not. */
static bool is_lasting(const double *levels, struct window window, struct step step)
{
    int votes[SIDES] = {0};
    for (enum side side = 0; side < SIDES; side++)
        for (guint t = window.bounds[side]; t < window.bounds[side + 1]; t++)
            if (!isnan(levels[t]))
                votes[side] += fabs(levels[t] - step.levels[side]) < fabs(levels[t] - step.levels[!side]) ? 1 : -2;
    return votes[BEFORE] > 0 && votes[AFTER] > 0;
}

/* Tests the window's middle, and sets the shifts of all that moved. Returns where the clearest shift fits best, or 0
 * for none. */
static guint confirm(const struct track *track, struct shift *shift)
{
    size_t count = track->moments->len;
    g_autofree double *levels = g_new(double, TESTED_PARTS *count);
    struct mix mix;
    if (!find_mix(track, shift->window, &mix))
        return 0;
    for (size_t part = 0; part < TIME_PARTS; part++)
        levels_match(track, part, shift->window, levels + part * count);
    take_out_card(levels, count, shift->window, &mix);
    guint place = 0;
    double clearest = SIGNIFICANT;
    double logs[TESTED_PARTS];
    for (size_t part = 0; part < TESTED_PARTS; part++) {
        struct effect least = least_effect(part);
        struct step step = measure(levels + part * count, shift->window);
        double doubt = part == FAMILY_MATMUL && track->phase != PHASE_DECODE ? OUTPUTS_DOUBT : SLOPE_DOUBT;
        double size = fabs(step.size) - doubt * fabs(mix.mismatch[part] / mix.ns[part]);
        double share = fabs(expm1(step.size)) * mix.ns[part] / mix.whole_ns;
        bool is_large = size > least.size * (part < FAMILY_COUNT ? 2.0 / 3 : 1) && share > least.share;
        logs[part] = is_large && size > NOTICEABLE * step.error ? step.size : 0;
        if (is_large && size > least.size && size / step.error > clearest &&
            is_lasting(levels + part * count, shift->window, step)) {
            clearest = size / step.error;
            place = locate(track, levels + part * count, shift->window, step);
        }
    }
    for (size_t part = 0; part < TIME_PARTS; part++)
        shift->logs[part] = logs[part] + (part < FAMILY_COUNT ? logs[WHOLE_CARD] : 0);
    return place;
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
static guint suggest(const struct track *track, const double *levels, size_t part, double share, guint start, guint at)
{
    struct window window = window_at(track, start, at);
    struct effect least = least_effect(part);
    double size = fmax(least.size, log1p(least.share / share));
    if (!means_differ(levels, window, size / 2))
        return 0;
    struct step step = measure(levels, window);
    if (!(fabs(step.size) > NOTICEABLE * step.error && fabs(step.size) > size * 2 / 3))
        return 0;
    window = window_at(track, start, locate(track, levels, window, step));
    step = measure(levels, window);
    return isnan(step.error) ? 0 : locate(track, levels, window, step);
}

/* The chained levels of every part. The caller frees them. */
static double *chain_levels(struct track *track, struct mix *mix)
{
    guint count = track->moments->len;
    struct window all = {{0, count, count}};
    double *levels = g_new(double, (size_t)count *TESTED_PARTS);
    *mix = (struct mix){0};
    for (size_t part = 0; part < TIME_PARTS; part++) {
        if (part == FAMILY_ATTENTION)
            levels_adjust(track, part, WORK_OF_CACHE);
        levels_adjust(track, part, part);
        levels_chain(track, part, levels + part * count);
        for (guint t = 0; t < count; t++)
            mix->ns[part] += expf(OBSERVED(track, MOMENT(track, t)->first)->times[part]);
        mix->whole_ns += mix->ns[part];
    }
    take_out_card(levels, count, all, mix);
    return levels;
}

GArray *shifts_find(struct track *track)
{
    GArray *shifts = g_array_new(false, false, sizeof(struct shift));
    guint count = track->moments->len;
    struct mix mix;
    g_autofree double *levels = chain_levels(track, &mix);
    g_autofree bool *tried = g_new0(bool, count);
    guint start = 0; /* the latest shift */
    for (guint at = FEWEST_INTERVALS; at + FEWEST_INTERVALS <= count; at++) {
        for (size_t part = 0; part < TESTED_PARTS && at >= start + FEWEST_INTERVALS; part++) {
            double share = part == WHOLE_CARD ? 1 : mix.ns[part] / mix.whole_ns;
            /* A shift counts only where it fits best, so the test may move on a few times. */
            for (guint place = suggest(track, levels + part * count, part, share, start, at);
                 place > start && !tried[place];) {
                struct shift shift = {.window = window_at(track, start, place)};
                tried[place] = true;
                place = confirm(track, &shift);
                if (place > start && tried[place]) {
                    g_array_append_val(shifts, shift);
                    start = shift.window.bounds[AFTER];
                }
            }
        }
    }
    return shifts;
}
