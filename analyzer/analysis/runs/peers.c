#include "analyzer/analysis/runs/peers.h"

#include "analyzer/base/message.h"
#include "tracepoints/attribution/label.h"
#include "tracepoints/base/plain_text.h"

enum { SAMPLE_RUNS = 31, TOKEN_BITS = 3, KV_BITS = 2, KV_GRAIN = 64 };

static guint hash_key(const void *user)
{
    const struct peers *peers = user;
    uint64_t hash = 0;
    for (size_t i = 0; i < LENGTH_OF(peers->key); i++)
        hash = hash_mix(hash, peers->key[i]);
    return (guint)hash;
}

static gboolean have_one_key(const void *a, const void *b)
{
    const struct peers *left = a;
    return memcmp(left->key, ((const struct peers *)b)->key, sizeof left->key) == 0;
}

static void free_peers(void *user)
{
    struct peers *peers = user;
    histogram_clear(&peers->times);
    g_array_unref(peers->sample);
    g_array_unref(peers->slowest);
    g_free(peers->step_medians);
    g_free(peers);
}

void peers_init(struct peer_groups *groups)
{
    *groups = (struct peer_groups){g_ptr_array_new_with_free_func(free_peers), g_hash_table_new(hash_key, have_one_key),
                                   .plans = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL)};
}

void peers_clear(struct peer_groups *groups)
{
    g_clear_pointer(&groups->by_key, g_hash_table_unref);
    g_clear_pointer(&groups->plans, g_hash_table_unref);
    g_clear_pointer(&groups->all, g_ptr_array_unref);
    string_pool_clear(&groups->strings);
}

const char *peers_intern(struct peer_groups *groups, const char *text)
{
    text = plain_text_add(&groups->strings, text ? text : "");
    need_memory(text);
    return text;
}

/* Labels are counted by reference, since a pool would keep every request's for good. */
struct run run_keep(const struct run *run, const struct run_figures *figures)
{
    struct run kept = *run;
    const struct plan_names *names = figures && run->peers ? run->peers->names : NULL;
    kept.label = run->label ? g_ref_string_new_intern(run->label) : NULL;
    kept.steps = names ? g_new(float, names->count + 1) : NULL;
    for (uint32_t i = 0; names && i < names->count; i++)
        kept.steps[i] = (float)known_or_nan(figures->steps[names->steps[i].step].ns);
    return kept;
}

void run_clear(struct run *run)
{
    if (run->label)
        g_ref_string_release((char *)run->label);
    g_free(run->steps);
}

int64_t run_excess(const struct run *run)
{
    bool compared = run->peers && run->peers->median_ns != FIGURE_UNKNOWN;
    return (int64_t)(compared ? run->time_ns - run->peers->median_ns : run->parts[PART_STALLS]);
}

static const struct plan_names *name_steps(struct peer_groups *groups, const struct run_figures *figures)
{
    const struct plan_desc *desc = figures->desc;
    struct plan_names *names = g_hash_table_lookup(groups->plans, &desc->id);
    if (names)
        return names;
    names = g_malloc0(sizeof *names + desc->steps.count * sizeof *names->steps);
    names->id = desc->id;
    groups->bytes += desc->steps.count * sizeof *names->steps;
    for (uint32_t i = 0; i < desc->steps.count; i++) {
        if (!desc_step_is_timed(&desc->steps.items[i]))
            continue;
        struct label_storage storage;
        struct step_label label = step_label(desc, &desc->steps.items[i], &figures->lengths, &storage);
        names->steps[names->count++] =
            (struct step_name){peers_intern(groups, label.name), peers_intern(groups, label.role),
                               peers_intern(groups, label.tensor), label.layer, i};
    }
    g_hash_table_add(groups->plans, names);
    return names;
}

static void clear_ranked(void *entry)
{
    run_clear(&((struct ranked_run *)entry)->run);
}

static GArray *create_ranking(void)
{
    GArray *ranking = g_array_new(false, false, sizeof(struct ranked_run));
    g_array_set_clear_func(ranking, clear_ranked);
    return ranking;
}

/* Keeps so many bits after the leading one. */
static uint64_t rounded(uint32_t value, int bits)
{
    int drop = 31 - __builtin_clz(value | 1) - bits;
    return drop > 0 ? value >> drop << drop : value;
}

