/* One input of a diff: the time of each step, in batches of consecutive runs. Its size does not follow the runs. */
#ifndef ANALYZER_ANALYSIS_DIFF_SIDE_H
#define ANALYZER_ANALYSIS_DIFF_SIDE_H

#include "analyzer/analysis/diff/names.h"
#include "analyzer/analysis/summary.h"
#include "analyzer/base/id_map.h"

enum { BEFORE, AFTER, SIDES };

/* When the batches are full, neighbours merge. */
enum { BATCHES = 64, SIDE_BINDINGS = 256, SIDE_MAX_SITES = 1 << 20 };

enum site_kind { SITE_STEP, SITE_IDLE, SITE_UNATTRIBUTED, SITE_SLOW_RUNS };

/* A place where time goes: a step of the graph, over all plans that have it. Without plans, a row of the profile. */
struct site {
    uint64_t id; /* for a step, the same on both sides */
    enum site_kind kind;
    struct step_label label;
    struct names kernels;
    uint64_t *nodes; /* one for each member, the same on both sides; NULL where the graph is not known */
    uint32_t members;
    uint32_t size_class; /* of its runs' token count */
    bool overlaps;
    double tokens; /* of its runs, summed over its executions */
    double ns[BATCHES];
    double count[BATCHES];
    /* Set by steady_settle(). */
    double mean_ns; /* of an execution, outside slow batches */
    double per_run; /* executions */
};

struct batch {
    uint64_t runs;
    uint64_t timed; /* step by step */
    double kv;      /* summed */
    bool slow;
};

enum { SIZE_CLASSES = 33 };

struct token_range {
    uint32_t least;
    uint32_t most;
    bool seen;
};

/* How much of a profile's row has been seen. */
struct row_mark {
    uint64_t count;
    uint64_t ns;
};

struct series {
    struct id_map sites;
    LIST(struct row_mark) marks; /* for each row of the profile, by its serial */
    struct batch batches[BATCHES];
    size_t batch_count;
    unsigned merges;    /* a full batch has 2^merges samples */
    uint64_t samples;   /* each is a run, or a log's block of several */
    uint64_t seen_runs; /* of the profile's */
    uint64_t runs;      /* that have times */
    uint64_t timed;
    double tokens; /* these two are summed */
    double kv;
    struct token_range sizes[SIZE_CLASSES]; /* a class ends at each power of two */
    bool graphless;                         /* some runs had no plan, or one that does not say which node reads which */
    bool has_spans;                         /* detail events alone have none */
    bool has_idle;                          /* nor has a log, whose rows hide it */
    /* Set by steady_settle(). */
    uint64_t slow_runs;
    double slow_ns; /* what they took beyond the steady means, per run of the phase */
};

struct side {
    const char *input;
    struct summary summary;
    struct diagnostics diagnostics;
    enum grouping by;
    struct series phases[PHASE_COUNT];
    struct step_sites *bindings[SIDE_BINDINGS];
    size_t site_count;
};

/* The rows that a side's profile must keep for a diff by `by`. */
static inline enum grouping side_grouping(enum grouping by)
{
    return by == BY_OP ? BY_SHAPE : by;
}

/* It must subscribe after the side's summary. */
struct subscriber side_watch(struct side *side, enum grouping by);
void side_clear(struct side *side);

static inline struct site *site_at(const struct series *series, size_t index)
{
    return series->sites.all.items[index];
}

uint64_t id_mix_text(uint64_t id, const char *text);

#endif
