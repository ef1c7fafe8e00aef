#include "analyzer/analysis/fusions/fusions.h"

#include "analyzer/analysis/fold.h"
#include "analyzer/analysis/fusions/chains.h"
#include "analyzer/analysis/plan_cache.h"
#include "tracepoints/attribution/label.h"

/* What one execution adds to a row. A pattern is a chain of one step, and a refusal one of none. */
struct entry {
    struct fusion_sums *sums;
    struct chain chain;
    double barriers_saved;
    double bytes_saved;
    int place;
    bool follows_kv;
};

struct fusion_sums *fusions_row(struct fusions *fusions, enum phase phase, enum fusion_kind kind, struct fusion_row row)
{
    const char **texts[] = {&row.name, &row.members, &row.reason, &row.tensor};
    for (size_t i = 0; i < LENGTH_OF(texts); i++)
        *texts[i] = summary_intern(fusions->summary, *texts[i]);
    g_autofree char *key = g_strdup_printf("%d %d %s\n%s\n%s", phase, kind, row.name, row.members, row.reason);
    struct fusion_sums *sums = g_hash_table_lookup(fusions->rows, key);
    if (!sums) {
        sums = g_memdup2(&(struct fusion_sums){row, phase, .kind = kind}, sizeof *sums);
        g_hash_table_insert(fusions->rows, g_steal_pointer(&key), sums);
    }
    return sums;
}

static int place_of(const char *backend)
{
    return strcmp(backend, "cpu") == 0 ? ON_CPU : ON_DEVICE;
}

static double bytes_saved(const struct run_figures *run, const struct chain *chain)
{
    if (chain->length == 1)
        return step_bytes_saved(run->desc, &run->desc->steps.items[chain->steps[0]], &run->lengths);
    return chain->length ? chain_bytes_saved(run->desc, chain, &run->lengths) : NAN;
}

static void append(GString *text, const char *joint, const char *part)
{
    if (*part)
        g_string_append_printf(text, "%s%s", text->len ? joint : "", part);
}

/* `node` is the row's example. Only a refusal has a `decision`; the others are named after their steps. */
static struct entry make_entry(struct fusions *fusions, const struct run_figures *run, struct chain chain,
                               const struct desc_node *node, const struct desc_decision *decision)
{
    enum fusion_kind kind = decision ? FUSION_REFUSAL : chain.length == 1 ? FUSION_PATTERN : FUSION_CHAIN;
    struct entry entry = {.chain = chain, .barriers_saved = NAN, .bytes_saved = bytes_saved(run, &chain)};
    g_autoptr(GString) name = g_string_new(decision ? decision->pattern : "");
    g_autoptr(GString) members = g_string_new("");
    for (uint32_t i = 0; i < chain.length; i++) {
        const struct desc_step *step = &run->desc->steps.items[chain.steps[i]];
        struct label_storage storage;
        struct step_label label = step_label(run->desc, step, &run->lengths, &storage);
        append(name, " -> ", label.name);
        append(name, " ", kind == FUSION_CHAIN ? label.role : "");
        append(members, "+", label.members);
        entry.place = place_of(label.backend);
        entry.barriers_saved = kind == FUSION_CHAIN ? i : step_barriers_saved(run->desc, step);
        /* What a chain saves is only what its steps but the last write. */
        entry.follows_kv |= i + (kind == FUSION_CHAIN) < chain.length && step_follows(run->desc, step, AXIS_KV);
    }
    struct fusion_row row = {
        name->str,   members->str,      decision ? decision->reason : "", *node->name ? node->name : node->op,
        node->layer, .hard = chain.hard};
    entry.sums = fusions_row(fusions, phase_named(run->phase), kind, row);
    return entry;
}

static GArray *list_entries(struct fusions *fusions, struct phase_fusions *phase, const struct run_figures *run)
{
    const struct plan_desc *desc = run->desc;
    GArray *entries = g_array_new(false, false, sizeof(struct entry));
    for (size_t i = 0; i < desc->decisions.count; i++) {
        const struct desc_decision *decision = &desc->decisions.items[i];
        phase->disabled |= strcmp(decision->reason, "disabled") == 0;
        if (!*decision->reason)
            continue;
        struct entry entry = make_entry(fusions, run, (struct chain){0}, &desc->nodes.items[decision->cause], decision);
        g_array_append_val(entries, entry);
    }
    g_autoptr(GArray) chains = chains_find(desc, &phase->has_edges);
    for (guint i = 0; i < chains->len; i++) {
        struct chain chain = g_array_index(chains, struct chain, i);
        struct entry entry = make_entry(fusions, run, chain, chain.example, NULL);
        g_array_append_val(entries, entry);
    }
    return entries;
}

