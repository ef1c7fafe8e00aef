/* A plan is described once, and then known by a hash of the pieces that it came from. */
#include "tracepoints/layer/ggml/graph.h"

#include <stdlib.h>

/* A graph tells all that the push constants and labels would. */
static uint64_t hash_commands(uint64_t hash, const struct piece *piece)
{
    for (const struct dispatch *at = piece->dispatches; at < piece->dispatches + piece->count; at++) {
        hash = hash_mix(hash, ((uintptr_t)at->kernel + at->bytes) << 4 | at->kind << 2 | at->overlaps << 1 | at->opens);
        if (piece->graph)
            continue;
        hash = hash_data(hash, at->groups, sizeof at->groups);
        hash = hash_data(hash, at->words, at->word_count * sizeof *at->words);
        hash = hash_data(hash, at->label, strlen(at->label));
    }
    return hash;
}

static uint64_t key_of(const struct piece *pieces, size_t count)
{
    uint64_t hash = count;
    for (const struct piece *piece = pieces; piece < pieces + count; piece++) {
        hash = hash_mix(hash, (uintptr_t)piece->device + piece->kind);
        hash = hash_mix(hash, piece->graph ? piece->graph->hash : 0);
        hash = piece->kind == PIECE_COMMANDS ? hash_commands(hash, piece) : hash;
        for (size_t i = 0; piece->graph && piece->starts && i < piece->graph->tensors.count; i++)
            if (piece->starts[i])
                hash = hash_mix(hash, i);
    }
    return hash;
}

static void free_plan(struct plan *plan)
{
    attribution_free(plan->attribution);
    desc_clear(&plan->desc);
    free(plan->origins.items);
    free(plan->submit_ends.items);
    free((void *)plan->defined.words);
    free(plan);
}

static bool has_room(const struct plans *plans, const struct plan *plan)
{
    size_t steps = plan->desc.steps.count;
    for (size_t i = 0; i < plans->count; i++)
        steps += plans->kept[i]->desc.steps.count;
    return !plans->count || (plans->count < MAX_PLANS && steps <= MAX_KEPT_STEPS);
}

static void add_kernels(struct definitions *definitions, const struct piece *piece)
{
    for (const struct dispatch *at = piece->dispatches; at < piece->dispatches + piece->count; at++)
        if (at->kernel && at->kernel->statistics.kernel)
            definitions_add_kernel(definitions, &at->kernel->statistics);
}

/* Returns its place, or MAX_PLANS without memory. */
static size_t add_plan(struct plans *plans, struct definitions *definitions, const struct piece *pieces, size_t count,
                       bool ggml, uint64_t next_run)
{
    struct plan *plan = calloc(1, sizeof *plan);
    if (!plan)
        return MAX_PLANS;
    if (!plan_describe(plan, pieces, count, ggml)) {
        free_plan(plan);
        return MAX_PLANS;
    }
    /* Commands that differ only in the KV length, or in what is not decoded, have one plan. */
    for (size_t place = 0; place < plans->count; place++) {
        if (plans->kept[place]->desc.id == plan->desc.id) {
            struct plan *kept = plans->kept[place];
            __typeof__(plan->origins) older = kept->origins;
            kept->origins = plan->origins;
            plan->origins = older;
            kept->graph = plan->graph;
            free_plan(plan);
            return place;
        }
    }
    while (!has_room(plans, plan)) {
        struct plan *oldest = plans->kept[--plans->count];
        definitions_remove(definitions, &oldest->defined, next_run);
        free_plan(oldest);
    }
    definitions_add(definitions, &plan->defined);
    for (size_t i = 0; i < count; i++)
        add_kernels(definitions, &pieces[i]);
    plans->kept[plans->count] = plan;
    return plans->count++;
}

struct plan *plans_find(struct plans *plans, struct definitions *definitions, const struct piece *pieces, size_t count,
                        bool ggml, uint64_t next_run)
{
    uint64_t key = key_of(pieces, count);
    size_t place = 0;
    while (place < plans->count && plans->kept[place]->key != key)
        place++;
    if (place == plans->count)
        place = add_plan(plans, definitions, pieces, count, ggml, next_run);
    if (place == MAX_PLANS)
        return NULL;
    struct plan *plan = plans->kept[place];
    plan->key = key;
    memmove(plans->kept + 1, plans->kept, place * sizeof plan);
    return plans->kept[0] = plan;
}

void plans_clear(struct plans *plans)
{
    for (size_t i = 0; i < plans->count; i++)
        free_plan(plans->kept[i]);
    plans->count = 0;
}
