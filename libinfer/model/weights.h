/* Turns a model's tensors into buffers. */
#ifndef MODEL_WEIGHTS_H
#define MODEL_WEIGHTS_H

#include "model/model.h"

/* Call weights_release() whether it fails or not. */
infer_status weights_load(infer_model *model, const infer_model_options *options);
void weights_release(infer_model *model);

#endif
