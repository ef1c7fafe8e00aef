/* The names of ggml's ops, and of its Vulkan backend's fusions. A word needs no NUL after it. */
#ifndef TRACEPOINTS_GGML_OPS_H
#define TRACEPOINTS_GGML_OPS_H

#include "tracepoints/base/support.h"

bool ggml_is_op(const char *word, size_t length);

/* A fusion's ops, joined by '+' and without views; NULL for any other word. */
const char *ggml_fusion_members(const char *word, size_t length);

/* The reverse. */
const char *ggml_fusion_name(const char *members);

#endif