/* A run that timestamp queries slowed down is no peer of one that they did not. NULL where there is no room. */
static struct peers *find_group(struct peer_groups *groups, const struct joined_run *joined, const struct run *run)
{
    const struct run_figures *figures = joined->figures;
    const char *device = joined->context->event.device;
    struct peers wanted = {.key = {figures->desc->id, g_str_hash(joined->context->host),
                                   g_str_hash(device ? device : ""), run->phase, rounded(run->tokens, TOKEN_BITS),
                                   rounded(run->kv / KV_GRAIN, KV_BITS), figures->stepwise,
                                   figures->span_ns == FIGURE_UNKNOWN, settings_key(joined->context)}};
    struct peers *peers = g_hash_table_lookup(groups->by_key, &wanted);
    if (peers || groups->bytes > PEERS_MAX_BYTES)
        return peers;
    wanted.names = figures->stepwise ? name_steps(groups, figures) : NULL;
    wanted.sample = create_ranking();
    wanted.slowest = create_ranking();
    peers = g_memdup2(&wanted, sizeof wanted);
    g_ptr_array_add(groups->all, peers);
    g_hash_table_add(groups->by_key, peers);
    groups->bytes += sizeof *peers;
    return peers;
}

static size_t entry_bytes(const struct peers *peers)
{
    return sizeof(struct ranked_run) + RUN_LABEL_MAX + (peers->names ? peers->names->count : 0) * sizeof(float);
}

void peers_forget_slowest(struct peer_groups *groups, struct peers *peers)
{
    groups->bytes -= peers->slowest->len * entry_bytes(peers);
    g_array_set_size(peers->slowest, 0);
}

/* The last run makes room for a higher one. Once the memory is spent, a ranking stops growing. */
static void enter(struct peer_groups *groups, GArray *ranking, size_t limit, struct ranked_run entry,
                  const struct run_figures *figures)
{
    guint place = ranking->len;
    while (place && g_array_index(ranking, struct ranked_run, place - 1).rank < entry.rank)
        place--;
    if (!ranking->len || (ranking->len < limit && groups->bytes <= PEERS_MAX_BYTES))
        groups->bytes += entry_bytes(entry.run.peers);
    else if (place < ranking->len)
        g_array_remove_index(ranking, ranking->len - 1);
    else
        return;
    entry.run = run_keep(&entry.run, figures);
    g_array_insert_val(ranking, place, entry);
}

void peers_add(struct peer_groups *groups, const struct joined_run *joined, struct run *run)
{
    struct peers *peers = run->peers = find_group(groups, joined, run);
    groups->left_out += !peers;
    if (!peers)
        return;
    uint32_t buckets = peers->times.size;
    need_memory(histogram_add(&peers->times, run->time_ns));
    groups->bytes += (peers->times.size - buckets) * sizeof *peers->times.buckets;
    uint64_t hash = hash_mix(hash_mix(run->context, run->number), run->number);
    enter(groups, peers->sample, SAMPLE_RUNS, (struct ranked_run){hash, *run}, joined->figures);
    enter(groups, peers->slowest, SLOWEST_RUNS, (struct ranked_run){run->time_ns, *run}, joined->figures);
}

static int compare_doubles(const void *a, const void *b)
{
    return COMPARE(*(const double *)a, *(const double *)b);
}

static double median_of(double *values, size_t count)
{
    qsort(values, count, sizeof *values, compare_doubles);
    return count ? values[(count - 1) / 2] : NAN;
}

void peers_settle(struct peers *peers)
{
    size_t count = peers->sample->len;
    peers->median_ns = FIGURE_UNKNOWN;
    if (count < FEWEST_PEERS)
        return;
    double values[SAMPLE_RUNS];
    for (enum run_part part = 0; part < PART_COUNT; part++) {
        for (size_t i = 0; i < count; i++)
            values[i] = (double)RUN_AT(peers->sample, i)->parts[part];
        peers->part_medians[part] = (uint64_t)median_of(values, count);
    }
    for (size_t i = 0; i < count; i++)
        values[i] = (double)RUN_AT(peers->sample, i)->time_ns;
    bool exact = count == peers->times.count;
    peers->median_ns = exact ? (uint64_t)median_of(values, count) : histogram_percentile(&peers->times, 50);
    g_free(peers->step_medians);
    peers->step_medians = peers->names ? g_new(float, peers->names->count + 1) : NULL;
    for (uint32_t step = 0; peers->names && step < peers->names->count; step++) {
        size_t known = 0;
        for (size_t i = 0; i < count; i++) {
            values[known] = RUN_AT(peers->sample, i)->steps[step];
            known += !isnan(values[known]);
        }
        peers->step_medians[step] = (float)median_of(values, known);
    }
}
