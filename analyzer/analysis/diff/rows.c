/* From matched sites to the rows of a diff. */
#include "analyzer/analysis/diff/diff.h"
#include "analyzer/analysis/diff/match.h"

#include <math.h>
#include <stdlib.h>

struct group {
    const struct term *first;
    const struct term *end;
};

static bool match(struct matching *matching, struct phase_diff *phase, enum grouping by)
{
    phase->by_nodes = !phase->series[BEFORE]->graphless && !phase->series[AFTER]->graphless;
    if (phase->by_nodes && by != BY_LAYER && by != BY_BACKEND)
        return match_by_nodes(matching);
    return by == BY_SHAPE || by == BY_OP ? match_by_counts(matching) : match_by_key(matching, by);
}

/* The side with the larger fusion, or else with fewer steps, is the fused one. */
static enum change change_of(struct group group, enum grouping by)
{
    uint32_t members[SIDES] = {0};
    double count[SIDES] = {0};
    bool alike = true;
    for (const struct term *term = group.first; term < group.end; term++) {
        members[term->side] = (uint32_t)max_u64(members[term->side], term->site->members);
        count[term->side] += term->share * term->site->per_run;
        const struct step_label *first = &group.first->site->label;
        const struct step_label *label = &term->site->label;
        alike = alike && (strcmp(label->members, first->members) == 0 || strcmp(label->name, first->name) == 0);
    }
    if (alike || !members[BEFORE] || !members[AFTER] || by == BY_LAYER || by == BY_BACKEND)
        return CHANGE_KEPT;
    if (members[BEFORE] != members[AFTER])
        return members[AFTER] > members[BEFORE] ? CHANGE_FUSED : CHANGE_UNFUSED;
    return count[AFTER] <= count[BEFORE] ? CHANGE_FUSED : CHANGE_UNFUSED;
}

/* Groups share a row where they are made of the same rows; for a fusion, only its own side counts. */
static bool row_id(struct group group, enum change change, enum grouping by, uint64_t *id)
{
    struct id_map keys = {0};
    bool ok = true;
    for (const struct term *term = group.first; ok && term < group.end; term++)
        if (change == CHANGE_KEPT || term->side == (change == CHANGE_FUSED ? AFTER : BEFORE))
            ok = id_map_get(&keys, site_key(term->site, by), sizeof *id);
    *id = change;
    for (size_t i = 0; i < keys.all.count; i++)
        *id += id_mix(*(const uint64_t *)keys.all.items[i], CHANGE_COUNT);
    id_map_clear(&keys);
    return ok;
}

/* Where a row is not an op, it is named after what its steps share. */
static bool name_part(struct profile *texts, struct step_label *label, enum grouping by)
{
    char layer[32];
    snprintf(layer, sizeof layer, "layer %d", label->layer);
    if (by == BY_LAYER)
        label->name = string_pool_add(&texts->strings, label->layer < 0 ? "no layer" : layer);
    else if (by == BY_KERNEL || by == BY_BACKEND)
        label->name = by == BY_KERNEL ? label->kernel : label->backend;
    return label->name;
}

static void keep_what_is_shared(struct step_label *kept, const struct step_label *label)
{
    const char **texts[] = {&kept->members, &kept->type,    &kept->role,  &kept->shape,
                            &kept->tensor,  &kept->backend, &kept->kernel};
    const char *others[] = {label->members, label->type,    label->role,  label->shape,
                            label->tensor,  label->backend, label->kernel};
    for (size_t i = 0; i < LENGTH_OF(texts); i++)
        if (strcmp(*texts[i], others[i]) != 0)
            *texts[i] = "";
    if (kept->layer != label->layer)
        kept->layer = -1;
    kept->node = (uint32_t)min_u64(kept->node, label->node);
}

static struct part *find_part(struct diff *diff, const struct phase_diff *phase, struct half *half,
                              const struct site *site)
{
    uint64_t key = site_key(site, phase->by);
    for (size_t i = half->parts.count; i--;) {
        if (half->parts.items[i].key == key) {
            keep_what_is_shared(&half->parts.items[i].label, &site->label);
            return &half->parts.items[i];
        }
    }
    struct part *part = LIST_ADD(half->parts);
    if (!part)
        return NULL;
    *part = (struct part){.key = key, .label = site->label};
    return site->kind != SITE_STEP || name_part(diff->sides[BEFORE].summary.profile, &part->label, phase->by) ? part
                                                                                                              : NULL;
}

