/* A small transformer with weights of zero, for tests that look at its trace and not at its results. */
#ifndef TESTS_SUPPORT_TRACE_MODEL_H
#define TESTS_SUPPORT_TRACE_MODEL_H

#include <infer/context.h>

enum { TOY_WIDTH = 64, TOY_HEADS = 2, TOY_FFN = 96, TOY_VOCABULARY = 50, TOY_BATCH = 8, TOY_CONTEXT = 32 };

struct toy {
    infer_graph *graph;
    infer_tensor *ids;
    infer_tensor *positions;
    uint32_t position;
};

/* The embeddings are on `host`, and the rest on `device`. Each layer's first norm can fuse with its
 * weight; the last norm, "result_norm", cannot, because it is an output. */
infer_status toy_create(infer_device *host, infer_device *device, int layers, struct toy *toy);

/* It starts over when its cache is full. `observer` may be NULL. */
infer_status toy_run(struct toy *toy, infer_context *context, infer_phase phase, uint32_t tokens,
                     infer_eval_fn *observer);

#endif
