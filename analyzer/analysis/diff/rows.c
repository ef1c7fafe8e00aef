/* Sums the matched series into the rows of a diff, and puts those in order. */
#include "analyzer/analysis/diff/internal.h"

/* The terms that were matched with each other. */
struct group {
    const struct term *first;
    const struct term *end;
};

struct builder {
    struct profile *texts;
    const struct phase_diff *phase;
    enum grouping by;
    GPtrArray *rows;
    GHashTable *by_id;       /* the rows and their parts */
    GHashTable *first_parts; /* for each series, the first part that has some of it */
};

struct time_change time_change_of(double before, double after)
{
    /* Under half a nanosecond is what rounding left of a difference. */
    double share = fabs(before) >= 0.5 ? (after - before) / before : NAN;
    return (struct time_change){{before, after}, after - before, share, NAN};
}

/* The side with the larger fusion, or else with fewer steps, is the fused one. */
static enum row_status status_of(struct group group, enum grouping by)
{
    uint32_t members[SIDES] = {0};
    double count[SIDES] = {0};
    bool alike = true;
    for (const struct term *term = group.first; term < group.end; term++) {
        members[term->side] = MAX(members[term->side], term->series->members);
        count[term->side] += term->share * term->series->per_run;
        const struct step_label *first = &group.first->series->label;
        const struct step_label *label = &term->series->label;
        alike = alike && (strcmp(label->members, first->members) == 0 || strcmp(label->name, first->name) == 0);
    }
    if (alike || !members[BEFORE] || !members[AFTER] || by == BY_LAYER || by == BY_BACKEND)
        return ROW_KEPT;
    if (members[BEFORE] != members[AFTER])
        return members[AFTER] > members[BEFORE] ? ROW_FUSED : ROW_UNFUSED;
    return count[AFTER] <= count[BEFORE] ? ROW_FUSED : ROW_UNFUSED;
}

/* Groups share a row where they are made of the same rows; for a fusion, only its own side counts. */
static uint64_t row_id(struct group group, enum row_status status, enum grouping by)
{
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    uint64_t id = status;
    for (const struct term *term = group.first; term < group.end; term++) {
        uint64_t key = series_key(term->series, by);
        bool counts = status == ROW_KEPT || term->side == (status == ROW_FUSED ? AFTER : BEFORE);
        if (counts && g_hash_table_add(seen, g_memdup2(&key, sizeof key)))
            id += hash_mix(key, ROW_STATUSES);
    }
    return id;
}

static void free_row(void *data)
{
    struct diff_row *row = data;
    g_ptr_array_unref(row->sides[BEFORE].parts);
    g_ptr_array_unref(row->sides[AFTER].parts);
    g_free(row->totals);
    g_free(row);
}

static struct diff_row *get_row(struct builder *builder, uint64_t id, enum row_kind kind, enum row_status status)
{
    struct diff_row *row = g_hash_table_lookup(builder->by_id, &id);
    if (row)
        return row;
    row = g_memdup2(&(struct diff_row){.id = id, .kind = kind, .status = status}, sizeof *row);
    for (enum side side = 0; side < SIDES; side++)
        row->sides[side].parts = g_ptr_array_new_with_free_func(g_free);
    g_hash_table_add(builder->by_id, row);
    g_ptr_array_add(builder->rows, row);
    return row;
}

static struct part *get_part(struct builder *builder, struct diff_row *row, const struct term *term)
{
    const struct step_series *series = term->series;
    uint64_t key = hash_mix(row->id, hash_mix(series_key(series, builder->by), term->side));
    struct part *part = g_hash_table_lookup(builder->by_id, &key);
    if (part) {
        label_intersect(&part->label, series->label);
        return part;
    }
    part = g_memdup2(&(struct part){.key = key, .label = series->label}, sizeof *part);
    if (series->kind == ROW_OP)
        need_memory(profile_name_row(builder->texts, &part->label, builder->by));
    g_hash_table_add(builder->by_id, part);
    g_ptr_array_add(row->sides[term->side].parts, part);
    return part;
}

