#include "analyzer/analysis/runs/peers.h"

#include "tracepoints/attribution/label.h"
#include "tracepoints/base/plain_text.h"

#include <math.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>

enum { SAMPLE_RUNS = 31, TOKEN_BITS = 3, KV_BITS = 2, KV_GRAIN = 64 };

struct ranked_run {
    uint64_t rank;
    struct run run;
    char *label; /* the run's. A pool would keep every request's for good */
};

/* The runs of the highest ranks, the highest first. */
struct ranking {
    LIST(struct ranked_run) list;
};

struct peers {
    uint64_t key[8];
    const struct plan_names *names; /* NULL unless its runs are timed step by step */
    struct histogram times;
    struct ranking sample; /* by a hash of their ids, so that it is a fair one */
    struct ranking slowest;
    uint64_t median_ns;
    uint64_t part_medians[PART_COUNT];
    float *step_medians;
};

/* Keeps so many bits after the leading one. */
static uint64_t rounded(uint32_t value, int bits)
{
    int drop = 31 - __builtin_clz(value | 1) - bits;
    return drop > 0 ? value >> drop << drop : value;
}

static uint64_t hash_of(const struct run *run)
{
    uint64_t hash = run->context;
    for (int round = 0; round < 2; round++) {
        hash = (hash ^ run->number) * UINT64_C(0x9e3779b97f4a7c15);
        hash ^= hash >> 32;
    }
    return hash;
}

static int compare_keys(const void *a, const void *b)
{
    const struct peers *left = a;
    return memcmp(left->key, ((const struct peers *)b)->key, sizeof left->key);
}

static const struct plan_names *name_steps(struct peer_groups *groups, struct string_pool *strings,
                                           const struct run_figures *figures)
{
    const struct plan_desc *desc = figures->desc;
    struct plan_names *names = id_map_get(&groups->plans, desc->id, sizeof *names);
    if (!names || names->steps)
        return names;
    names->steps = calloc(desc->steps.count + 1, sizeof *names->steps);
    groups->bytes += desc->steps.count * sizeof *names->steps;
    for (uint32_t i = 0; names->steps && i < desc->steps.count; i++) {
        if (!desc_step_is_timed(&desc->steps.items[i]))
            continue;
        struct label_storage storage;
        struct step_label label = step_label(desc, &desc->steps.items[i], &figures->lengths, &storage);
        struct step_name name = {plain_text_add(strings, label.name), plain_text_add(strings, label.role),
                                 plain_text_add(strings, label.tensor), label.layer, i};
        if (!name.name || !name.role || !name.tensor)
            return NULL;
        names->steps[names->count++] = name;
    }
    return names->steps ? names : NULL;
}

static struct peers *add_group(struct peer_groups *groups, const struct peers *wanted)
{
    struct peers *peers = malloc(sizeof *peers);
    struct peers **slot = peers ? LIST_ADD(groups->all) : NULL;
    if (!slot) {
        free(peers);
        return NULL;
    }
    *peers = *wanted;
    *slot = peers;
    groups->bytes += sizeof *peers;
    return tsearch(peers, &groups->tree, compare_keys) ? peers : NULL;
}

/* A run that timestamp queries slowed down is no peer of one that they did not. */
static bool find_group(struct peer_groups *groups, struct string_pool *strings, const struct context_summary *context,
                       const struct run_figures *figures, struct run *run)
{
    struct peers wanted = {.key = {figures->desc->id, (uintptr_t)context->host, (uintptr_t)context->event.device,
                                   run->phase, rounded(run->tokens, TOKEN_BITS), rounded(run->kv / KV_GRAIN, KV_BITS),
                                   figures->stepwise, figures->span_ns == FIGURE_UNKNOWN}};
    struct peers **found = tfind(&wanted, &groups->tree, compare_keys);
    run->peers = found ? *found : NULL;
    if (found || groups->bytes > PEERS_MAX_BYTES)
        return true;
    wanted.names = figures->stepwise ? name_steps(groups, strings, figures) : NULL;
    if (figures->stepwise && !wanted.names)
        return false;
    run->peers = add_group(groups, &wanted);
    return run->peers;
}

