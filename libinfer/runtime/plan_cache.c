/* A context's plans, least recently used first out, and the arenas that they share. */
#include "base/util.h"
#include "runtime/context.h"

#include <stdlib.h>

/* What a timestamp query costs on an H100 or an H200. */
enum { QUERY_COST_NS = 1500 };

static void report(infer_context *context, enum stall_kind kind, const char *what, uint64_t start, size_t bytes)
{
    tracer_stall(context->tracer, &(struct stall){kind, what, start, now_ns(), bytes});
}

static void discard_programs(infer_context *context, struct cached_plan *cached)
{
    tracer_catch_up(context->tracer); /* a program may hold stamps that are still to be read */
    for (size_t i = 0; cached->programs && i < cached->plan->segment_count; i++)
        if (cached->programs[i]) {
            struct executor *executor = context->executors[cached->plan->segments[i].side];
            executor->ops->discard(executor, cached->programs[i]);
            cached->programs[i] = NULL;
        }
    cached->prepared = false;
}

static void free_cached(infer_context *context, struct cached_plan *cached)
{
    discard_programs(context, cached);
    if (cached->traced)
        tracer_drop_plan(context->tracer, cached->traced);
    plan_free(cached->plan);
    free(cached->programs);
    free(cached->inputs);
    free(cached->timings.segments);
    free(cached->timings.submits);
    free(cached->timings.steps);
    free(cached);
}

static void release_arena(infer_context *context, enum side side)
{
    if (context->arenas[side].size)
        context_device(context)->ops->release(context_device(context), &context->arenas[side]);
    context->arenas[side] = (struct memory){0};
}

void plan_cache_clear(infer_context *context)
{
    for (size_t i = 0; i < context->plan_count; i++)
        free_cached(context, context->plans[i]);
    free(context->plans);
    for (int side = 0; side < SIDE_COUNT; side++)
        release_arena(context, side);
}

static infer_status build(infer_context *context, const infer_graph *graph, struct cached_plan *cached)
{
    struct plan_request request = {
        .graph = graph,
        .executors = {context->executors[SIDE_HOST], context->executors[SIDE_DEVICE]},
        .fusions = context->settings.fusions,
        .observed = cached->observed,
    };
    TRY(plan_build(&request, &cached->plan));
    const struct plan *plan = cached->plan;
    cached->programs = calloc(plan->segment_count, sizeof *cached->programs);
    cached->inputs = calloc(plan->node_count, sizeof *cached->inputs);
    struct run_timings *timings = &cached->timings;
    timings->segments = calloc(plan->segment_count, sizeof *timings->segments);
    timings->submits = calloc(plan->submit_count, sizeof *timings->submits);
    timings->steps = calloc(plan->step_count, sizeof *timings->steps);
    if (!cached->programs || !cached->inputs || !timings->segments || !timings->submits || !timings->steps)
        return FAIL_NO_MEMORY();
    for (uint32_t i = 0; i < plan->node_count; i++)
        if (plan->nodes[i].op == OP_INPUT)
            cached->inputs[cached->input_count++] = i;
    for (size_t i = 0; i < plan->step_count; i++)
        if (plan->steps[i].side == SIDE_DEVICE && plan->steps[i].kind != STEP_VIEW)
            cached->query_cost_ns += QUERY_COST_NS;
    return tracer_add_plan(context->tracer, plan, &cached->traced);
}

static void evict_oldest(infer_context *context)
{
    size_t oldest = 0;
    for (size_t i = 1; i < context->plan_count; i++)
        if (context->plans[i]->last_used < context->plans[oldest]->last_used)
            oldest = i;
    free_cached(context, context->plans[oldest]);
    context->plans[oldest] = context->plans[--context->plan_count];
}

static infer_status find_or_build(infer_context *context, const infer_graph *graph, bool observed,
                                  struct cached_plan **found)
{
    for (size_t i = 0; i < context->plan_count; i++)
        if (context->plans[i]->graph_hash == graph->hash && context->plans[i]->observed == observed) {
            *found = context->plans[i];
            return INFER_OK;
        }

    uint64_t start = now_ns();
    TRY(ARRAY_RESERVE(context->plans, context->plan_room, context->plan_count + 1));
    struct cached_plan *cached = calloc(1, sizeof *cached);
    if (!cached)
        return FAIL_NO_MEMORY();
    *cached = (struct cached_plan){.graph_hash = graph->hash, .observed = observed};
    infer_status status = build(context, graph, cached);
    if (status != INFER_OK) {
        free_cached(context, cached);
        return status;
    }
    if (context->plan_count == context->settings.plan_capacity)
        evict_oldest(context);
    *found = context->plans[context->plan_count++] = cached;
    context->plans_built++;
    report(context, STALL_PLAN, "plan", start, 0);
    return INFER_OK;
}

/* Programs hold addresses, so every plan is prepared again after its arena has moved. */
static infer_status reserve_arena(infer_context *context, enum side side, size_t size)
{
    if (size <= context->arenas[side].size)
        return INFER_OK;
    uint64_t start = now_ns();
    for (size_t i = 0; i < context->plan_count; i++)
        discard_programs(context, context->plans[i]);
    release_arena(context, side);
    infer_device *device = context_device(context);
    struct memory arena = {0};
    infer_status status =
        device->ops->allocate(device, side == SIDE_HOST ? MEMORY_HOST_ARENA : MEMORY_DEVICE_ARENA, size, &arena);
    if (status != INFER_OK)
        return FAIL(status, "no room for the graph's scratch memory: %s", infer_last_error());
    context->arenas[side] = arena;
    report(context, STALL_ALLOCATION, side == SIDE_HOST ? "host arena" : "device arena", start, size);
    return INFER_OK;
}

static infer_status prepare(infer_context *context, struct cached_plan *cached)
{
    const struct plan *plan = cached->plan;
    for (int side = 0; side < SIDE_COUNT; side++)
        TRY(reserve_arena(context, side, plan->arena_size[side]));
    for (size_t i = 0; i < plan->segment_count; i++) {
        struct executor *executor = context->executors[plan->segments[i].side];
        struct job job = {.plan = plan, .segment = &plan->segments[i], .arenas = context->arenas};
        if (executor->ops->prepare && !cached->programs[i]) {
            TRY(executor->ops->prepare(executor, &job));
            cached->programs[i] = job.program;
        }
    }
    cached->prepared = true;
    return INFER_OK;
}

infer_status plan_cache_get(infer_context *context, const infer_graph *graph, bool observed,
                            struct cached_plan **cached)
{
    TRY(find_or_build(context, graph, observed, cached));
    (*cached)->last_used = ++context->lookups;
    return (*cached)->prepared ? INFER_OK : prepare(context, *cached);
}
