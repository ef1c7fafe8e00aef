/* Says what a shift made of a token, which ops account for it, and what else differs across it. */
#include "analyzer/analysis/changes/internal.h"
#include "analyzer/analysis/diff/labels.h"
#include "analyzer/analysis/largest.h"
#include "analyzer/base/message.h"

/* Where time only moved between families, as a fusion moves it, the token must have changed by this much. */
static const double LEAST_CHANGE = 0.0005;
/* An op is named if it changed by this share of the largest change. */
static const double NAMED_SHARE = 0.1;

struct compared_op {
    uint64_t key;
    size_t part;
    struct changed_op op;
    struct names kernels[SIDES];
};

struct comparison {
    struct summary *texts;
    GPtrArray *ops;
    GHashTable *by_key;
    double ns[SIDES][TIME_PARTS];
    double runs;
    double tokens;
};

static struct compared_op *charge(struct comparison *all, const struct step_label *label, size_t part, enum side side,
                                  double ns)
{
    uint64_t key = op_key(label);
    struct compared_op *op = g_hash_table_lookup(all->by_key, &key);
    if (!op) {
        struct changed_op named = {*label, .family = part < FAMILY_COUNT ? family_names[part] : label->name};
        op = g_memdup2(&(struct compared_op){key, part, .op = named}, sizeof *op);
        need_memory(label_keep(&all->texts->profile->strings, &op->op.label));
        g_hash_table_add(all->by_key, op);
        g_ptr_array_add(all->ops, op);
    }
    op->op.ns[side] += ns;
    all->ns[side][op->part] += ns;
    return op;
}

static void add_cell(struct comparison *all, const struct work *work, struct work_cell *cell, enum side side,
                     double runs)
{
    const uint64_t *sums = cell->sums;
    double share = runs / (double)sums[WORK_RUNS];
    for (uint32_t place = 0; place < cell->ops->len; place++) {
        const struct step_label *label = &work->ops.items[place];
        if (!cell_op(cell, place)->count)
            continue;
        struct compared_op *op = charge(all, label, part_of(label), side, share * (double)cell_op(cell, place)->ns);
        names_add(&op->kernels[side], summary_intern(all->texts, label->kernel));
    }
    struct step_label rest = label_named("idle");
    charge(all, &rest, PART_OF_DEVICE, side, share * (double)sums[WORK_IDLE_NS]);
    rest.name = "unattributed";
    charge(all, &rest, PART_OF_DEVICE, side, share * (double)sums[WORK_UNATTRIBUTED_NS]);
    rest.name = "host";
    charge(all, &rest, PART_OF_HOST, side, share * fmax((double)sums[WORK_ELAPSED_NS] - (double)sums[WORK_SPAN_NS], 0));
    all->runs += side == BEFORE ? runs : 0;
    all->tokens += side == BEFORE ? share * (double)sums[WORK_TOKENS] : 0;
}

/* Means would count the stalls. So they only say how a part's time is shared among its ops, and the shift how much. */
static void set_times(struct change *change, struct comparison *all, const struct shift *shift)
{
    change->of_tokens = all->tokens > 0;
    double units = change->of_tokens ? all->tokens : all->runs;
    for (guint i = 0; i < all->ops->len; i++) {
        struct compared_op *each = all->ops->pdata[i];
        struct changed_op *op = &each->op;
        double before = all->ns[BEFORE][each->part];
        double after = all->ns[AFTER][each->part];
        double log = shift->logs[each->part];
        bool stays = before > after / 100 && after > before / 100; /* or else it has no level on one side */
        op->ns[AFTER] = log == 0 ? op->ns[BEFORE] : op->ns[AFTER] * (stays ? before * exp(log) / after : 1);
        for (enum side side = 0; side < SIDES; side++)
            change->ns[side] += op->ns[side] /= units;
        op->change_ns = op->ns[AFTER] - op->ns[BEFORE];
        op->change_share = op->ns[BEFORE] > 0 ? op->change_ns / op->ns[BEFORE] : NAN;
        op->size_ns = fabs(op->change_ns);
        if (op->size_ns > 0)
            KEEP_LARGEST(change->ops, change->op_count, *op, size_ns);
    }
    while (change->op_count && change->ops[change->op_count - 1].size_ns < NAMED_SHARE * change->ops->size_ns)
        change->op_count--;
    change->ratio = change->ns[AFTER] / change->ns[BEFORE];
}

static void add_differences(struct change *change, const struct comparison *all, const struct track *track,
                            struct window window)
{
    struct context_summary sources[SIDES];
    struct summary sides[SIDES];
    for (enum side side = 0; side < SIDES; side++) {
        sources[side] = *MOMENT(track, window.bounds[AFTER] - (side == BEFORE))->source;
        sources[side].runs = 1;
        sides[side] = (struct summary){all->texts->profile, .contexts = {&sources[side], 1, 1}};
        for (guint t = window.bounds[side]; t < window.bounds[side + 1]; t++)
            gpu_use_add(&sides[side].gpu[track->phase], &MOMENT(track, t)->gpu);
    }
    differences_find(&change->differences, &sides[BEFORE], &sides[AFTER]);
    struct difference kernels = {.name = "kernels"};
    for (guint i = 0; i < all->ops->len; i++) {
        const struct names *names = ((const struct compared_op *)all->ops->pdata[i])->kernels;
        for (enum side side = 0; side < SIDES && names_differ(&names[BEFORE], &names[AFTER]); side++)
            for (const char *const *name = names[side].items; *name; name++)
                names_add(&kernels.values[side], *name);
    }
    differences_add(&change->differences, kernels);
}

bool change_explain(struct change *change, struct summary *texts, const struct track *track, const struct shift *shift,
                    struct work *const work[SIDES])
{
    const struct moment_seen *first = MOMENT(track, shift->window.bounds[AFTER]);
    *change = (struct change){first->since_ns, first->until_ns - first->since_ns, track->source.host,
                              track->source.event.model, .phase = track->phase};
    g_autoptr(GPtrArray) ops = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) by_key = g_hash_table_new(g_int64_hash, g_int64_equal);
    struct comparison all = {texts, ops, .by_key = by_key};
    for (guint i = 0; i < work[BEFORE]->cells->len; i++) {
        struct work_cell *before = work[BEFORE]->cells->pdata[i];
        struct work_cell *after = before->class.phase == track->phase ? work_twin(work[AFTER], before) : NULL;
        if (!after)
            continue;
        double runs = (double)MIN(before->sums[WORK_RUNS], after->sums[WORK_RUNS]);
        add_cell(&all, work[BEFORE], before, BEFORE, runs);
        add_cell(&all, work[AFTER], after, AFTER, runs);
    }
    set_times(change, &all, shift);
    add_differences(change, &all, track, shift->window);
    return fabs(change->ratio - 1) > LEAST_CHANGE;
}
