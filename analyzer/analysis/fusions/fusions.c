#include "analyzer/analysis/fusions/fusions.h"

#include "analyzer/analysis/fusions/chains.h"
#include "analyzer/base/id_map.h"
#include "tracepoints/attribution/label.h"

/* A phase may use the CPU beside the device, and what a barrier or a byte costs on one says nothing of the other. */
enum { ON_DEVICE, ON_CPU, PLACES };

/* A row, and the sums that its estimate is made from. */
struct row_sums {
    struct fusion_row row;
    double timed;     /* the executions that have a time */
    double lesser_ns; /* of all its steps but the costliest */
    double barriers[PLACES];
    double bytes[PLACES];
};

/* What one execution adds to a row. A pattern is a chain of one step, and a refusal one of none. */
struct entry {
    struct row_sums *sums;
    struct chain chain;
    double barriers_saved;
    double bytes_saved;
    int place;
    bool follows_kv;
};

/* A plan whose entries are being listed. */
struct listing {
    struct summary *summary;
    struct phase_fusions *phase;
    GArray *entries;
    const struct run_figures *run;
};

/* Rows with the same name, members and reason are one. */
static struct row_sums *find_row(struct summary *summary, GHashTable *rows, struct fusion_row row)
{
    const char **texts[] = {&row.name, &row.members, &row.reason, &row.tensor};
    for (size_t i = 0; i < LENGTH_OF(texts); i++)
        *texts[i] = summary_intern(summary, *texts[i]);
    g_autofree char *key = g_strjoin("\n", row.name, row.members, row.reason, NULL);
    struct row_sums *sums = g_hash_table_lookup(rows, key);
    if (!sums) {
        sums = g_memdup2(&(struct row_sums){.row = row}, sizeof *sums);
        g_hash_table_insert(rows, g_steal_pointer(&key), sums);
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

static struct step_label label_of(const struct listing *listing, uint32_t step, struct label_storage *storage)
{
    const struct run_figures *run = listing->run;
    return step_label(run->desc, &run->desc->steps.items[step], &run->lengths, storage);
}

/* `node` is the row's example. */
static void add_entry(struct listing *listing, enum fusion_kind kind, struct fusion_row row,
                      const struct desc_node *node, struct chain chain)
{
    const struct plan_desc *desc = listing->run->desc;
    struct label_storage storage;
    row.tensor = *node->name ? node->name : node->op;
    row.layer = node->layer;
    row.hard = chain.hard;
    struct entry entry = {
        find_row(listing->summary, listing->phase->all[kind], row),
        chain,
        .barriers_saved = kind == FUSION_PATTERN ? step_barriers_saved(desc, &desc->steps.items[chain.steps[0]])
                          : kind == FUSION_CHAIN ? (double)chain.length - 1
                                                 : NAN,
        .bytes_saved = bytes_saved(listing->run, &chain),
        .place = chain.length ? place_of(label_of(listing, chain.steps[0], &storage).backend) : ON_DEVICE,
    };
    /* What a chain saves is only what its steps but the last write. */
    for (uint32_t i = 0; i + (kind == FUSION_CHAIN) < chain.length; i++)
        entry.follows_kv |= step_follows(desc, &desc->steps.items[chain.steps[i]], AXIS_KV);
    g_array_append_val(listing->entries, entry);
}

static void append(GString *text, const char *joint, const char *part)
{
    if (*part)
        g_string_append_printf(text, "%s%s", text->len ? joint : "", part);
}

static void add_chain(struct listing *listing, const struct chain *chain)
{
    g_autoptr(GString) name = g_string_new(NULL);
    g_autoptr(GString) members = g_string_new(NULL);
    for (uint32_t i = 0; i < chain->length; i++) {
        struct label_storage storage;
        struct step_label label = label_of(listing, chain->steps[i], &storage);
        append(name, " -> ", label.name);
        append(name, " ", label.role);
        append(members, "+", label.members);
    }
    add_entry(listing, FUSION_CHAIN, (struct fusion_row){name->str, .members = members->str},
              &listing->run->desc->nodes.items[chain->links[0].tensor], *chain);
}

static void list_entries(struct listing *listing)
{
    const struct plan_desc *desc = listing->run->desc;
    for (uint32_t i = 0; i < desc->steps.count; i++) {
        const struct desc_step *step = &desc->steps.items[i];
        if (step->kind != DESC_COMPUTE || step->member_count < 2)
            continue;
        struct label_storage storage;
        struct step_label label = label_of(listing, i, &storage);
        add_entry(listing, FUSION_PATTERN, (struct fusion_row){label.name, .members = label.members},
                  desc_member(desc, step, step->member_count - 1), (struct chain){.steps = {i}, .length = 1});
    }
    for (size_t i = 0; i < desc->decisions.count; i++) {
        const struct desc_decision *decision = &desc->decisions.items[i];
        listing->phase->disabled |= strcmp(decision->reason, "disabled") == 0;
        if (*decision->reason)
            add_entry(listing, FUSION_REFUSAL, (struct fusion_row){decision->pattern, .reason = decision->reason},
                      &desc->nodes.items[decision->cause], (struct chain){0});
    }
    g_autoptr(GArray) chains = chains_find(desc, &listing->phase->has_edges);
    for (guint i = 0; i < chains->len; i++)
        add_chain(listing, &g_array_index(chains, struct chain, i));
}

static const GArray *find_entries(struct fusions *fusions, enum phase phase, const struct run_figures *run)
{
    const uint32_t *lengths = run->lengths.of;
    uint64_t key = id_mix(id_mix(id_mix(run->desc->id, phase), lengths[AXIS_TOKENS]), lengths[AXIS_OUTPUTS]);
    struct cached_plan *plan = &fusions->plans[key % CACHED_PLANS];
    if (!plan->entries || plan->key != key) {
        g_clear_pointer(&plan->entries, g_array_unref);
        *plan = (struct cached_plan){key, g_array_new(false, false, sizeof(struct entry))};
        list_entries(&(struct listing){fusions->summary, &fusions->phases[phase], plan->entries, run});
    }
    return plan->entries;
}

static void add_execution(const struct entry *entry, const struct run_figures *run)
{
    struct row_sums *sums = entry->sums;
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
    sums->bytes[entry->place] += entry->follows_kv ? bytes_saved(run, &entry->chain) : entry->bytes_saved;
}

static bool on_run(void *user, const struct joined_run *run)
{
    struct fusions *fusions = user;
    enum phase phase = phase_named(run->figures->phase);
    fusions->phases[phase].unplanned |= !run->event;
    const GArray *entries = run->event ? find_entries(fusions, phase, run->figures) : NULL;
    for (guint i = 0; entries && i < entries->len; i++)
        add_execution(&g_array_index(entries, struct entry, i), run->figures);
    return true;
}

struct subscriber fusions_start(struct fusions *fusions, struct summary *summary)
{
    *fusions = (struct fusions){.summary = summary};
    for (struct phase_fusions *phase = fusions->phases; phase < fusions->phases + PHASE_COUNT; phase++) {
        for (enum fusion_kind kind = 0; kind < FUSION_KINDS; kind++) {
            phase->all[kind] = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
            phase->chosen[kind] = g_ptr_array_new();
        }
    }
    return (struct subscriber){fusions, .run = on_run};
}

void fusions_clear(struct fusions *fusions)
{
    for (struct phase_fusions *phase = fusions->phases; phase < fusions->phases + PHASE_COUNT; phase++) {
        for (enum fusion_kind kind = 0; kind < FUSION_KINDS; kind++) {
            g_hash_table_unref(phase->all[kind]);
            g_ptr_array_unref(phase->chosen[kind]);
        }
    }
    for (size_t i = 0; i < CACHED_PLANS; i++)
        g_clear_pointer(&fusions->plans[i].entries, g_array_unref);
}

/* Without plans, the profile's rows give each pattern's count and time, and nothing tells what it saved. */
static void take_profile_rows(struct summary *summary, const struct phase_profile *profile, struct phase_fusions *phase)
{
    g_hash_table_remove_all(phase->all[FUSION_PATTERN]);
    for (size_t i = 0; i < profile->rows[BY_OP].count; i++) {
        const struct row *row = profile->rows[BY_OP].items[i];
        const struct step_label *label = &row->label;
        phase->joined |= !*label->members;
        if (!row->count || !strchr(label->members, '+'))
            continue;
        struct row_sums *sums =
            find_row(summary, phase->all[FUSION_PATTERN],
                     (struct fusion_row){label->name, label->members, "", label->tensor, .layer = label->layer});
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

static void estimate_savings(struct row_sums *sums, enum fusion_kind kind, const struct costs *costs)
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
    if (kind == FUSION_CHAIN && total->ns_saved > most)
        total->ns_saved = most;
}

static int descending(double a, double b)
{
    return (fmax(a, -1) < fmax(b, -1)) - (fmax(a, -1) > fmax(b, -1)); /* NaN comes last */
}

static int compare_rows(const void *a, const void *b, void *user)
{
    enum sort_key key = *(const enum sort_key *)user;
    const struct fusion_row *left = *(struct fusion_row *const *)a;
    const struct fusion_row *right = *(struct fusion_row *const *)b;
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

static void finish_rows(struct phase_fusions *phase, const struct phase_profile *profile, enum fusion_kind kind,
                        struct row_choice choice)
{
    const struct costs costs[PLACES] = {costs_of(profile, ON_DEVICE), costs_of(profile, ON_CPU)};
    double runs = (double)profile->runs;
    double timed_runs = (double)runs_with_times(profile);
    double whole_ns = known_or_nan(phase_figures(profile).whole_ns);
    phase->run_ns = whole_ns / timed_runs;
    GHashTableIter all;
    g_hash_table_iter_init(&all, phase->all[kind]);
    for (struct fusion_row *row; g_hash_table_iter_next(&all, NULL, (void **)&row);) {
        estimate_savings((struct row_sums *)row, kind, costs);
        const struct fusion_figures *total = &row->total;
        row->per_run =
            (struct fusion_figures){total->count / runs, total->ns / timed_runs, total->barriers_saved / runs,
                                    total->bytes_saved / runs, total->ns_saved / runs};
        row->share = total->ns / whole_ns;
        phase->fused_share += kind == FUSION_PATTERN ? row->share : 0;
        if (choice_takes_label(&choice, &(struct step_label){row->name, row->members, "", row->reason, "", row->tensor,
                                                             "", "", -1, 0}))
            g_ptr_array_add(phase->chosen[kind], row);
    }
    g_ptr_array_sort_with_data(phase->chosen[kind], compare_rows, &choice.sort);
    g_ptr_array_set_size(phase->chosen[kind], (gint)choice_limit(&choice, phase->chosen[kind]->len));
}

void fusions_finish(struct fusions *fusions, const struct selection *selection, struct row_choice choice)
{
    for (enum phase which = 0; which < PHASE_COUNT; which++) {
        struct phase_fusions *phase = &fusions->phases[which];
        const struct phase_profile *profile = &fusions->summary->profile->phases[which];
        phase->shown = profile->runs;
        if (which != PHASE_WARMUP && profile->runs && selection->phases == ALL_PHASES)
            fusions->phases[PHASE_WARMUP].shown = false;
        if (phase->unplanned)
            take_profile_rows(fusions->summary, profile, phase);
        for (enum fusion_kind kind = 0; kind < FUSION_KINDS; kind++)
            finish_rows(phase, profile, kind, choice);
    }
}
