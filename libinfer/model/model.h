/* A loaded model: its weights, each on the device that computes with it. */
#ifndef MODEL_MODEL_H
#define MODEL_MODEL_H

#include "model/layout.h"

#include <infer/model.h>

#include <stdatomic.h>

struct buffer_set {
    infer_buffer *of[ROLE_COUNT];
};

struct infer_model {
    atomic_uint references;
    struct shown name;
    const char *file_type;
    struct files files;
    struct config config;
    struct layout layout;

    /* The buffers keep the caller's device alive. */
    infer_device *gpu;     /* NULL if no layer is on one */
    infer_device *cpu;     /* NULL if all are on the GPU */
    infer_device *own_cpu; /* `cpu`, if we opened it */
    uint32_t cpu_layers;   /* the first so many */

    struct buffer_set shared; /* with no ROLE_OUTPUT where the embedding serves as it */
    struct buffer_set *layers;
};

static inline infer_device *model_layer_device(const infer_model *model, uint32_t layer)
{
    return layer < model->cpu_layers ? model->cpu : model->gpu;
}

/* The device of the last layer, and of the output. */
static inline infer_device *model_main_device(const infer_model *model)
{
    return model->gpu ? model->gpu : model->cpu;
}

/* A context on the model's main device, with the model's name unless the options, which may be NULL, give one. */
infer_status model_create_context(const infer_model *model, const infer_context_options *options,
                                  infer_context **context);

infer_status model_check_tokens(const infer_model *model, const infer_token *tokens, size_t count);

/* Adds advice to the error of a run or a plan that found no memory. */
infer_status explain_batch_failure(infer_status status, uint32_t tokens);

static inline double mebibytes(uint64_t bytes)
{
    return (double)bytes / (1 << 20);
}

#endif
