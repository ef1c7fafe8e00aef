/* Tells an interval's speed from its load. In logarithms, a time is its cell's usual one plus its interval's level. */
#include "analyzer/analysis/changes/internal.h"

/* A time that strays by more counts for less and less, so that stalls move nothing. */
static const float STRAY = 0.02F;

/* A cell's own slope counts once its lengths have varied by about this much, as a sum of squared logarithms. */
static const double PRIOR_SQUARES = 0.05;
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
void levels_adjust(struct track *track, size_t part)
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
                float run = seen->work[part] - previous->work[part];
                float rise = seen->times[part] - previous->times[part];
                cell->previous = seen;
                if (run == 0)
                    continue;
                float weight =
                    run * run * precision(seen) * precision(previous) * trust((rise - cell->slope * run) / 4);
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
        seen->times[part] -= cell->slope * (seen->work[part] - cell->previous->work[part]);
    }
    g_free(cells);
}

struct usual {
    struct ratio mean;
    float time;
    float ns; /* by which it weighs */
};

/* The two are found in turn, each as a robust mean of what the other leaves. */
void levels_fit(const struct track *track, size_t part, struct window window, const float *shares, double *levels)
{
    guint count = g_hash_table_size(track->cells);
    g_autofree struct usual *cells = g_new0(struct usual, count);
    for (int round = 0; round <= ROUNDS; round++) {
        for (guint t = window.bounds[0]; t < window.bounds[SIDES]; t++) {
            const struct observation *first = OBSERVED(track, MOMENT(track, t)->first);
            const struct observation *end = first + (MOMENT(track, t)->end - MOMENT(track, t)->first);
            const float *side = shares ? shares + (t >= window.bounds[AFTER] ? count : 0) : NULL;
            float level = round > 1 ? (float)levels[t] : 0;
            struct ratio mean = {0};
            for (const struct observation *seen = first; round && seen < end; seen++) {
                const struct usual *cell = &cells[seen->cell];
                float residual = seen->times[part] - cell->time;
                add(&mean, residual, seen->runs * cell->ns * (side ? side[seen->cell] : 1) * trust(residual - level));
            }
            levels[t] = mean.weight > 0 ? mean.sum / mean.weight : NAN;
            level = mean.weight > 0 ? (float)levels[t] : 0;
            for (const struct observation *seen = first; round < ROUNDS && seen < end; seen++) {
                struct usual *cell = &cells[seen->cell];
                float time = seen->times[part] - level;
                add(&cell->mean, time,
                    seen->runs * (side ? side[seen->cell] : 1) * (round ? trust(time - cell->time) : 1));
            }
        }
        for (struct usual *cell = cells; cell < cells + count; cell++) {
            float time = cell->mean.weight > 0 ? (float)(cell->mean.sum / cell->mean.weight) : 0;
            *cell = (struct usual){.time = time, .ns = cell->mean.weight > 0 ? expf(time) : 0};
        }
    }
}
