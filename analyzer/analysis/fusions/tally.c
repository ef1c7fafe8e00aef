#include "analyzer/analysis/fusions/tally.h"

#include "analyzer/analysis/fusions/links.h"
#include "analyzer/base/message.h"
#include "tracepoints/attribution/label.h"

#include <math.h>
#include <stdlib.h>

/* What one execution adds to a tally. A pattern is a chain of one step, and a refusal one of none. */
struct entry {
    struct tally *tally;
    struct chain chain;
    double barriers_saved;
    double bytes_saved;
    int place;
    bool follows_kv;
};

/* A plan's entries at some lengths. It spares a run all work on strings. */
struct plan_tallies {
    uint64_t key;
    LIST(struct entry) entries;
};

/* One plan being bound. */
struct binder {
    struct profile *profile;
    struct phase_tallies *phase;
    struct plan_tallies *plan;
    const struct run_figures *run;
};

struct fusions *fusions_create(struct profile *profile, unsigned phases, struct row_choice rows)
{
    struct fusions *fusions = calloc(1, sizeof *fusions);
    if (!fusions)
        return NULL;
    fusions->profile = profile;
    fusions->wanted_phases = phases;
    fusions->rows = rows;
    return fusions;
}

static void free_plan(struct plan_tallies *plan)
{
    if (plan)
        free(plan->entries.items);
    free(plan);
}

void fusions_free(struct fusions *fusions)
{
    if (!fusions)
        return;
    for (struct phase_tallies *phase = fusions->phases; phase < fusions->phases + PHASE_COUNT; phase++) {
        for (enum tally_kind kind = 0; kind < TALLY_KINDS; kind++) {
            id_map_clear(&phase->all[kind]);
            free(phase->shown[kind].items);
        }
    }
    for (size_t i = 0; i < FUSIONS_BINDINGS; i++)
        free_plan(fusions->bindings[i]);
    free(fusions);
}

