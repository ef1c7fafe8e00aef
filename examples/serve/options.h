#ifndef EXAMPLES_SERVE_OPTIONS_H
#define EXAMPLES_SERVE_OPTIONS_H

#include "examples/common/devices.h"

#include <infer/engine.h>

struct options {
    const char *model, *alias, *chat_template;
    const char *host, *port;
    const char *api_key, *api_key_file;
    uint32_t queue;
    uint32_t threads;
    int32_t gpu_layers;
    infer_engine_options engine;
    infer_device_options device;
};

/* Exits on a usage error. */
struct options parse_options(int argc, char **argv);

#endif
