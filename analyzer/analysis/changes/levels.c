/* Tells an interval's speed from its load. In logarithms, a time is its cell's usual one plus its interval's level. */
#include "analyzer/analysis/changes/internal.h"
#include "analyzer/analysis/diff/internal.h"

/* A time that strays by more counts for less and less, so that stalls move nothing. */
static const float STRAY = 0.1F;

/* A cell's own slope counts once its lengths have varied by about this much, as a sum of squared logarithms. */
static const double PRIOR_SQUARES = 0.002;
static const double STEEPEST = 1.2;

enum { ROUNDS = 4 };

struct ratio {
    double sum;
    double weight;
};

static inline void add(struct ratio *ratio, float value, float weight)
{
    ratio->sum += (double)(value * weight);
    ratio->weight += (double)weight;
}

static inline float trust(float residual)
{
    float size = fabsf(residual);
    return size > STRAY ? STRAY / size : 1;
}

/* Few runs make a noisy mean, and very many no better one than the host's own noise allows. */
static inline float precision(const struct observation *seen)
{
    return seen->runs / (seen->runs + 8);
}

/* Within a class, time still follows length. The slope comes from the steps between a cell's observations, of which a
 * lasting shift of the speed disturbs only one. */
void levels_adjust(struct track *track, size_t part, size_t length)
{
    struct slope {
        const struct observation *previous;
        struct ratio own;
        float slope;
    } *cells = g_new0(struct slope, g_hash_table_size(track->cells));
    for (int round = 0; round < 2; round++) {
        struct ratio all = {0, 1e-9};
        for (guint t = 0; t < track->moments->len; t++) {
            for (guint i = MOMENT(track, t)->first; i < MOMENT(track, t)->end; i++) {
                const struct observation *seen = OBSERVED(track, i);
                struct slope *cell = &cells[seen->cell];
                const struct observation *previous = cell->previous ? cell->previous : seen;
                float run = seen->work[length] - previous->work[length];
                float rise = seen->times[part] - previous->times[part];
                cell->previous = seen;
                if (run == 0)
                    continue;
                float weight = run * run * precision(seen) * precision(previous) * trust(rise - cell->slope * run);
                add(&cell->own, rise / run, weight);
                add(&all, rise / run, weight);
            }
        }
        for (struct slope *cell = cells; cell < cells + g_hash_table_size(track->cells); cell++) {
            double slope = (cell->own.sum + PRIOR_SQUARES * all.sum / all.weight) / (cell->own.weight + PRIOR_SQUARES);
            *cell = (struct slope){.slope = (float)CLAMP(slope, 0, STEEPEST)};
        }
    }
    for (guint i = 0; i < track->observations->len; i++) {
        struct observation *seen = OBSERVED(track, i);
        struct slope *cell = &cells[seen->cell];
        cell->previous = cell->previous ? cell->previous : seen;
        seen->times[part] -= cell->slope * (seen->work[length] - cell->previous->work[length]);
    }
    g_free(cells);
}

struct usual {
    float time;
    float runs; /* that it rests on */
    float ns;
};

/* A robust mean of what the usual times leave of an interval's, from a first guess. NaN where no cell counts. */
static float level_of(const struct track *track, guint t, size_t part, const struct usual *cells, float level)
{
    for (int round = 0; round < ROUNDS; round++) {
        struct ratio mean = {0};
        for (guint i = MOMENT(track, t)->first; i < MOMENT(track, t)->end; i++) {
            const struct observation *seen = OBSERVED(track, i);
            const struct usual *cell = &cells[seen->cell];
            float residual = seen->times[part] - cell->time;
            add(&mean, residual,
                seen->runs * cell->runs / (seen->runs + cell->runs) * cell->ns * trust(residual - level));
        }
        float guess = level;
        level = mean.weight > 0 ? (float)(mean.sum / mean.weight) : NAN;
        if (!(fabsf(level - guess) > STRAY / 20))
            break;
    }
    return level;
}

