/* A loaded model: its weights, each on the device that computes with it. */
#ifndef MODEL_MODEL_H
#define MODEL_MODEL_H

#include "model/weights.h"

#include <infer/model.h>

#include <stdatomic.h>

struct infer_model {
    atomic_uint references;
    struct shown name;
    const char *file_type;
    struct files files;
    struct config config;
    struct weights weights;

    /* NULL for one that has no layer. The buffers keep the caller's device alive. */
    infer_device *devices[PROCESSORS];
    infer_device *own_cpu; /* if we opened it */
    uint32_t cpu_layers;   /* the first so many */
};

static inline enum processor model_processor(const infer_model *model, uint32_t layer)
{
    return layer < model->cpu_layers ? ON_CPU : ON_GPU;
}

/* The device of the last layer, and of the output. */
static inline infer_device *model_main_device(const infer_model *model)
{
    return model->devices[model_processor(model, model->config.layers - 1)];
}

/* Whether it keeps a state that cannot be wound back, or shared in part. */
static inline bool model_is_recurrent(const infer_model *model)
{
    return model->config.recurrent.taps;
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