static void add_term(struct builder *builder, struct diff_row *row, const struct term *term)
{
    const struct step_series *series = term->series;
    struct row_side *side = &row->sides[term->side];
    struct part *part = get_part(builder, row, term);
    struct part *first = g_hash_table_lookup(builder->first_parts, series);
    if (!first)
        g_hash_table_insert(builder->first_parts, (void *)series, part);
    else if (first != part)
        first->apportioned = part->apportioned = true;
    double count = term->share * series->per_run;
    part->count += count;
    part->ns += count * series->mean_ns;
    row->time.ns[term->side] += count * series->mean_ns;
    row->overlaps |= series->overlaps;
    side->count += count;
    side->ops += count * series->members;
    side->tokens += term->share * per_run(builder->phase->sides[term->side].samples, series->tokens) * series->members;
    for (const char *const *kernel = series->kernels.items; *kernel; kernel++)
        names_add(&side->kernels, *kernel);
    residuals_add(&side->residuals, series, term->share);
}

static void add_group(struct builder *builder, struct group group)
{
    enum row_kind kind = group.first->series->kind;
    bool is_shown = kind == ROW_OP;
    for (const struct term *term = group.first; term < group.end; term++)
        is_shown |= term->series->mean_ns > 0;
    if (!is_shown)
        return;
    enum row_status status = status_of(group, builder->by);
    struct diff_row *row = get_row(builder, row_id(group, status, builder->by), kind, status);
    for (const struct term *term = group.first; term < group.end; term++)
        add_term(builder, row, term);
}

static void add_slow_runs(struct builder *builder)
{
    struct diff_row *row = get_row(builder, ROW_SLOW_RUNS, ROW_SLOW_RUNS, ROW_KEPT);
    for (enum side side = 0; side < SIDES; side++) {
        const struct samples *samples = builder->phase->sides[side].samples;
        struct part part = {.label = label_named("slow runs")};
        part.ns = row->time.ns[side] = samples->slow_ns;
        part.count = row->sides[side].count = per_run(samples, (double)samples->slow_runs);
        g_ptr_array_add(row->sides[side].parts, g_memdup2(&part, sizeof part));
    }
}

static int compare_terms(const void *a, const void *b)
{
    const struct term *left = a;
    const struct term *right = b;
    int order = left->group != right->group ? COMPARE(left->group, right->group) : COMPARE(left->side, right->side);
    return order ? order : COMPARE(left->series->label.node, right->series->label.node);
}

static int compare_parts(const void *a, const void *b)
{
    const struct part *left = *(struct part *const *)a;
    const struct part *right = *(struct part *const *)b;
    int order = COMPARE(left->label.node, right->label.node);
    return order ? order : COMPARE(right->ns, left->ns);
}

static void sum_by_name(struct diff_row *row, const GPtrArray *parts)
{
    row->totals = g_new0(struct part, NAMED_PARTS + 1);
    for (size_t i = 0; i < parts->len; i++) {
        const struct part *part = parts->pdata[i];
        size_t at = 0;
        while (at < MIN(row->total_count, NAMED_PARTS) && strcmp(row->totals[at].label.name, part->label.name) != 0)
            at++;
        row->total_count = MAX(row->total_count, at + 1);
        row->totals[at].label = part->label;
        row->totals[at].count += part->count;
        row->totals[at].apportioned |= part->apportioned;
    }
}

static void finish_row(const struct phase_diff *phase, struct diff_row *row, enum grouping by)
{
    for (struct row_side *side = row->sides; side < row->sides + SIDES; side++) {
        g_ptr_array_sort(side->parts, compare_parts);
        for (size_t i = 0; i < side->parts->len; i++) {
            const struct part *part = side->parts->pdata[i];
            side->costliest = !side->costliest || part->ns > side->costliest->ns ? part : side->costliest;
            row->apportioned |= part->apportioned;
        }
        if (!side->parts->len)
            row->status = side == row->sides ? ROW_ADDED : ROW_REMOVED;
    }
    row->named_side = row->status == ROW_REMOVED || row->status == ROW_UNFUSED ? BEFORE : AFTER;
    row->label = &row->sides[row->named_side].costliest->label;
    if (row->status == ROW_FUSED || row->status == ROW_UNFUSED)
        sum_by_name(row, row->sides[!row->named_side].parts);
    if (row->status == ROW_KEPT)
        row->relabelled = label_key(&row->sides[BEFORE].costliest->label, by) != label_key(row->label, by);
    row->time = time_change_of(row->time.ns[BEFORE], row->time.ns[AFTER]);
    row->one_sided =
        row->kind == ROW_IDLE && phase->sides[BEFORE].samples->has_idle != phase->sides[AFTER].samples->has_idle;
}