/* The cells that are known give an interval's level, and the level then tells the usual times of all its cells. */
void levels_chain(const struct track *track, size_t part, double *levels)
{
    g_autofree struct usual *cells = g_new0(struct usual, g_hash_table_size(track->cells));
    float level = 0;
    for (guint t = 0; t < track->moments->len; t++) {
        float found = level_of(track, t, part, cells, level);
        levels[t] = level = isnan(found) ? level : found;
        for (guint i = MOMENT(track, t)->first; i < MOMENT(track, t)->end; i++) {
            const struct observation *seen = OBSERVED(track, i);
            struct usual *cell = &cells[seen->cell];
            float residual = seen->times[part] - level - cell->time;
            float runs = seen->runs * (cell->runs > seen->runs ? trust(residual) : 1);
            cell->runs += runs;
            cell->time += residual * runs / cell->runs;
            cell->ns = cell->runs > 100 * runs ? cell->ns : expf(cell->time);
        }
    }
}

/* Each cell's robust mean over one side of the window. The caller frees them. */
static struct usual *find_usual(const struct track *track, size_t part, struct window window, enum side side,
                                const bool *left_out)
{
    guint count = g_hash_table_size(track->cells);
    struct usual *cells = g_new0(struct usual, count);
    for (int round = 0; round < ROUNDS; round++) {
        g_autofree struct ratio *means = g_new0(struct ratio, count);
        for (guint t = window.bounds[side]; t < window.bounds[side + 1]; t++) {
            for (guint i = MOMENT(track, t)->first; i < MOMENT(track, t)->end && !left_out[t - window.bounds[0]]; i++) {
                const struct observation *seen = OBSERVED(track, i);
                float stray = 5 * (seen->times[part] - cells[seen->cell].time);
                add(&means[seen->cell], seen->times[part], precision(seen) * (round ? trust(stray) : 1));
                cells[seen->cell].runs += round ? 0 : seen->runs;
            }
        }
        for (guint cell = 0; cell < count; cell++)
            cells[cell].time = means[cell].weight > 0 ? (float)(means[cell].sum / means[cell].weight) : 0;
    }
    return cells;
}

/* A cell's usual time is midway between those of the two sides, so that no mix of the cells favours either. */
static void match(const struct track *track, size_t part, struct window window, const bool *left_out, double *levels)
{
    g_autofree struct usual *cells = find_usual(track, part, window, BEFORE, left_out);
    g_autofree struct usual *after = find_usual(track, part, window, AFTER, left_out);
    for (guint cell = 0; cell < g_hash_table_size(track->cells); cell++) {
        float time = (cells[cell].time + after[cell].time) / 2;
        cells[cell] = (struct usual){time, fminf(cells[cell].runs, after[cell].runs), expf(time)};
    }
    for (guint t = window.bounds[0]; t < window.bounds[SIDES]; t++)
        levels[t] = level_of(track, t, part, cells, 0);
}

double median_of(const double *values, size_t count)
{
    double sorted[SIDES * WINDOW];
    size_t known = 0;
    for (size_t i = 0; i < count; i++)
        if (!isnan(values[i]))
            sorted[known++] = values[i];
    double lower = quantile(sorted, known, 0.5);
    return known ? (lower + sorted[known / 2]) / 2 : NAN;
}

/* A cell may have run only in a slow spell. So the spells are found first, and have no say in the usual times. */
void levels_match(const struct track *track, size_t part, struct window window, double *levels)
{
    bool spells[SIDES * WINDOW] = {0};
    bool any = false;
    match(track, part, window, spells, levels);
    for (enum side side = 0; side < SIDES; side++) {
        double median = median_of(levels + window.bounds[side], window.bounds[side + 1] - window.bounds[side]);
        for (guint t = window.bounds[side]; t < window.bounds[side + 1]; t++)
            any |= spells[t - window.bounds[0]] = levels[t] - median > STRAY / 2;
    }
    if (any)
        match(track, part, window, spells, levels);
}