static void add_execution(const struct entry *entry, const struct run_figures *run, double scale)
{
    struct fusion_sums *sums = entry->sums;
    double sum = 0;
    double most = 0;
    for (uint32_t i = 0; i < entry->chain.length; i++) {
        double ns = fmax(known_or_nan(run->steps[entry->chain.steps[i]].ns), 0);
        sum += ns;
        most = fmax(most, ns);
    }
    sums->row.total.count++;
    sums->row.total.ns += sum;
    sums->timed += sum > 0;
    sums->lesser_ns += sum - most;
    sums->barriers[entry->place] += entry->barriers_saved;
    sums->bytes[entry->place] += scale * (entry->follows_kv ? bytes_saved(run, &entry->chain) : entry->bytes_saved);
}

void fusions_add_run(struct fusions *fusions, const struct run_figures *run, double scale)
{
    uint64_t key = plan_key_of(run);
    GArray *entries = g_hash_table_lookup(fusions->plans, &key);
    if (!entries)
        entries =
            plan_cache_add(fusions->plans, key, list_entries(fusions, &fusions->phases[phase_named(run->phase)], run));
    for (guint i = 0; i < entries->len; i++)
        add_execution(&g_array_index(entries, struct entry, i), run, scale);
}

static bool on_run(void *user, const struct joined_run *joined)
{
    struct fusions *fusions = user;
    fusions->phases[phase_named(joined->figures->phase)].unplanned |= !joined->event;
    if (joined->event)
        fusions_add_run(fusions, joined->figures, 1);
    return true;
}

struct subscriber fusions_start(struct fusions *fusions, struct summary *summary)
{
    *fusions = (struct fusions){.summary = summary};
    fusions->rows = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    fusions->plans = plan_cache_new((GDestroyNotify)g_array_unref);
    return (struct subscriber){fusions, .run = on_run};
}

void fusions_merge(struct fusions *into, const struct fusions *from)
{
    for (enum phase phase = 0; phase < PHASE_COUNT; phase++) {
        into->phases[phase].unplanned |= from->phases[phase].unplanned;
        into->phases[phase].has_edges |= from->phases[phase].has_edges;
        into->phases[phase].disabled |= from->phases[phase].disabled;
    }
    GHashTableIter rows;
    g_hash_table_iter_init(&rows, from->rows);
    for (struct fusion_sums *more; g_hash_table_iter_next(&rows, NULL, (void **)&more);) {
        struct fusion_row row = more->row;
        row.total = (struct fusion_figures){0};
        struct fusion_sums *sums = fusions_row(into, more->phase, more->kind, row);
        for (size_t i = 0; i < FUSION_SUMS; i++)
            *fusion_sum(sums, i) += *fusion_sum(more, i);
    }
}

void fusions_clear(struct fusions *fusions)
{
    for (enum phase phase = 0; phase < PHASE_COUNT; phase++)
        for (enum fusion_kind kind = 0; kind < FUSION_KINDS; kind++)
            g_queue_clear(&fusions->phases[phase].chosen[kind]);
    g_hash_table_unref(fusions->rows);
    g_hash_table_unref(fusions->plans);
}

static gboolean lacks_some_runs(G_GNUC_UNUSED void *key, void *row, void *fusions)
{
    const struct fusion_sums *sums = row;
    return sums->kind == FUSION_PATTERN && ((struct fusions *)fusions)->phases[sums->phase].unplanned;
}

/* Without plans, the profile's rows give each pattern's count and time, and nothing tells what it saved. */
static void take_profile_rows(struct fusions *fusions, enum phase phase)
{
    const struct phase_profile *profile = fusions->phases[phase].profile;
    for (size_t i = 0; i < profile->rows[BY_OP].count; i++) {
        const struct row *row = profile->rows[BY_OP].items[i];
        const struct step_label *label = &row->label;
        fusions->phases[phase].joined |= !*label->members;
        if (!row->count || !strchr(label->members, '+'))
            continue;
        struct fusion_row pattern = {label->name, label->members, "", label->tensor, .layer = label->layer};
        struct fusion_sums *sums = fusions_row(fusions, phase, FUSION_PATTERN, pattern);
        sums->row.total.count += (double)row->count;
        sums->row.total.ns += fmax(known_or_nan(row_figures(profile, row, FIGURE_UNKNOWN).total_ns), 0);
        sums->barriers[ON_DEVICE] = sums->bytes[ON_DEVICE] = NAN;
    }
}

struct costs {
    double barrier_ns;
    double byte_ns;
};

/* The quickest that an op ran alone, and its best bandwidth. An empty kernel's launch would be far too little. */
static struct costs costs_of(const struct phase_profile *phase, int place)
{
    struct costs costs = {NAN, NAN};
    for (size_t i = 0; i < phase->rows[BY_OP].count; i++) {
        const struct row *row = phase->rows[BY_OP].items[i];
        double bytes_per_second = row_figures(phase, row, FIGURE_UNKNOWN).bytes_per_second;
        if (!row->dispatches || row->overlapping || !row->measured.count || place_of(row->label.backend) != place)
            continue;
        costs.barrier_ns = fmin(costs.barrier_ns, (double)histogram_percentile(&row->measured, 1));
        costs.byte_ns = fmin(costs.byte_ns, bytes_per_second > 0 ? 1e9 / bytes_per_second : NAN);
    }
    return costs;
}

