/* What the files of `changes` share, in the order in which they work: changes.c collects tracks, levels.c takes the
 * work out of their times, shifts.c finds where the levels shifted, and explain.c says what else differs there. */
#ifndef ANALYZER_ANALYSIS_CHANGES_INTERNAL_H
#define ANALYZER_ANALYSIS_CHANGES_INTERNAL_H

#include "analyzer/analysis/changes/changes.h"
#include "analyzer/analysis/report/family.h"

/* Intervals on each side. What is over within two thirds of the first is no shift. */
enum { WINDOW = 30, FEWEST_INTERVALS = 6 };

/* A run's time is parted into the families of ops, and these. */
enum { PART_OF_DEVICE = FAMILY_COUNT, PART_OF_HOST, TIME_PARTS };

/* Attention follows both its FLOPs and, at this place, the KV length that it reads. */
enum { WORK_OF_CACHE = TIME_PARTS };

/* The mean run of one cell in one interval. Both arrays hold logarithms. */
struct observation {
    uint32_t cell;
    float runs;
    float times[TIME_PARTS];
    float work[TIME_PARTS + 1]; /* the length that each part follows */
};

/* One interval of a track. */
struct moment_seen {
    int64_t id;
    const struct context_summary *source;
    uint64_t since_ns;
    uint64_t until_ns;
    struct gpu_use gpu;
    guint first; /* of its observations */
    guint end;
};

/* One phase of one source over time, and later of the sources that succeeded each other. */
struct track {
    struct context_summary source;
    enum phase phase;
    GArray *moments;
    GArray *observations;
    GHashTable *cells; /* their numbers from 1, by class */
};

#define MOMENT(track, index) (&g_array_index((track)->moments, struct moment_seen, index))
#define OBSERVED(track, index) (&g_array_index((track)->observations, struct observation, index))

/* The moments from bounds[0] to bounds[1] are before, and those from there to bounds[2] after. */
struct window {
    guint bounds[SIDES + 1];
};

/* changes.c */
size_t part_of(const struct step_label *label);

/* levels.c: adjusts each time to what it would have been at one value of that length in its cell. */
void levels_adjust(struct track *track, size_t part, size_t length);
/* These set each moment's level: the logarithm of its times over their cells' usual ones. The first is a chained
 * index of the whole track, which shows every step but slowly drifts. The second has only the cells that both sides
 * of the window have, and is NaN for a moment with none of them. */
void levels_chain(const struct track *track, size_t part, double *levels);
void levels_match(const struct track *track, size_t part, struct window window, double *levels);

/* Of at most a whole window's values, without those that are NaN. */
double median_of(const double *values, size_t count);

struct shift {
    struct window window;
    double logs[TIME_PARTS]; /* of after over before; 0 for a part that did not move */
};

/* shifts.c: an array of struct shift. */
GArray *shifts_find(struct track *track);

/* explain.c: false where the parts' shifts cancel. `work` has that of each side of the window. */
bool change_explain(struct change *change, struct summary *texts, const struct track *track, const struct shift *shift,
                    struct work *const work[SIDES]);

#endif
