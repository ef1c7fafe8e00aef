/* Running a plan, one segment after another. */
#include "base/util.h"
#include "runtime/context.h"

const char *infer_phase_name(infer_phase phase)
{
    static const char *const names[] = {
        [INFER_PHASE_UNKNOWN] = "unknown", [INFER_PHASE_WARMUP] = "warmup", [INFER_PHASE_PREFILL] = "prefill",
        [INFER_PHASE_DECODE] = "decode",   [INFER_PHASE_MIXED] = "mixed",
    };
    return NAME_OF(names, phase);
}

static infer_status check_lengths(const struct plan *plan, const struct lengths *lengths)
{
    static const char *const names[LENGTH_COUNT] = {
        [INFER_LENGTH_TOKENS] = "tokens", [INFER_LENGTH_KV] = "kv", [INFER_LENGTH_OUTPUTS] = "outputs"};
    for (int i = INFER_LENGTH_FIXED + 1; i < LENGTH_COUNT; i++)
        if (plan->capacity.of[i] && (!lengths->of[i] || lengths->of[i] > plan->capacity.of[i]))
            return FAIL(lengths->of[i] ? INFER_ERROR_LIMIT : INFER_ERROR_ARGUMENT,
                        "the run's '%s' is %u, but the graph takes from 1 to %u", names[i], lengths->of[i],
                        plan->capacity.of[i]);
    return INFER_OK;
}

static bool uses_queries(const infer_context *context)
{
    const struct executor *vulkan = context->executors[SIDE_DEVICE];
    return vulkan && vulkan->method == STAMP_QUERY;
}

/* A run whose every step is timed by queries leaves a debt, which the budget's share of the runs
 * after it pays off. A plan starts with none, and so does a listener that has just arrived. */
static bool times_steps(const infer_context *context, struct cached_plan *cached, bool listened)
{
    if (!uses_queries(context) || !listened) {
        cached->query_debt_ns = 0;
        return listened;
    }
    return cached->query_debt_ns <= 0 || context->settings.trace_budget >= 1;
}

/* A sample costs what it added to the run before it, if that had as many tokens, within reason. */
static void settle_query_debt(const infer_context *context, struct cached_plan *cached, bool sampled)
{
    const struct segment_timing *segments = cached->timings.segments;
    double elapsed = (double)(segments[cached->plan->segment_count - 1].host_end - segments[0].host_start);
    uint32_t tokens = context->lengths.of[INFER_LENGTH_TOKENS];
    if (sampled) {
        double added = cached->plain_ns > 0 && cached->plain_tokens == tokens ? elapsed - cached->plain_ns : 0;
        cached->query_debt_ns = MIN(MAX(added, cached->query_cost_ns), 4 * cached->query_cost_ns);
    } else {
        cached->plain_ns = elapsed;
        cached->plain_tokens = tokens;
    }
    cached->query_debt_ns -= elapsed * context->settings.trace_budget;
}

static infer_status run_segment(infer_context *context, struct job *job, bool *idle_pending)
{
    struct executor *executor = context->executors[job->segment->side];
    struct segment_timing *timing = &job->timings->segments[job->segment - job->plan->segments];
    uint64_t start = now_ns();
    if (executor->ops->start) {
        TRY(executor->ops->start(executor, job));
        if (*idle_pending)
            tracer_run_idle(context->tracer);
        *idle_pending = false;
    }
    TRY(executor->ops->finish(executor, job));
    timing->host_start = start;
    timing->host_end = now_ns();
    return INFER_OK;
}

static infer_status observe(infer_context *context, const infer_graph *graph, const infer_run_options *options,
                            const infer_tensor *node)
{
    context->observed = node;
    bool go_on = options->eval_callback(options->eval_user, context, graph->nodes[node->index]);
    context->observed = NULL;
    if (!go_on)
        return FAIL(INFER_ERROR_CANCELLED, "the eval callback stopped the run after %s '%s'", op_info(node->op)->name,
                    node->name);
    return INFER_OK;
}

static bool uses_device(const struct plan *plan)
{
    for (size_t i = 0; i < plan->segment_count; i++)
        if (plan->segments[i].side == SIDE_DEVICE)
            return true;
    return false;
}

static infer_status run(infer_context *context, const infer_graph *graph, const infer_run_options *options,
                        struct attended attended)
{
    if ((unsigned)options->phase > INFER_PHASE_MIXED)
        return FAIL(INFER_ERROR_ARGUMENT, "%d is not a phase", (int)options->phase);
    struct cached_plan *cached;
    TRY(plan_cache_get(context, graph, options->eval_callback, &cached));
    const struct plan *plan = cached->plan;
    context->lengths = (struct lengths){{[INFER_LENGTH_TOKENS] = options->tokens,
                                         [INFER_LENGTH_KV] = options->kv,
                                         [INFER_LENGTH_OUTPUTS] = options->outputs},
                                        attended};
    TRY(check_lengths(plan, &context->lengths));
    TRY(write_inputs(context, cached, graph, options));

    bool listened = tracer_run_begin(context->tracer, cached->traced, options->phase, &context->lengths);
    struct job job = {.plan = plan,
                      .arenas = context->arenas,
                      .lengths = context->lengths,
                      .stepwise = times_steps(context, cached, listened),
                      .timings = &cached->timings};
    context->latest = cached;
    bool idle_pending = uses_device(plan);
    if (!idle_pending)
        tracer_run_idle(context->tracer);
    for (size_t i = 0; i < plan->segment_count; i++) {
        job.segment = &plan->segments[i];
        job.program = cached->programs[i];
        TRY(run_segment(context, &job, &idle_pending));
        if (job.segment->observed && options->eval_callback)
            TRY(observe(context, graph, options, job.segment->observed));
    }
    tracer_run_end(context->tracer, &cached->timings);
    if (uses_queries(context))
        settle_query_debt(context, cached, job.stepwise);
    context->runs++;
    return INFER_OK;
}

static infer_status enter(infer_context *context, const infer_graph *graph)
{
    if (!context || !graph)
        return FAIL(INFER_ERROR_ARGUMENT, "the %s is NULL", context ? "graph" : "context");
    if (context->running)
        return FAIL(INFER_ERROR_ARGUMENT, "the context is in the middle of a run");
    TRY(infer_graph_status(graph));
    context->latest = NULL;
    context->running = true;
    return INFER_OK;
}

static infer_status leave(infer_context *context, infer_status status)
{
    context->running = false;
    if (status != INFER_OK) {
        context->latest = NULL;
        tracer_fail(context->tracer, status, infer_last_error());
    }
    return status;
}

infer_status context_run(infer_context *context, const infer_graph *graph, const infer_run_options *options,
                         struct attended attended)
{
    TRY(enter(context, graph));
    return leave(context, run(context, graph, options, attended));
}

infer_status infer_context_run(infer_context *context, const infer_graph *graph, const infer_run_options *options)
{
    infer_run_options ours = INFER_RUN_OPTIONS_INIT;
    TRY(sized_read(&ours, sizeof ours, options));
    return context_run(context, graph, &ours, (struct attended){0});
}

infer_status infer_context_prepare(infer_context *context, const infer_graph *graph)
{
    struct cached_plan *cached;
    TRY(enter(context, graph));
    return leave(context, plan_cache_get(context, graph, false, &cached));
}