GPtrArray *rows_build(const struct phase_diff *phase, enum grouping by, struct profile *texts)
{
    g_autoptr(GHashTable) by_id = g_hash_table_new(g_int64_hash, g_int64_equal);
    g_autoptr(GHashTable) first_parts = g_hash_table_new(NULL, NULL);
    GPtrArray *rows = g_ptr_array_new_with_free_func(free_row);
    struct builder builder = {texts, phase, by, rows, by_id, first_parts};
    g_autoptr(GArray) terms = match_series(phase, by);
    g_array_sort(terms, compare_terms);
    for (size_t first = 0, end = 0; first < terms->len; first = end) {
        const struct term *all = &g_array_index(terms, struct term, 0);
        while (end < terms->len && all[end].group == all[first].group)
            end++;
        add_group(&builder, (struct group){all + first, all + end});
    }
    if (phase->sides[BEFORE].samples->slow_runs || phase->sides[AFTER].samples->slow_runs)
        add_slow_runs(&builder);
    for (size_t i = 0; i < rows->len; i++)
        finish_row(phase, rows->pdata[i], by);
    return rows;
}

static double sort_value(const struct diff_row *row, enum sort_key key)
{
    switch (key) {
    case SORT_TOTAL:
        return fmax(row->time.ns[BEFORE], row->time.ns[AFTER]);
    case SORT_COUNT:
        return fmax(row->sides[BEFORE].count, row->sides[AFTER].count);
    case SORT_PERCENT:
        return row->time.change_ns == 0 ? 0 : fabs(row->time.change_ns / row->time.ns[BEFORE]);
    default:
        return fabs(row->time.change_ns);
    }
}

/* By default, real changes come first and slow runs last. */
static int default_rank(const struct diff_row *row)
{
    return verdict_is_change(row->verdict) ? 0 : row->kind == ROW_SLOW_RUNS ? 2 : 1;
}

static int compare_rows(const void *a, const void *b, void *user)
{
    enum sort_key key = *(const enum sort_key *)user;
    const struct diff_row *left = *(struct diff_row *const *)a;
    const struct diff_row *right = *(struct diff_row *const *)b;
    int by_name = strverscmp(left->label->name, right->label->name);
    int order = key == SORT_DEFAULT ? default_rank(left) - default_rank(right) : key == SORT_NAME ? by_name : 0;
    order = order ? order : COMPARE(sort_value(right, key), sort_value(left, key));
    return order ? order : by_name;
}

static bool is_wanted(const struct diff_row *row, const struct row_choice *choice)
{
    for (const struct row_side *side = row->sides; side < row->sides + SIDES; side++)
        for (size_t i = 0; i < side->parts->len; i++)
            if (choice_takes_label(choice, &((const struct part *)side->parts->pdata[i])->label))
                return true;
    return false;
}

void rows_choose(struct phase_diff *phase, const struct row_choice *choice)
{
    g_ptr_array_sort_with_data(phase->rows, compare_rows, (void *)&choice->sort);
    phase->shown = g_ptr_array_new();
    double others[SIDES] = {0};
    for (size_t i = 0; i < phase->rows->len; i++) {
        struct diff_row *row = phase->rows->pdata[i];
        if (phase->shown->len < choice_limit(choice, phase->rows->len) && is_wanted(row, choice)) {
            g_ptr_array_add(phase->shown, row);
        } else if (row->kind == ROW_SLOW_RUNS) { /* among the others, they would pass for a change in those */
            phase->unchosen = row;
        } else {
            phase->other_count++;
            others[BEFORE] += row->time.ns[BEFORE];
            others[AFTER] += row->time.ns[AFTER];
        }
    }
    phase->others = time_change_of(others[BEFORE], others[AFTER]);
}