bool peers_copy_steps(struct run *run, const struct run_figures *figures)
{
    const struct plan_names *names = run->peers ? run->peers->names : NULL;
    if (!names)
        return true;
    if (!run->steps)
        run->steps = calloc(names->count + 1, sizeof *run->steps);
    for (uint32_t i = 0; run->steps && i < names->count; i++) {
        uint64_t ns = figures->steps[names->steps[i].step].ns;
        run->steps[i] = (float)known_or_nan(ns);
    }
    return run->steps;
}

static bool copy_label(struct peer_groups *groups, struct ranked_run *entry)
{
    if (!entry->run.label)
        return true;
    if (!entry->label) {
        entry->label = malloc(RUN_LABEL_MAX);
        groups->bytes += RUN_LABEL_MAX;
    }
    if (entry->label)
        snprintf(entry->label, RUN_LABEL_MAX, "%s", entry->run.label);
    entry->run.label = entry->label;
    return entry->label;
}

/* The last run makes room, and hands on its memory. Once the budget is spent a ranking stops growing. */
static bool enter(struct peer_groups *groups, struct ranking *ranking, size_t limit, struct ranked_run entry,
                  const struct run_figures *figures)
{
    size_t count = ranking->list.count;
    if (!count || (count < limit && groups->bytes <= PEERS_MAX_BYTES)) {
        size_t capacity = ranking->list.capacity;
        if (!LIST_ADD(ranking->list))
            return false;
        const struct plan_names *names = entry.run.peers->names;
        groups->bytes +=
            (ranking->list.capacity - capacity) * sizeof entry + (names ? names->count : 0) * sizeof(float);
    } else if (entry.rank <= ranking->list.items[count - 1].rank) {
        return true;
    }
    struct ranked_run *place = &ranking->list.items[ranking->list.count - 1];
    entry.run.steps = place->run.steps;
    entry.label = place->label;
    for (; place > ranking->list.items && place[-1].rank < entry.rank; place--)
        place[0] = place[-1];
    *place = entry;
    return copy_label(groups, place) && peers_copy_steps(&place->run, figures);
}

bool peers_add(struct peer_groups *groups, struct string_pool *strings, const struct context_summary *context,
               const struct run_figures *figures, struct run *run)
{
    if (!find_group(groups, strings, context, figures, run))
        return false;
    struct peers *peers = run->peers;
    if (!peers) {
        groups->left_out++;
        return true;
    }
    uint32_t buckets = peers->times.size;
    if (!histogram_add(&peers->times, run->time_ns))
        return false;
    groups->bytes += (peers->times.size - buckets) * sizeof *peers->times.buckets;
    return enter(groups, &peers->sample, SAMPLE_RUNS, (struct ranked_run){hash_of(run), *run, NULL}, figures) &&
           enter(groups, &peers->slowest, SLOWEST_RUNS, (struct ranked_run){run->time_ns, *run, NULL}, figures);
}

static int compare_doubles(const void *a, const void *b)
{
    double left = *(const double *)a;
    double right = *(const double *)b;
    return (left > right) - (left < right);
}

static double median_of(double *values, size_t count)
{
    qsort(values, count, sizeof *values, compare_doubles);
    return count ? values[(count - 1) / 2] : NAN;
}

static bool settle_steps(struct peers *peers)
{
    peers->step_medians = calloc(peers->names->count + 1, sizeof *peers->step_medians);
    for (uint32_t step = 0; peers->step_medians && step < peers->names->count; step++) {
        double values[SAMPLE_RUNS];
        size_t count = 0;
        for (size_t i = 0; i < peers->sample.list.count; i++) {
            values[count] = peers->sample.list.items[i].run.steps[step];
            count += !isnan(values[count]);
        }
        peers->step_medians[step] = (float)median_of(values, count);
    }
    return peers->step_medians;
}

