/* A library that brings libinfer in with it, for reload.c. */
#include "tests/support/trace_model.h"

__attribute__((visibility("default"))) int decode_once(void);

int decode_once(void)
{
    infer_device_options options = INFER_DEVICE_OPTIONS_INIT;
    options.backend = INFER_BACKEND_CPU;
    infer_device *device = NULL;
    infer_context *context = NULL;
    struct toy toy = {0};
    bool failed = infer_device_open(&options, &device) || infer_context_create(device, NULL, &context) ||
                  toy_create(device, device, 1, &toy) || toy_run(&toy, context, INFER_PHASE_DECODE, 1, NULL);
    infer_graph_free(toy.graph);
    infer_context_free(context);
    infer_device_close(device);
    return failed;
}
