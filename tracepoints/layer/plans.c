/* A plan is a run's list of commands. It is described once, and then known by a hash of that list. */
#include "tracepoints/layer/plans.h"

#include "tracepoints/attribution/desc_check.h"
#include "tracepoints/layer/map.h"
#include "tracepoints/schema/codec.h"

#include <stdlib.h>

static uint64_t key_of(const struct dispatch *dispatches, size_t count)
{
    uint64_t hash = count;
    for (const struct dispatch *at = dispatches; at < dispatches + count; at++) {
        hash = hash_mix(hash, (uintptr_t)at->kernel);
        hash = hash_mix(hash, at->bytes);
        hash = hash_mix(hash, at->kind << 2 | at->overlaps << 1 | at->opens);
        hash = hash_data(hash, at->groups, sizeof at->groups);
        hash = hash_data(hash, at->words, at->word_count * sizeof *at->words);
        hash = hash_data(hash, at->label, strlen(at->label));
    }
    return hash;
}

/* To the trace, each span is a submit. */
static bool describe(struct plan *plan, const struct dispatch *dispatches, size_t count, bool ggml)
{
    struct plan_desc *desc = &plan->desc;
    uint32_t *first = plan->firsts = calloc(count + 1, sizeof *first);
    if (!first)
        return false;
    for (size_t at = 0, end = 0, taken; at < count; at += taken) {
        if (at == end) {
            for (end++; end < count && !dispatches[end].opens;)
                end++;
            if (!LIST_ADD(desc->submits))
                return false;
        }
        struct step step = {.desc = desc};
        taken = ggml ? ggml_decode(&plan->graph, &step, dispatches + at, end - at) : 0;
        if (!taken) {
            step_describe_undecoded(&step, dispatches + at);
            taken = 1;
        }
        if (ggml)
            ggml_name_step(&step, dispatches[at].label);
        if (!step_finish(&step, dispatches + at, taken))
            return false;
        *++first = (uint32_t)(at + taken);
        desc->submits.items[desc->submits.count - 1]++;
    }
    struct desc_segment *segment = LIST_ADD(desc->segments);
    if (!segment)
        return false;
    *segment = (struct desc_segment){"vulkan", (uint32_t)desc->submits.count};
    if (desc_check(desc))
        return false;
    plan->graph.phase = "unknown";
    if (ggml)
        ggml_finish_graph(&plan->graph, desc);
    plan->defined.desc = desc;
    plan->defined.words = desc_encode(desc, &plan->defined.word_count);
    return plan->defined.words;
}

static void free_plan(struct plan *plan)
{
    attribution_free(plan->attribution);
    desc_clear(&plan->desc);
    free(plan->firsts);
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

/* Returns its place, or MAX_PLANS without memory. */
static size_t add_plan(struct plans *plans, struct definitions *definitions, const struct dispatch *dispatches,
                       size_t count, bool ggml, uint64_t next_run)
{
    struct plan *plan = calloc(1, sizeof *plan);
    if (!plan)
        return MAX_PLANS;
    if (!describe(plan, dispatches, count, ggml)) {
        free_plan(plan);
        return MAX_PLANS;
    }
    /* Commands that differ only in the KV length, or in what is not decoded, have one plan. */
    for (size_t place = 0; place < plans->count; place++) {
        if (plans->kept[place]->desc.id == plan->desc.id) {
            plans->kept[place]->graph = plan->graph;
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
    plans->kept[plans->count] = plan;
    return plans->count++;
}

struct plan *plans_find(struct plans *plans, struct definitions *definitions, const struct dispatch *dispatches,
                        size_t count, bool ggml, uint64_t next_run)
{
    uint64_t key = key_of(dispatches, count);
    size_t place = 0;
    while (place < plans->count && plans->kept[place]->key != key)
        place++;
    if (place == plans->count)
        place = add_plan(plans, definitions, dispatches, count, ggml, next_run);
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
}