/* The label's role is the reason. NULL without memory. */
static struct tally *find_tally(struct profile *profile, struct id_map *tallies, struct step_label label)
{
    label.type = label.shape = label.backend = label.kernel = "";
    if (!label_keep(&profile->strings, &label))
        return NULL;
    uint64_t id = id_mix(id_mix(id_mix(0, (uintptr_t)label.name), (uintptr_t)label.members), (uintptr_t)label.role);
    struct tally *tally = id_map_get(tallies, id, sizeof *tally);
    if (tally && !tally->name)
        *tally = (struct tally){id, label.name, label.members, label.role, label.tensor, .layer = label.layer};
    return tally;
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

static bool add_entry(struct binder *binder, enum tally_kind kind, struct step_label label, struct chain chain)
{
    const struct plan_desc *desc = binder->run->desc;
    struct tally *tally = find_tally(binder->profile, &binder->phase->all[kind], label);
    struct entry *entry = tally ? LIST_ADD(binder->plan->entries) : NULL;
    if (!entry)
        return false;
    tally->hard = chain.hard;
    *entry = (struct entry){tally, chain, .bytes_saved = bytes_saved(binder->run, &chain)};
    entry->barriers_saved = kind == TALLY_PATTERN ? step_barriers_saved(desc, &desc->steps.items[chain.steps[0]])
                            : kind == TALLY_CHAIN ? (double)chain.length - 1
                                                  : NAN;
    if (chain.length) {
        struct label_storage storage;
        entry->place =
            place_of(step_label(desc, &desc->steps.items[chain.steps[0]], &binder->run->lengths, &storage).backend);
    }
    /* What a chain saves is only what its steps but the last write. */
    for (uint32_t i = 0; i + (kind == TALLY_CHAIN) < chain.length; i++)
        entry->follows_kv |= step_follows(desc, &desc->steps.items[chain.steps[i]], AXIS_KV);
    return true;
}

static struct step_label about(const struct desc_node *node, const char *name, const char *members, const char *reason)
{
    const char *tensor = *node->name ? node->name : node->op;
    return (struct step_label){
        .name = name, .members = members, .role = reason, .tensor = tensor, .layer = node->layer};
}

static bool bind_pattern(struct binder *binder, uint32_t index)
{
    const struct plan_desc *desc = binder->run->desc;
    const struct desc_step *step = &desc->steps.items[index];
    if (step->kind != DESC_COMPUTE || step->member_count < 2)
        return true;
    struct label_storage storage;
    struct step_label label = step_label(desc, step, &binder->run->lengths, &storage);
    return add_entry(binder, TALLY_PATTERN,
                     about(desc_member(desc, step, step->member_count - 1), label.name, label.members, ""),
                     (struct chain){.steps = {index}, .length = 1});
}

static bool bind_refusal(struct binder *binder, const struct desc_decision *decision)
{
    const struct desc_node *cause = &binder->run->desc->nodes.items[decision->cause];
    binder->phase->disabled |= strcmp(decision->reason, "disabled") == 0;
    return !*decision->reason ||
           add_entry(binder, TALLY_REFUSAL, about(cause, decision->pattern, "", decision->reason), (struct chain){0});
}

static void append(char *text, const char *joint, const char *part)
{
    size_t length = strlen(text);
    if (*part)
        snprintf(text + length, PAGE_LINE_MAX - length, "%s%s", length ? joint : "", part);
}

static bool bind_chain(struct binder *binder, const struct chain *chain)
{
    const struct plan_desc *desc = binder->run->desc;
    char name[PAGE_LINE_MAX] = "";
    char members[PAGE_LINE_MAX] = "";
    for (uint32_t i = 0; i < chain->length; i++) {
        struct label_storage storage;
        struct step_label label =
            step_label(desc, &desc->steps.items[chain->steps[i]], &binder->run->lengths, &storage);
        append(name, " -> ", label.name);
        append(name, " ", label.role);
        append(members, "+", label.members);
    }
    return add_entry(binder, TALLY_CHAIN, about(&desc->nodes.items[chain->links[0].tensor], name, members, ""), *chain);
}

static bool bind_plan(struct binder *binder)
{
    const struct plan_desc *desc = binder->run->desc;
    struct chains chains = {0};
    bool ok = chains_find(desc, &chains);
    binder->phase->has_edges |= chains.has_edges;
    for (uint32_t i = 0; ok && i < desc->steps.count; i++)
        ok = bind_pattern(binder, i);
    for (size_t i = 0; ok && i < desc->decisions.count; i++)
        ok = bind_refusal(binder, &desc->decisions.items[i]);
    for (size_t i = 0; ok && i < chains.list.count; i++)
        ok = bind_chain(binder, &chains.list.items[i]);
    free(chains.list.items);
    return ok;
}

/* NULL without memory. */
static const struct plan_tallies *find_plan(struct fusions *fusions, enum phase phase, const struct run_figures *run)
{
    const uint32_t *lengths = run->lengths.of;
    uint64_t key = id_mix(id_mix(id_mix(run->desc->id, phase), lengths[AXIS_TOKENS]), lengths[AXIS_OUTPUTS]);
    struct plan_tallies **slot = &fusions->bindings[key % FUSIONS_BINDINGS];
    if (*slot && (*slot)->key == key)
        return *slot;
    free_plan(*slot);
    *slot = calloc(1, sizeof **slot);
    if (!*slot || !bind_plan(&(struct binder){fusions->profile, &fusions->phases[phase], *slot, run}))
        return NULL;
    (*slot)->key = key;
    return *slot;
}

static void add_times(struct tally *tally, const struct chain *chain, const struct run_figures *run)
{
    double sum = 0;
    double most = 0;
    for (uint32_t step = 0; step < chain->length; step++) {
        uint64_t ns = run->steps[chain->steps[step]].ns;
        sum += ns == FIGURE_UNKNOWN ? 0 : (double)ns;
        most = ns == FIGURE_UNKNOWN ? most : fmax(most, (double)ns);
    }
    tally->timed += sum > 0;
    tally->ns += sum;
    tally->lesser_ns += sum - most;
}

bool fusions_add_run(struct fusions *fusions, const struct run_figures *run)
{
    enum phase phase = phase_named(run->phase);
    bool planned = run->desc && run->steps;
    fusions->phases[phase].unplanned |= !planned;
    if (!planned)
        return true;
    const struct plan_tallies *plan = find_plan(fusions, phase, run);
    if (!plan)
        return OUT_OF_MEMORY();
    for (size_t i = 0; i < plan->entries.count; i++) {
        const struct entry *entry = &plan->entries.items[i];
        struct tally *tally = entry->tally;
        tally->count++;
        tally->saved[entry->place].barriers += entry->barriers_saved;
        tally->saved[entry->place].bytes += entry->follows_kv ? bytes_saved(run, &entry->chain) : entry->bytes_saved;
        add_times(tally, &entry->chain, run);
    }
    return true;
}

/* Without plans, the profile's rows give each pattern's count and time, and nothing tells what it saved. */
static bool take_rows(struct profile *profile, enum phase which, struct phase_tallies *tallies)
{
    struct id_map *patterns = &tallies->all[TALLY_PATTERN];
    const struct phase_profile *phase = &profile->phases[which];
    id_map_clear(patterns);
    for (size_t i = 0; i < phase->rows[BY_OP].count; i++) {
        const struct row *row = phase->rows[BY_OP].items[i];
        struct step_label label = row->label;
        label.role = "";
        tallies->joined |= !*label.members;
        if (!row->count || !strchr(label.members, '+'))
            continue;
        struct tally *tally = find_tally(profile, patterns, label);
        if (!tally)
            return false;
        uint64_t ns = row_figures(phase, row, FIGURE_UNKNOWN).total_ns;
        tally->count += row->count;
        tally->ns += ns == FIGURE_UNKNOWN ? 0 : (double)ns;
        tally->saved[ON_DEVICE] = (struct saving){NAN, NAN};
    }
    return true;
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

static void estimate(struct tally *tally, enum tally_kind kind, const struct costs *costs)
{
    tally->ns = tally->ns > 0 ? tally->ns : NAN;
    for (int place = 0; place < PLACES; place++) {
        const struct saving *saved = &tally->saved[place];
        tally->barriers_saved += saved->barriers;
        tally->bytes_saved += saved->bytes;
        if (saved->barriers != 0 || saved->bytes != 0)
            tally->ns_saved += saved->barriers * costs[place].barrier_ns + saved->bytes * costs[place].byte_ns;
    }
    /* At best, the other steps vanish into the costliest. */
    double most = tally->lesser_ns / (double)tally->timed * (double)tally->count;
    if (kind == TALLY_CHAIN && tally->ns_saved > most)
        tally->ns_saved = most;
}

static double rank(const struct tally *tally, enum sort_key key)
{
    double value = key == SORT_COUNT ? (double)tally->count : key == SORT_BYTES ? tally->bytes_saved : tally->ns;
    return isnan(value) ? -1 : value;
}

static int descending(double a, double b)
{
    return (a < b) - (a > b);
}

static int compare_tallies(const void *a, const void *b, void *user)
{
    enum sort_key key = *(const enum sort_key *)user;
    const struct tally *left = *(struct tally *const *)a;
    const struct tally *right = *(struct tally *const *)b;
    int by_name = strverscmp(left->name, right->name);
    const int orders[] = {key == SORT_DEFAULT ? left->hard - right->hard : 0,
                          key == SORT_NAME ? by_name : 0,
                          descending(rank(left, key), rank(right, key)),
                          descending((double)left->count, (double)right->count),
                          by_name,
                          strcmp(left->reason, right->reason)};
    for (size_t i = 0; i < LENGTH_OF(orders); i++)
        if (orders[i])
            return orders[i];
    return strcmp(left->members, right->members);
}

static bool choose(struct phase_tallies *phase, enum tally_kind kind, const struct costs *costs,
                   struct row_choice choice)
{
    for (size_t i = 0; i < phase->all[kind].all.count; i++) {
        struct tally *tally = phase->all[kind].all.items[i];
        estimate(tally, kind, costs);
        const struct step_label label = {
            tally->name, tally->members, "", tally->reason, "", tally->tensor, "", "", -1, 0};
        if (!choice_takes_label(&choice, &label))
            continue;
        struct tally **slot = LIST_ADD(phase->shown[kind]);
        if (!slot)
            return false;
        *slot = tally;
    }
    size_t count = phase->shown[kind].count;
    if (count)
        qsort_r(phase->shown[kind].items, count, sizeof(struct tally *), compare_tallies, &choice.sort);
    phase->shown[kind].count = choice_limit(&choice, count);
    return true;
}

bool fusions_finish(struct fusions *fusions)
{
    for (enum phase which = 0; which < PHASE_COUNT; which++) {
        struct phase_tallies *phase = &fusions->phases[which];
        const struct phase_profile *profile = &fusions->profile->phases[which];
        const struct costs costs[PLACES] = {costs_of(profile, ON_DEVICE), costs_of(profile, ON_CPU)};
        bool ok = !phase->unplanned || take_rows(fusions->profile, which, phase);
        for (enum tally_kind kind = 0; ok && kind < TALLY_KINDS; kind++)
            ok = choose(phase, kind, costs, fusions->rows);
        if (!ok)
            return OUT_OF_MEMORY();
    }
    return true;
}

bool fusions_show_phase(const struct fusions *fusions, enum phase phase)
{
    const struct phase_profile *phases = fusions->profile->phases;
    for (enum phase other = PHASE_WARMUP + 1; phase == PHASE_WARMUP && other < PHASE_COUNT; other++)
        if (phases[other].runs && fusions->wanted_phases == ALL_PHASES)
            return false;
    return phases[phase].runs;
}
