/* A graph with seeded operands, which can be built again on another device or with other fusions. */
#ifndef TESTS_SUPPORT_SCENE_H
#define TESTS_SUPPORT_SCENE_H

#include "tests/support/rig.h"

#include <infer/stats.h>

enum { SCENE_MAX_TENSORS = 256 };

struct scene {
    struct rng rng;
    infer_device *device; /* where the next buffer goes */
    infer_graph *graph;
    infer_context *context;
    infer_run_options run;
    infer_binding inputs[SCENE_MAX_TENSORS];
    infer_tensor *outputs[SCENE_MAX_TENSORS];
    size_t output_count;
};

/* `fusion` is as INFER_FUSION. Dimensions that follow the tokens run at `tokens`. */
struct scene *scene_create(infer_device *device, const char *fusion, uint64_t seed, uint32_t tokens);
void scene_free(struct scene *scene);

/* F32, from -scale to scale. */
infer_tensor *scene_input(struct scene *scene, struct dims dims, float scale);
/* I32, counting up from `first` in steps of `step`, modulo `limit`. */
infer_tensor *scene_ids(struct scene *scene, struct dims dims, int32_t first, int32_t step, int32_t limit);
infer_tensor *scene_buffer(struct scene *scene, infer_type type, struct dims dims);
infer_tensor *scene_output(struct scene *scene, infer_tensor *tensor);

void scene_run(struct scene *scene);
/* The caller frees the values. */
float *scene_read(struct scene *scene, const infer_tensor *tensor, size_t *count);

/* Compares every output of two scenes that were built alike and have run. */
void assert_same_outputs(const char *what, struct scene *got, struct scene *expected, double tolerance);

/* How often a pattern was declined for `reason` or, with NULL, applied. A NULL pattern means any. */
uint64_t fusion_count(infer_context *context, const char *pattern, const char *reason);

#endif
