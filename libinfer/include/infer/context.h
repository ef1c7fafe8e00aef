/* Contexts run graphs. Each has its own plans, scratch memory and identity in the trace. */
#ifndef INFER_CONTEXT_H
#define INFER_CONTEXT_H

#include <infer/graph.h>

/* One thread at a time uses a context. Different contexts may run at once, also on one device. */
typedef struct infer_context infer_context;

typedef enum infer_timing {
    INFER_TIMING_DEFAULT = 0, /* what INFER_TIMING says, or else AUTO */
    INFER_TIMING_AUTO = 1,    /* the device clock where it works, or else queries */
    INFER_TIMING_CLOCK = 2,
    INFER_TIMING_QUERY = 3,
    INFER_TIMING_OFF = 4,
} infer_timing;

INFER_API const char *infer_timing_name(infer_timing timing);

#define INFER_MAX_SETTINGS 256 /* bytes, with the terminator and the hundred or so that an engine adds */

typedef struct infer_context_options {
    size_t size;
    const char *model;  /* the name that reports show, or NULL */
    const char *fusion; /* as INFER_FUSION, which NULL defers to */
    infer_timing timing;
    float trace_budget;     /* as INFER_TRACE_BUDGET, which 0 defers to */
    uint32_t threads;       /* for the CPU backend; 0 for one per usable core */
    uint32_t plan_capacity; /* the most plans to keep; 0 for 64 */
    int32_t perf_logger;    /* runs between summaries on stderr; -1 for none; 0 defers to INFER_PERF_LOGGER */
    bool statistics;        /* keep per-op figures for the functions of <infer/stats.h> */
    const char *settings;   /* NULL, or what reports should know of the program, as "name=value" joined by ';' */
} infer_context_options;

#define INFER_CONTEXT_OPTIONS_INIT                                                                                     \
    {                                                                                                                  \
        .size = sizeof(infer_context_options)                                                                          \
    }

/* Its graphs may use the buffers of `device`, and those of any CPU device. */
INFER_API infer_status infer_context_create(infer_device *device, const infer_context_options *options,
                                            infer_context **context);
INFER_API void infer_context_free(infer_context *context);

/* Reports never average one phase with another. */
typedef enum infer_phase {
    INFER_PHASE_UNKNOWN = 0,
    INFER_PHASE_WARMUP = 1,
    INFER_PHASE_PREFILL = 2,
    INFER_PHASE_DECODE = 3,
    INFER_PHASE_MIXED = 4,
} infer_phase;

INFER_API const char *infer_phase_name(infer_phase phase);

/* `data` is dense, at the run's lengths, and `size` is exactly its bytes. */
typedef struct infer_binding {
    const infer_tensor *input;
    const void *data;
    size_t size;
} infer_binding;

/* Called after each computed node, which infer_context_read() can then read. False stops the run. */
typedef bool infer_eval_fn(void *user, infer_context *context, const infer_tensor *node);

typedef struct infer_run_options {
    size_t size;
    const infer_binding *inputs; /* one for each input of the graph */
    size_t input_count;
    infer_phase phase;
    /* From 1 to the capacity of each dimension that follows the length. `tokens` is also what
     * reports count, so set it even where no dimension follows it. */
    uint32_t tokens;
    uint32_t kv;
    uint32_t outputs;
    infer_eval_fn *eval_callback; /* turns fusion off and waits after every node: for debugging */
    void *eval_user;
} infer_run_options;

#define INFER_RUN_OPTIONS_INIT                                                                                         \
    {                                                                                                                  \
        .size = sizeof(infer_run_options)                                                                              \
    }

/* Blocks until the outputs are in host memory. Graphs that were built alike share a plan. */
INFER_API infer_status infer_context_run(infer_context *context, const infer_graph *graph,
                                         const infer_run_options *options);

/* Builds the graph's plan, kernels and scratch memory ahead of its first run. Like a run, it ends
 * the life of the previous run's outputs. */
INFER_API infer_status infer_context_prepare(infer_context *context, const infer_graph *graph);

/* Copies an output of the latest run: dense, at the run's lengths, exactly `size` bytes. */
INFER_API infer_status infer_context_read(infer_context *context, const infer_tensor *output, void *data, size_t size);

/* The same without the copy: laid out by the tensor's strides, and valid until the next run. */
INFER_API infer_status infer_context_map(infer_context *context, const infer_tensor *output, const void **data);

#define INFER_MAX_LABEL 128 /* bytes, with the terminator */

/* Names the runs from now to the next call, such as those of one request, for `infer-analyze --label`.
 * The text is copied, and goes into the trace. NULL or "" ends the range. */
INFER_API infer_status infer_context_set_label(infer_context *context, const char *label);

typedef struct infer_context_info {
    size_t size;
    uint64_t id; /* the `context` field of its events */
    uint64_t runs;
    uint64_t plans_built;
    uint64_t scratch_bytes;
    infer_timing timing; /* of Vulkan steps: CLOCK, QUERY or OFF */
} infer_context_info;

#define INFER_CONTEXT_INFO_INIT                                                                                        \
    {                                                                                                                  \
        .size = sizeof(infer_context_info)                                                                             \
    }

INFER_API infer_status infer_context_get_info(const infer_context *context, infer_context_info *info);

#endif