static bool settle(struct peers *peers)
{
    const struct ranked_run *sample = peers->sample.list.items;
    size_t count = peers->sample.list.count;
    peers->median_ns = FIGURE_UNKNOWN;
    if (count < FEWEST_PEERS)
        return true;
    double values[SAMPLE_RUNS];
    for (enum run_part part = 0; part < PART_COUNT; part++) {
        for (size_t i = 0; i < count; i++)
            values[i] = (double)sample[i].run.parts[part];
        peers->part_medians[part] = (uint64_t)median_of(values, count);
    }
    for (size_t i = 0; i < count; i++)
        values[i] = (double)sample[i].run.time_ns;
    bool exact = count == peers->times.count;
    peers->median_ns = exact ? (uint64_t)median_of(values, count) : histogram_percentile(&peers->times, 50);
    return !peers->names || settle_steps(peers);
}

struct comparison peers_compare(const struct run *run)
{
    const struct peers *peers = run->peers;
    struct comparison result = {.run = run, .median_ns = FIGURE_UNKNOWN};
    result.excess_ns = result.part_excess_ns[PART_STALLS] = (int64_t)run->parts[PART_STALLS];
    if (!peers)
        return result;
    result.peers = peers->times.count;
    result.names = run->steps ? peers->names : NULL;
    if (peers->median_ns == FIGURE_UNKNOWN)
        return result;
    result.median_ns = peers->median_ns;
    result.excess_ns = (int64_t)(run->time_ns - peers->median_ns);
    for (enum run_part part = 0; part < PART_COUNT; part++)
        result.part_excess_ns[part] = (int64_t)(run->parts[part] - peers->part_medians[part]);
    result.step_medians = run->steps ? peers->step_medians : NULL;
    return result;
}

static void offer(struct slowest_runs *slowest, struct comparison entry)
{
    size_t place = slowest->count;
    for (; place && slowest->runs[place - 1].excess_ns < entry.excess_ns; place--)
        if (place < SLOWEST_RUNS)
            slowest->runs[place] = slowest->runs[place - 1];
    if (place < SLOWEST_RUNS)
        slowest->runs[place] = entry;
    slowest->count += slowest->count < SLOWEST_RUNS;
}

bool peers_finish(struct peer_groups *groups, struct slowest_runs *slowest)
{
    for (size_t i = 0; i < groups->all.count; i++) {
        struct peers *peers = groups->all.items[i];
        if (!settle(peers))
            return false;
        if (peers->median_ns != FIGURE_UNKNOWN) {
            slowest->compared += peers->times.count;
            slowest->slow += peers->times.count - histogram_count_up_to(&peers->times, peers->median_ns / 2 * 3);
        }
        for (size_t j = 0; j < peers->slowest.list.count; j++) {
            struct comparison entry = peers_compare(&peers->slowest.list.items[j].run);
            if (entry.excess_ns > 0)
                offer(slowest, entry);
        }
    }
    return true;
}

static void clear_ranking(struct ranking *ranking)
{
    for (size_t i = 0; i < ranking->list.count; i++) {
        free(ranking->list.items[i].run.steps);
        free(ranking->list.items[i].label);
    }
    free(ranking->list.items);
}

static void keep(void *item)
{
    (void)item;
}

void peers_clear(struct peer_groups *groups)
{
    tdestroy(groups->tree, keep);
    for (size_t i = 0; i < groups->all.count; i++) {
        struct peers *peers = groups->all.items[i];
        histogram_clear(&peers->times);
        clear_ranking(&peers->sample);
        clear_ranking(&peers->slowest);
        free(peers->step_medians);
        free(peers);
    }
    free(groups->all.items);
    for (size_t i = 0; i < groups->plans.all.count; i++)
        free(((struct plan_names *)groups->plans.all.items[i])->steps);
    id_map_clear(&groups->plans);
}
