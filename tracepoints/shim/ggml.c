/* Wraps ggml's functions, to tell of each split of a graph, each copy and wait between them, and each node on the CPU.
 * No structure of ggml's is read here. Where nobody listens, a wrapper only tests what its thread is in. */
#include "tracepoints/shim/shim.h"

enum { GGML_SUCCESS };

/* Every thread of the CPU backend reads this at every node, so it must not take a call to find. */
static _Thread_local __attribute__((tls_model("initial-exec"))) struct thread {
    enum scope scope;
    bool in_part;
    const struct tracer *recorder; /* NULL unless the batch is recorded */
    struct node_clock *clock;      /* only the thread that gave ggml the graph has one */
} thread;

/* The thread's latest look-up for a node. A matmul empties the caches, so each further line read would be a miss.
 * It holds for good, as ggml's libraries are kept loaded. */
static _Thread_local __attribute__((tls_model("initial-exec"))) struct {
    const void *caller;
    bool (*real)(void *, void *);
} forward;

static _Atomic(const struct tracer *) used_tracer;

/* Counts the graphs that schedulers have split. llama.cpp reuses a graph for many tokens, and splits only a new one. */
static atomic_uint_fast64_t generation;

void scope_begin(enum scope scope, const struct batch_info *batch)
{
    const struct tracer *tracer = tracer_load();
    atomic_store_explicit(&used_tracer, tracer, memory_order_release);
    thread = (struct thread){scope, .recorder = tracer && tracer->begin_batch(batch) ? tracer : NULL};
}

void scope_end(bool succeeded)
{
    if (used_tracer)
        used_tracer->end_batch(succeeded);
    thread = (struct thread){0};
}

/* A scheduler is never within another, but an exception may have skipped the end of the one before. */
EXPORTED int ggml_backend_sched_graph_compute_async(void *scheduler, void *graph)
{
    FIND_REAL(ggml_backend_sched_graph_compute_async);
    if (thread.scope == SCOPE_LLAMA)
        return real(scheduler, graph);
    scope_begin(SCOPE_SCHEDULER, &(struct batch_info){0});
    int status = real(scheduler, graph);
    scope_end(status == GGML_SUCCESS);
    return status;
}

EXPORTED void ggml_backend_sched_split_graph(void *scheduler, void *graph)
{
    FIND_REAL(ggml_backend_sched_split_graph);
    generation++;
    real(scheduler, graph);
}

/* A backend may hand its split on, as the CPU's does to ggml_graph_compute(). That is no further split. */
static bool passes_through(void)
{
    return thread.in_part || (thread.scope != SCOPE_NONE && !thread.recorder);
}

static void begin_split(const void *ggml, void *backend, void *graph)
{
    if (thread.scope == SCOPE_NONE)
        scope_begin(SCOPE_SPLIT, &(struct batch_info){0});
    thread.in_part = true;
    if (thread.recorder)
        thread.clock = thread.recorder->begin_split(ggml, backend, graph, generation);
}

static int end_part(int status)
{
    thread.in_part = false;
    thread.clock = NULL;
    if (thread.recorder)
        thread.recorder->end_part();
    if (thread.scope == SCOPE_SPLIT)
        scope_end(status == GGML_SUCCESS);
    return status;
}

EXPORTED int ggml_backend_graph_compute_async(void *backend, void *graph)
{
    FIND_REAL(ggml_backend_graph_compute_async);
    if (passes_through())
        return real(backend, graph);
    begin_split(real, backend, graph);
    return end_part(real(backend, graph));
}

/* This is all that shows of a program, such as Ollama, that has only the CPU backend in a shared library. */
EXPORTED int ggml_graph_compute(void *graph, void *plan)
{
    FIND_REAL(ggml_graph_compute);
    if (passes_through())
        return real(graph, plan);
    begin_split(real, NULL, graph);
    return end_part(real(graph, plan));
}

EXPORTED void ggml_backend_tensor_copy(const void *source, void *destination)
{
    FIND_REAL(ggml_backend_tensor_copy);
    bool is_part = thread.recorder && !thread.in_part;
    if (is_part) {
        thread.in_part = true;
        thread.recorder->begin_copy(real, destination);
    }
    real(source, destination);
    if (is_part)
        end_part(GGML_SUCCESS);
}

EXPORTED void ggml_backend_synchronize(void *backend)
{
    FIND_REAL(ggml_backend_synchronize);
    const struct tracer *tracer = used_tracer;
    bool matters = tracer && !thread.in_part && (thread.recorder || *tracer->unfinished_batches);
    uint64_t start = matters ? monotonic_ns() : 0;
    real(backend);
    if (matters)
        tracer->note_wait(backend, start);
}

/* The CPU backend asks this first of each node, unless it is the start of the one fusion below. */
EXPORTED bool ggml_cpu_extra_compute_forward(void *parameters, void *node)
{
    if (forward.caller != __builtin_return_address(0)) {
        FIND_REAL(ggml_cpu_extra_compute_forward);
        forward.caller = __builtin_return_address(0);
        forward.real = real;
    }
    if (thread.clock)
        node_clock_note(thread.clock, node);
    return forward.real(parameters, node);
}

EXPORTED void ggml_compute_forward_rms_norm_mul_fused(const void *parameters, void *norm, void *product)
{
    FIND_REAL(ggml_compute_forward_rms_norm_mul_fused);
    if (thread.clock)
        node_clock_note(thread.clock, norm);
    real(parameters, norm, product);
}
