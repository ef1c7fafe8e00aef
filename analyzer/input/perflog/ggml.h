/* The names that ggml gives to ops, fusions and types. */
#ifndef ANALYZER_INPUT_PERFLOG_GGML_H
#define ANALYZER_INPUT_PERFLOG_GGML_H

#include "tracepoints/base/support.h"

/* None of these words needs a NUL after it. */
bool ggml_is_op(const char *word, size_t length);

/* A fusion's ops, joined by '+' and without views; NULL for any other word. */
const char *ggml_fusion_members(const char *word, size_t length);

static inline bool ggml_is_name(const char *word, size_t length)
{
    return ggml_is_op(word, length) || ggml_fusion_members(word, length);
}

/* FIGURE_UNKNOWN for a type that is not known. */
uint64_t ggml_bytes(const char *type, uint64_t elements);

#endif
