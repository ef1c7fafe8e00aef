#ifndef EXAMPLES_RUN_OPTIONS_H
#define EXAMPLES_RUN_OPTIONS_H

#include "examples/common/devices.h"

struct options {
    const char *model;
    const char *prompt; /* one of these three is set; with --chat, maybe none */
    const char *prompt_file;
    char *token_ids;
    const char *logits_file;
    const char *chat_template;
    const char *chat_variables;
    const char *system;
    uint32_t predict;
    uint32_t context;
    uint32_t batch;
    uint32_t threads;
    int32_t gpu_layers;
    bool chat;
    bool ignore_eos;
    bool tokenize;
    bool literal;
    infer_type cache_type;
    infer_device_options device;
    infer_sampler_options sampler;
};

/* Exits on a usage error. */
struct options parse_options(int argc, char **argv);

#endif
