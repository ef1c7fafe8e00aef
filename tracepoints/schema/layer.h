/* What the layer and those who start it agree on. */
#ifndef TRACEPOINTS_SCHEMA_LAYER_H
#define TRACEPOINTS_SCHEMA_LAYER_H

#define LAYER_NAME "VK_LAYER_INFER_trace"

/* The features of a context whose runs are ggml's graphs, with no word from llama.cpp on their tokens and phases. */
#define GRAPHS_ONLY_FEATURES "ggml graphs"

/* Under the prefix, and under the build folder. */
#define LAYER_MANIFEST_FOLDER "share/vulkan/explicit_layer.d"
#define LAYER_MANIFEST LAYER_MANIFEST_FOLDER "/VkLayer_infer_trace.json"
#define LAYER_LIBRARY "lib/infer/libVkLayer_infer_trace.so"
#define LAYER_SHIM "lib/infer/libinfer-llama-shim.so"

#endif
