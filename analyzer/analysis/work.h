/* Times by the work that was done: runs of a like size and KV length are summed in one cell. Two times can then be
 * compared at equal work, cell by cell, however the load differed. */
#ifndef ANALYZER_ANALYSIS_WORK_H
#define ANALYZER_ANALYSIS_WORK_H

#include "analyzer/join/gpu.h"
#include "analyzer/join/subscriber.h"

#include <glib.h>

/* Further ops share the last place. */
enum { WORK_OPS_MAX = 256 };

/* The size of a cell that sums unlike runs, and so compares with nothing. */
#define MIXED_WORK FIGURE_UNKNOWN

/* Each length is the greatest that its class holds. */
struct work_class {
    uint64_t phase;
    uint64_t size; /* tokens; where those are not known, the FLOPs outside attention */
    uint64_t kv;
    uint64_t outputs; /* FIGURE_UNKNOWN where every token has one */
};

/* Histories hold these in this order. */
enum work_sum {
    WORK_RUNS,
    WORK_TIMED, /* step by step */
    WORK_TOKENS,
    WORK_KV,
    WORK_OUTPUTS,
    WORK_ATTENTION_FLOPS,
    WORK_ELAPSED_NS, /* wall time, and the waits before the runs */
    WORK_SPAN_NS,
    WORK_IDLE_NS,
    WORK_UNATTRIBUTED_NS,
    WORK_SUMS
};

struct op_time {
    uint64_t count;
    uint64_t ns;
};

struct work_cell {
    struct work_class class;
    uint64_t sums[WORK_SUMS];
    GArray *ops; /* of struct op_time, by the op's place; it may end early */
};

struct work {
    LIST(struct step_label) ops; /* each stands for the steps that differ only in their layer, tensor and shape */
    GPtrArray *cells;
    struct string_pool strings;
    GHashTable *cells_by_class;
    GHashTable *places; /* of the ops, by their keys */
    GHashTable *plans;
};

/* What one source did in one interval of a history. It holds only for the call that it is given to. */
struct work_interval {
    int64_t id;
    const struct context_summary *source;
    uint64_t since_ns; /* from 1970 */
    uint64_t until_ns;
    struct work *work;
    struct gpu_use gpu[PHASE_COUNT];
};

/* Keeps so many leading bits: with 3, counts up to 8 stay, and 9 becomes 10. */
static inline uint64_t round_up_to_bits(uint64_t count, unsigned bits)
{
    unsigned shift = count >> bits ? g_bit_storage(count - 1) - bits : 0;
    return figure_mul((count >> shift) + (count >> shift << shift != count), UINT64_C(1) << shift);
}

guint work_class_hash(const void *class);
gboolean work_class_equal(const void *a, const void *b);

struct work *work_create(void);
void work_free(struct work *work);

/* Leaves out a run with no plan, span or wall time. */
void work_add_run(struct work *work, const struct run_figures *run);

/* These find what is there, or add it. */
struct work_cell *work_cell(struct work *work, struct work_class class);
uint32_t work_op(struct work *work, const struct step_label *label);

static inline struct op_time *cell_op(struct work_cell *cell, uint32_t place)
{
    if (place >= cell->ops->len)
        g_array_set_size(cell->ops, place + 1);
    return &g_array_index(cell->ops, struct op_time, place);
}

/* The cell of `work` that compares with one from elsewhere, or NULL. */
struct work_cell *work_twin(const struct work *work, const struct work_cell *cell);
/* Equal for the ops that do the same work, by whatever kernel. */
uint64_t op_key(const struct step_label *label);

void work_merge(struct work *into, const struct work *from);
/* Sums the cells with the least time as MIXED_WORK, until the others have at most so many ops in all. */
void work_trim(struct work *work, size_t most_ops);

#endif
