/* Finds the series of the two inputs that did the same work. */
#include "analyzer/analysis/diff/internal.h"

/* Union-find: a step puts all of its nodes in one set. */
struct node_set {
    uint64_t id;
    struct node_set *parent;
};

static struct node_set *find_set(GHashTable *sets, uint64_t id)
{
    struct node_set *set = g_hash_table_lookup(sets, &id);
    if (!set) {
        set = g_memdup2(&(struct node_set){.id = id}, sizeof *set);
        g_hash_table_add(sets, set);
    }
    for (; set->parent; set = set->parent)
        if (set->parent->parent)
            set->parent = set->parent->parent;
    return set;
}

/* Runs are compared with those of their size class, where the other side has some. */
static uint64_t unite_nodes(GHashTable *sets, const struct step_series *series, const struct samples *other)
{
    uint64_t size = other->sizes[series->size_class].seen ? series->size_class : SIZE_CLASSES;
    struct node_set *first = find_set(sets, hash_mix(series->nodes[0], size));
    for (uint32_t i = 1; i < series->members; i++) {
        struct node_set *next = find_set(sets, hash_mix(series->nodes[i], size));
        if (next != first)
            next->parent = first;
    }
    return first->id;
}

/* Steps are in one group where they share a node. The first pass unites the sets, and the second reads their ids. */
static void group_by_nodes(const struct phase_diff *phase, GArray *terms)
{
    g_autoptr(GHashTable) sets = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    for (int pass = 0; pass < 2; pass++) {
        for (size_t i = 0; i < terms->len; i++) {
            struct term *term = &g_array_index(terms, struct term, i);
            const struct step_series *series = term->series;
            const struct samples *other = phase->sides[!term->side].samples;
            bool unchanged = !series->nodes || g_hash_table_contains(other->series_by_id, &series->id);
            term->group = unchanged ? series->id : unite_nodes(sets, series, other);
        }
    }
}

GArray *match_series(const struct phase_diff *phase, enum grouping by)
{
    bool has_tests = phase->sides[BEFORE].samples->repeats_ops || phase->sides[AFTER].samples->repeats_ops;
    if (!phase->by_nodes && !has_tests && (by == BY_SHAPE || by == BY_OP))
        return match_by_counts(phase);
    GArray *terms = g_array_new(false, false, sizeof(struct term));
    for (enum side side = 0; side < SIDES; side++) {
        for (size_t i = 0; i < phase->sides[side].samples->series->len; i++) {
            const struct step_series *series = series_at(phase->sides[side].samples, i);
            g_array_append_vals(terms, &(struct term){series_key(series, by), side, series, 1}, 1);
        }
    }
    if (phase->by_nodes && by != BY_LAYER && by != BY_BACKEND)
        group_by_nodes(phase, terms);
    return terms;
}
