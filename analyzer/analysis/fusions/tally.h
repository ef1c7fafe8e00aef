/* The sums behind the report on fusions. */
#ifndef ANALYZER_ANALYSIS_FUSIONS_TALLY_H
#define ANALYZER_ANALYSIS_FUSIONS_TALLY_H

#include "analyzer/analysis/fusions/fusions.h"
#include "analyzer/base/id_map.h"

enum tally_kind { TALLY_PATTERN, TALLY_REFUSAL, TALLY_CHAIN, TALLY_KINDS };

enum { FUSIONS_BINDINGS = 256 };

/* A phase may use the CPU beside the device, and what a barrier or a byte costs on one says nothing of the other. */
enum { ON_DEVICE, ON_CPU, PLACES };

struct saving {
    double barriers;
    double bytes;
};

/* A row of the report. Its texts are plain; its figures are sums over the phase, and NaN where they are not known. */
struct tally {
    uint64_t id;
    const char *name; /* of the pattern; for a chain, those of its steps */
    const char *members;
    const char *reason;
    const char *tensor; /* an example */
    int32_t layer;      /* that tensor's */
    bool hard;          /* a chain with two matmuls or attentions */
    uint64_t count;
    uint64_t timed; /* the executions in the next two */
    double ns;
    double lesser_ns; /* of all its steps but the costliest */
    struct saving saved[PLACES];
    /* Set by fusions_finish(). */
    double barriers_saved;
    double bytes_saved;
    double ns_saved; /* an estimate */
};

struct phase_tallies {
    struct id_map all[TALLY_KINDS];
    LIST(struct tally *) shown[TALLY_KINDS];
    bool unplanned; /* some runs came without their plan */
    bool joined;    /* a log has rows of several ops that ran at once */
    bool has_edges;
    bool disabled; /* a pattern was switched off */
};

struct fusions {
    struct profile *profile;
    unsigned wanted_phases;
    struct row_choice rows;
    struct phase_tallies phases[PHASE_COUNT];
    struct plan_tallies *bindings[FUSIONS_BINDINGS];
};

/* Warm-up is shown only when asked for, or when there is nothing else. */
bool fusions_show_phase(const struct fusions *fusions, enum phase phase);

#endif
