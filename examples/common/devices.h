/* The options that choose a device, and loading a model onto it. */
#ifndef EXAMPLES_COMMON_DEVICES_H
#define EXAMPLES_COMMON_DEVICES_H

#include "examples/common/cli.h"

#include <infer/model.h>

enum {
    OPTION_BACKEND = FIRST_DEVICE_OPTION,
    OPTION_DEVICE,
    OPTION_MEMORY_LIMIT,
    OPTION_LIST_DEVICES,
    OPTION_CACHE_TYPE
};
enum { MAX_THREADS = 1024, MAX_GPU_LAYERS = 1 << 20 };

// clang-format off
#define DEVICE_OPTIONS                                               \
    {"backend", required_argument, NULL, OPTION_BACKEND},            \
    {"device", required_argument, NULL, OPTION_DEVICE},              \
    {"memory-limit", required_argument, NULL, OPTION_MEMORY_LIMIT},  \
    {"list-devices", no_argument, NULL, OPTION_LIST_DEVICES}
#define CACHE_OPTION {"cache-type", required_argument, NULL, OPTION_CACHE_TYPE}
// clang-format on

#define DEVICE_HELP                                                                                                    \
    "      --backend NAME      auto (a GPU, or else the CPU), vulkan or cpu\n"                                         \
    "      --device N          which Vulkan device (default: the best)\n"                                              \
    "      --memory-limit MIB  the most device memory to use\n"                                                        \
    "      --list-devices      print each device, with the features in use, and stop\n"

#define CACHE_HELP "      --cache-type TYPE   of the KV cache: f16 (default), or q8_0 for about half the memory\n"

infer_type parse_cache_type(const char *value);

/* Takes one of DEVICE_OPTIONS. After --list-devices it exits. */
void parse_device_option(int option, const char *value, infer_device_options *options);

/* Shows a progress bar if stderr is a terminal and the load is slow. */
bool load_model(infer_device *device, const char *path, int32_t gpu_layers, infer_model **model);

#endif
