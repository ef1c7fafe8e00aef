/* A monitor's folder as an input. It has sums and no single runs, so it fills the analyses itself, with no join. */
#ifndef ANALYZER_HISTORY_READ_H
#define ANALYZER_HISTORY_READ_H

#include "analyzer/analysis/summary.h"
#include "analyzer/join/ranges.h"

/* Each has been started, and any but the summary may be NULL. */
struct history_readers {
    struct summary *summary;
    struct fusions *fusions;
    struct report *report; /* for its charts over time */
    struct stacks *stacks;
    /* These two compare work, so with either the summary gets its totals but no rows. */
    struct diff_intervals *diff;
    struct changes *changes; /* it is finished too */
};

/* The folder, where the input is a monitor's or the database in one; or else NULL. The caller frees it. */
char *history_folder(const char *input);

static inline bool is_history(const char *input)
{
    g_autofree char *dir = history_folder(input);
    return dir;
}

/* Adds the records that reach into the selection, whose times become absolute. Any thread may call it, also while a
 * monitor writes. False after saying why. */
bool history_read(const char *dir, struct selection *selection, const struct history_readers *readers,
                  struct diagnostics *diagnostics);

/* Makes the moment absolute, and finds the interval that holds it; an empty one at the moment where there is none. */
bool history_interval_at(const char *dir, struct selection selection, struct moment *moment, struct range *interval);

#endif