static void estimate_savings(struct fusion_sums *sums, const struct costs *costs)
{
    struct fusion_figures *total = &sums->row.total;
    total->ns = total->ns > 0 ? total->ns : NAN;
    for (int place = 0; place < PLACES; place++) {
        total->barriers_saved += sums->barriers[place];
        total->bytes_saved += sums->bytes[place];
        if (sums->barriers[place] != 0 || sums->bytes[place] != 0)
            total->ns_saved +=
                sums->barriers[place] * costs[place].barrier_ns + sums->bytes[place] * costs[place].byte_ns;
    }
    /* At best, a chain's other steps vanish into its costliest. */
    double most = sums->lesser_ns / sums->timed * total->count;
    if (sums->kind == FUSION_CHAIN && total->ns_saved > most)
        total->ns_saved = most;
}

static int descending(double a, double b)
{
    return COMPARE(fmax(b, -1), fmax(a, -1)); /* NaN comes last */
}

static int compare_rows(const void *a, const void *b, void *user)
{
    enum sort_key key = *(const enum sort_key *)user;
    const struct fusion_row *left = a;
    const struct fusion_row *right = b;
    int by_name = strverscmp(left->name, right->name);
    const int orders[] = {key == SORT_DEFAULT ? left->hard - right->hard : 0,
                          key == SORT_NAME ? by_name : 0,
                          key == SORT_BYTES   ? descending(left->total.bytes_saved, right->total.bytes_saved)
                          : key == SORT_COUNT ? 0
                                              : descending(left->total.ns, right->total.ns),
                          descending(left->total.count, right->total.count),
                          by_name,
                          strcmp(left->reason, right->reason)};
    for (size_t i = 0; i < LENGTH_OF(orders); i++)
        if (orders[i])
            return orders[i];
    return strcmp(left->members, right->members);
}

static void finish_row(struct phase_fusions *phase, struct fusion_sums *sums, const struct costs *costs)
{
    struct fusion_row *row = &sums->row;
    const struct fusion_figures *total = &row->total;
    double runs = (double)phase->profile->runs;
    estimate_savings(sums, costs);
    row->per_run =
        (struct fusion_figures){total->count / runs, total->ns / (double)runs_with_times(phase->profile),
                                total->barriers_saved / runs, total->bytes_saved / runs, total->ns_saved / runs};
    row->share = total->ns / phase->whole_ns;
    phase->fused_share += sums->kind == FUSION_PATTERN ? row->share : 0;
    phase->counts[sums->kind]++;
}

void fusions_finish(struct fusions *fusions, const struct selection *selection, struct row_choice choice)
{
    const struct profile *profile = fusions->summary->profile;
    struct costs costs[PHASE_COUNT][PLACES];
    g_hash_table_foreach_remove(fusions->rows, lacks_some_runs, fusions);
    for (enum phase which = 0; which < PHASE_COUNT; which++) {
        struct phase_fusions *phase = &fusions->phases[which];
        phase->name = phase_names[which];
        phase->profile = &profile->phases[which];
        phase->whole_ns = known_or_nan(phase_figures(phase->profile).whole_ns);
        phase->run_ns = phase->whole_ns / (double)runs_with_times(phase->profile);
        for (int place = 0; place < PLACES; place++)
            costs[which][place] = costs_of(phase->profile, place);
        if (phase->unplanned)
            take_profile_rows(fusions, which);
        if (selection->phases == ALL_PHASES ? phase_matters(profile, which) : phase->profile->runs)
            fusions->shown[fusions->shown_count++] = phase;
    }
    g_autoptr(GList) rows = g_hash_table_get_values(fusions->rows);
    for (GList *link = rows; link; link = link->next) {
        struct fusion_sums *sums = link->data;
        finish_row(&fusions->phases[sums->phase], sums, costs[sums->phase]);
    }
    rows = g_list_sort_with_data(rows, compare_rows, &choice.sort);
    for (GList *link = rows; link; link = link->next) {
        struct fusion_sums *sums = link->data;
        struct fusion_row *row = &sums->row;
        GQueue *chosen = &fusions->phases[sums->phase].chosen[sums->kind];
        struct step_label label = {row->name, row->members, "", row->reason, "", row->tensor, "", "", -1, 0};
        if (chosen->length < choice_limit(&choice, SIZE_MAX) && choice_takes_label(&choice, &label))
            g_queue_push_tail(chosen, row);
    }
}
