/* Finds when the time of a token shifted for good, at equal work. doc/history.md gives the method. */
#ifndef ANALYZER_ANALYSIS_CHANGES_CHANGES_H
#define ANALYZER_ANALYSIS_CHANGES_CHANGES_H

#include "analyzer/analysis/diff/differences.h"
#include "analyzer/analysis/work.h"

enum { CHANGED_OPS = 6 };

/* Its times are per token, or per run where tokens were not counted. */
struct changed_op {
    struct step_label label; /* or one that is named "idle" or "host" */
    const char *family;
    double ns[SIDES];
    double change_ns;
    double change_share;
    double size_ns; /* of the change, whichever its direction */
};

struct change {
    uint64_t at_ns;       /* from 1970: the start of the first interval after it */
    uint64_t interval_ns; /* how long that is */
    const char *host;
    const char *model;
    enum phase phase;
    bool of_tokens;
    double ns[SIDES];
    double ratio;
    struct changed_op ops[CHANGED_OPS]; /* the largest first */
    size_t op_count;
    struct differences differences;
};

struct changes {
    GArray *found;      /* of struct change, in the order of time; after changes_finish() */
    uint64_t intervals; /* of the phase that had the most to compare */
    struct summary *summary;
    GPtrArray *tracks;
};

/* The summary keeps the texts. */
void changes_start(struct changes *changes, struct summary *summary);
/* In the order of time. */
void changes_add(struct changes *changes, const struct work_interval *interval);
/* `reload` adds to `work` what the interval with that id had. */
void changes_finish(struct changes *changes, void (*reload)(void *user, int64_t id, struct work *work), void *user);
/* Where the history is too short to show a change, or runs were lost. */
void changes_warn(const struct changes *changes, struct diagnostics *diagnostics);
void changes_clear(struct changes *changes);

#endif
