/* A context's state, shared by the files of runtime/. */
#ifndef RUNTIME_CONTEXT_H
#define RUNTIME_CONTEXT_H

#include "plan/backend.h"
#include "trace/tracer.h"

/* The options, with the environment's say applied. */
struct settings {
    fusion_set fusions;
    const char *fusion_text; /* valid only while the context is being created */
    infer_timing timing;
    double trace_budget; /* a share of run time, not a percentage */
    uint32_t plan_capacity;
};

infer_status settings_resolve(const infer_context_options *options, struct settings *settings);

struct cached_plan {
    uint64_t graph_hash;
    bool observed;
    struct plan *plan;
    struct traced_plan *traced;
    void **programs; /* by segment */
    bool prepared;
    struct run_timings timings;
    uint32_t *inputs; /* the indices of the input nodes */
    size_t input_count;
    uint64_t last_used;
    /* Query timing. */
    double query_cost_ns; /* the least that timing every step adds to a run */
    double query_debt_ns; /* the part of it that runs have yet to earn back */
    double plain_ns;      /* the latest run that was not timed so */
    uint32_t plain_tokens;
};

struct infer_context {
    struct settings settings;
    infer_device *devices[SIDE_COUNT];
    struct executor *executors[SIDE_COUNT];
    struct memory arenas[SIDE_COUNT];
    struct tracer *tracer;

    struct cached_plan **plans;
    size_t plan_count;
    size_t plan_room;
    uint64_t lookups;
    uint64_t plans_built;
    uint64_t runs;

    /* What may be read now. */
    const struct cached_plan *latest;
    struct lengths lengths;
    const infer_tensor *observed;
    bool running;
};

/* The device that allocates both arenas, and that reports name. */
static inline infer_device *context_device(const infer_context *context)
{
    return context->devices[SIDE_DEVICE] ? context->devices[SIDE_DEVICE] : context->devices[SIDE_HOST];
}

static inline struct tracer *context_tracer(const infer_context *context)
{
    return context->tracer;
}

/* infer_context_run(), for a graph with a page table. */
infer_status context_run(infer_context *context, const infer_graph *graph, const infer_run_options *options,
                         struct attended attended);

/* The graph's plan, ready to run. It may move the arenas, and evict another plan. */
infer_status plan_cache_get(infer_context *context, const infer_graph *graph, bool observed,
                            struct cached_plan **cached);
void plan_cache_clear(infer_context *context);

/* Checks the run's inputs, and copies them into the host's arena. */
infer_status write_inputs(infer_context *context, const struct cached_plan *cached, const infer_graph *graph,
                          const infer_run_options *options);

#endif
