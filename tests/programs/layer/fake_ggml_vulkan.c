/* A library with the name of ggml's Vulkan backend, and the variable in which that keeps its markers. */
#include "tests/programs/layer/gpu.h"

__attribute__((visibility("default"))) struct ggml_globals ggml_globals;
