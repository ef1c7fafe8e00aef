#ifndef EXAMPLES_SERVE_OPTIONS_H
#define EXAMPLES_SERVE_OPTIONS_H

#include "examples/common/devices.h"

#include <infer/engine.h>

#include <jansson.h>

struct options {
    const char *model, *alias, *chat_template;
    json_t *chat_variables;
    const char *host, *port;
    const char *api_key, *api_key_file;
    uint32_t queue;
    uint32_t threads;
    int32_t gpu_layers;
    infer_engine_options engine;
    infer_device_options device;
};

/* Exits on a usage error. The caller releases `chat_variables`. */
struct options parse_options(int argc, char **argv);

#endif