static bool add_term(struct diff *diff, const struct phase_diff *phase, struct diff_row *row, const struct term *term)
{
    const struct site *site = term->site;
    struct half *half = &row->halves[term->side];
    struct part *part = find_part(diff, phase, half, site);
    if (!part)
        return false;
    double count = term->share * site->per_run;
    part->count += count;
    part->ns += count * site->mean_ns;
    half->count += count;
    half->ns += count * site->mean_ns;
    half->ops += count * site->members;
    half->tokens += term->share * series_mean(phase->series[term->side], site->tokens) * site->members;
    names_add_all(&half->kernels, &site->kernels);
    scatter_add(&half->scatter, site, term->share);
    row->kind = site->kind;
    row->overlaps |= site->overlaps;
    return true;
}

/* A site that two groups of one row share is not apportioned after all. */
static void mark_apportioned(const struct phase_diff *phase, const struct matching *matching,
                             struct diff_row *const *rows)
{
    const struct term *terms = matching->terms.items;
    for (size_t i = 0; i < matching->terms.count; i++) {
        for (size_t j = 0; rows[i] && terms[i].share < 1 && j < matching->terms.count; j++) {
            if (terms[j].site == terms[i].site && rows[j] != rows[i]) {
                struct half *half = &rows[i]->halves[terms[i].side];
                uint64_t key = site_key(terms[i].site, phase->by);
                for (size_t k = 0; k < half->parts.count; k++)
                    half->parts.items[k].apportioned |= half->parts.items[k].key == key;
                break;
            }
        }
    }
}

static struct diff_row *find_row(struct phase_diff *phase, uint64_t id, enum change change)
{
    size_t serial = phase->rows.all.count;
    struct diff_row *row = id_map_get(&phase->rows, id, sizeof *row);
    if (row && phase->rows.all.count > serial)
        *row = (struct diff_row){.id = id, .serial = serial, .change = change};
    return row;
}

static bool has_time(struct group group)
{
    for (const struct term *term = group.first; term < group.end; term++)
        if (term->site->mean_ns > 0)
            return true;
    return false;
}

static int compare_terms(const void *a, const void *b)
{
    const struct term *left = a;
    const struct term *right = b;
    if (left->group != right->group)
        return left->group < right->group ? -1 : 1;
    if (left->side != right->side)
        return left->side - right->side;
    return (left->site->label.node > right->site->label.node) - (left->site->label.node < right->site->label.node);
}

static bool add_groups(struct diff *diff, struct phase_diff *phase, struct matching *matching)
{
    size_t count = matching->terms.count;
    struct term *terms = matching->terms.items;
    if (!count)
        return true;
    qsort(terms, count, sizeof *terms, compare_terms);
    struct diff_row **rows = calloc(count, sizeof *rows);
    bool ok = rows;
    for (struct group group = {terms, terms}; ok && group.first < terms + count; group.first = group.end) {
        while (group.end < terms + count && group.end->group == group.first->group)
            group.end++;
        if (group.first->site->kind != SITE_STEP && !has_time(group))
            continue;
        enum change change = change_of(group, phase->by);
        uint64_t id;
        struct diff_row *row = row_id(group, change, phase->by, &id) ? find_row(phase, id, change) : NULL;
        ok = row;
        for (const struct term *term = group.first; ok && term < group.end; term++)
            ok = add_term(diff, phase, rows[term - terms] = row, term);
    }
    if (ok)
        mark_apportioned(phase, matching, rows);
    free(rows);
    return ok;
}

static bool add_slow_runs(struct phase_diff *phase)
{
    if (!phase->series[BEFORE]->slow_runs && !phase->series[AFTER]->slow_runs)
        return true;
    struct diff_row *row = find_row(phase, SITE_SLOW_RUNS, CHANGE_KEPT);
    for (int side = 0; row && side < SIDES; side++) {
        struct half *half = &row->halves[side];
        struct part *part = LIST_ADD(half->parts);
        if (!part)
            return false;
        row->kind = SITE_SLOW_RUNS;
        part->label = (struct step_label){"slow runs", "", "", "", "", "", "", "", -1, 0};
        part->ns = half->ns = phase->series[side]->slow_ns;
        part->count = half->count = series_mean(phase->series[side], (double)phase->series[side]->slow_runs);
    }
    return row;
}

