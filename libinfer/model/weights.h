/* A model's tensors, and the buffers of those that its graph uses. */
#ifndef MODEL_WEIGHTS_H
#define MODEL_WEIGHTS_H

#include "model/config.h"

#include <infer/model.h>

enum processor { ON_CPU, ON_GPU, PROCESSORS };

/* A tied table is on both processors where the two ends of the model are. */
struct weight {
    const struct gguf_tensor *tensor;
    bool known; /* the architecture has a use for it, or knows that it has none */
    bool needed[PROCESSORS];
    infer_buffer *buffers[PROCESSORS];
};

struct weights {
    struct weight *items; /* by name */
    size_t count;
};

/* Call weights_release() whether it fails or not. */
infer_status weights_list(const struct files *files, struct weights *weights);
void weights_release(struct weights *weights);

/* NULL if there is none. */
struct weight *weights_find(const struct weights *weights, const char *name);

/* A vector must be F32. */
infer_status weight_check(const struct weight *weight, infer_shape shape, bool is_vector);

/* Fails on a tensor that is not known, unless it is for images, sound or drafts: those get a note. */
infer_status weights_refuse_unknown(const struct weights *weights, const struct config *config);

/* Makes the buffers that are needed. */
infer_status weights_load(infer_model *model, const infer_model_options *options);

#endif
