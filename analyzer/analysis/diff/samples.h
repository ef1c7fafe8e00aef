/* Collects one input of a diff: the time of each step, in bins of consecutive runs.
 * Neighbouring bins merge when all are full, so memory does not grow with the runs. */
#ifndef ANALYZER_ANALYSIS_DIFF_SAMPLES_H
#define ANALYZER_ANALYSIS_DIFF_SAMPLES_H

#include "analyzer/analysis/summary.h"

/* A set of bins is a uint64_t. */
enum { BINS = 64 };

/* Runs whose token counts round up to the same power of two are in one size class. */
enum { SIZE_CLASSES = 33 };

enum row_kind { ROW_OP, ROW_IDLE, ROW_UNATTRIBUTED, ROW_SLOW_RUNS };

enum { NAMES_MAX = 8 };

/* A few distinct texts, such as the kernels of a row. It borrows the first NAMES_MAX in alphabetical order. */
struct names {
    const char *items[NAMES_MAX + 1]; /* NULL follows the last */
};

/* The times of one step of the graph, over all plans that have it. Without a graph, of all steps with one label. */
struct step_series {
    uint64_t id; /* the same in both inputs */
    enum row_kind kind;
    struct step_label label;
    struct names kernels;
    uint64_t *nodes; /* an id for each member, the same in both inputs; NULL without a graph */
    uint32_t members;
    uint32_t size_class;
    bool overlaps;
    uint64_t repeats; /* the blocks of a log that ran this op alone */
    double tokens;    /* these two are sums over its executions */
    double flops;
    double ns[BINS];
    double count[BINS];
    /* Set by statistics_prepare(). */
    double mean_ns; /* of an execution, outside slow bins */
    double per_run; /* executions */
};

struct token_range {
    uint32_t least;
    uint32_t most; /* 0 where the tokens were not counted */
    bool seen;
};

/* The runs of one phase. */
struct samples {
    GPtrArray *series;
    GHashTable *series_by_id;
    double bin_runs[BINS];
    double bin_timed[BINS]; /* the runs that were timed step by step */
    double bin_kv[BINS];
    double bin_host_ns[BINS]; /* what the user waited beyond the runs' spans */
    size_t bin_count;
    unsigned merges;    /* a full bin has 2^merges additions */
    uint64_t additions; /* each is a run, or a log's block of several */
    uint64_t runs;      /* that have times */
    uint64_t timed;
    uint64_t starts;     /* runs that continue no request */
    uint64_t last_parts; /* runs with outputs, which only the last part of a prompt has */
    double tokens;       /* these four are sums */
    double kv;
    double positions; /* of each token in its sequence, which no split of a prompt changes */
    double pause_ns;  /* between requests */
    struct token_range sizes[SIZE_CLASSES];
    uint32_t latest_tokens; /* 0 where none were counted */
    bool tokens_vary;
    bool inferred; /* these say that some runs were so */
    bool logged;
    bool repeats_ops;
    bool lacks_graph;
    bool lacks_tokens;
    bool lacks_host_time;
    bool has_spans; /* detail events alone have none */
    bool has_idle;  /* nor has a log, whose rows hide it */
    /* Set by statistics_prepare(). */
    uint64_t slow_bins;
    uint64_t slow_runs;
    double slow_ns; /* what they took beyond the means of the others, per run of the phase */
};

struct diff_input {
    const char *name;
    enum grouping by;
    struct summary summary; /* it has the contexts, and keeps the texts */
    struct diagnostics diagnostics;
    struct samples phases[PHASE_COUNT];
    GHashTable *plans; /* of struct plan_series */
    size_t series_count;
};

/* The input is zeroed but for its summary, which has been started. */
struct subscriber samples_start(struct diff_input *input, const char *name, enum grouping by);
/* Also for one that is only zeroed. */
void diff_input_clear(struct diff_input *input);

#endif