static int descending(double a, double b)
{
    return (a < b) - (a > b);
}

static int compare_parts(const void *a, const void *b)
{
    const struct part *left = a;
    const struct part *right = b;
    int order = descending(right->label.node, left->label.node);
    return order ? order : descending(left->ns, right->ns);
}

bool rows_build(struct diff *diff, struct phase_diff *phase)
{
    struct matching matching = {.series = {phase->series[BEFORE], phase->series[AFTER]}};
    bool ok = match(&matching, phase, phase->by) && add_groups(diff, phase, &matching) && add_slow_runs(phase);
    free(matching.terms.items);
    for (size_t i = 0; ok && i < phase->rows.all.count; i++) {
        struct diff_row *row = row_at(phase, i);
        for (int side = 0; side < SIDES; side++) {
            struct half *half = &row->halves[side];
            phase->ns[side] += half->ns;
            if (half->parts.count)
                qsort(half->parts.items, half->parts.count, sizeof *half->parts.items, compare_parts);
            else
                row->change = side == BEFORE ? CHANGE_ADDED : CHANGE_REMOVED;
        }
    }
    return ok;
}

static double rank(const struct diff_row *row, enum sort_key key)
{
    const struct half *halves = row->halves;
    switch (key) {
    case SORT_TOTAL:
        return fmax(halves[BEFORE].ns, halves[AFTER].ns);
    case SORT_COUNT:
        return fmax(halves[BEFORE].count, halves[AFTER].count);
    case SORT_PERCENT:
        return row_change(row) == 0 ? 0 : fabs(row_change(row) / halves[BEFORE].ns);
    default:
        return fabs(row_change(row));
    }
}

/* By default, what is real comes before what is not, and slow runs come last. */
static int standing(const struct diff_row *row)
{
    return verdict_is_change(row->verdict) ? 0 : row->kind == SITE_SLOW_RUNS ? 2 : 1;
}

static int compare_rows(const void *a, const void *b, void *user)
{
    enum sort_key key = *(const enum sort_key *)user;
    const struct diff_row *left = *(const struct diff_row *const *)a;
    const struct diff_row *right = *(const struct diff_row *const *)b;
    int by_name = strverscmp(row_label(left)->name, row_label(right)->name);
    const int orders[] = {key == SORT_DEFAULT ? standing(left) - standing(right) : 0, key == SORT_NAME ? by_name : 0,
                          descending(rank(left, key), rank(right, key)), by_name};
    for (size_t i = 0; i < LENGTH_OF(orders); i++)
        if (orders[i])
            return orders[i];
    return (left->serial > right->serial) - (left->serial < right->serial);
}

static bool is_wanted(const struct diff_row *row, const struct row_choice *choice)
{
    for (const struct half *half = row->halves; half < row->halves + SIDES; half++)
        for (size_t i = 0; i < half->parts.count; i++)
            if (choice_takes_label(choice, &half->parts.items[i].label))
                return true;
    return false;
}

bool rows_choose(struct phase_diff *phase, const struct row_choice *choice)
{
    for (size_t i = 0; i < phase->rows.all.count; i++) {
        if (!is_wanted(row_at(phase, i), choice))
            continue;
        const struct diff_row **slot = LIST_ADD(phase->shown);
        if (!slot)
            return false;
        *slot = row_at(phase, i);
    }
    enum sort_key key = choice->sort;
    if (phase->shown.count)
        qsort_r(phase->shown.items, phase->shown.count, sizeof *phase->shown.items, compare_rows, &key);
    phase->shown.count = choice_limit(choice, phase->shown.count);
    return true;
}

void rows_clear(struct phase_diff *phase)
{
    for (size_t i = 0; i < phase->rows.all.count; i++)
        for (int side = 0; side < SIDES; side++)
            free(row_at(phase, i)->halves[side].parts.items);
    id_map_clear(&phase->rows);
    free(phase->shown.items);
}

bool row_is_apportioned(const struct diff_row *row)
{
    for (const struct half *half = row->halves; half < row->halves + SIDES; half++)
        for (size_t i = 0; i < half->parts.count; i++)
            if (half->parts.items[i].apportioned)
                return true;
    return false;
}
