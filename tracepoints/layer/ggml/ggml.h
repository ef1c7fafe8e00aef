/* The ggml decoder: from its Vulkan backend's pipeline names and push constants to ops, types and shapes.
 * Neither is a stable interface, so whatever does not fit a known layout is left undecoded. */
#ifndef TRACEPOINTS_LAYER_GGML_GGML_H
#define TRACEPOINTS_LAYER_GGML_GGML_H

#include "tracepoints/layer/step.h"

/* The queue label that begins each graph. Older builds never end it. */
#define GGML_GRAPH_LABEL "ggml_backend_vk_graph_compute"

/* An op's label begins with a capital. ggml's other labels only number the submits and repeat the kernels' names. */
static inline bool ggml_is_op_label(const char *label)
{
    return *label >= 'A' && *label <= 'Z';
}

/* Zeroed, it is ready. */
struct ggml_graph {
    uint32_t unnamed;  /* dispatches whose pipeline has no name */
    uint32_t experts;  /* how many the latest router chose among; 0 before one */
    const char *phase; /* these two are set by ggml_finish_graph() */
    uint32_t kv;
};

/* Describes the op that the dispatches begin with, and returns how many it takes. 0 leaves `step` as it was. */
size_t ggml_decode(struct ggml_graph *graph, struct step *step, const struct dispatch *dispatches, size_t count);

/* Gives a described step the tensor, layer and role that its label tells of, if it has one. */
void ggml_name_step(struct step *step, const char *label);

/* NULL for a pipeline whose op is not known to go on in the next dispatch. */
op_continues_test *ggml_op_continues_test(const char *kernel);

/* Once all steps are described: finds the phase, fills in layers, and marks the dimensions that are the KV length. */
void ggml_finish_graph(struct ggml_graph *graph, struct plan_desc *desc);

#endif
