/* Reads the text that llama.cpp prints with GGML_VK_PERF_LOGGER. doc/llama-cpp.md gives the rules. */
#ifndef ANALYZER_INPUT_PERFLOG_PERFLOG_H
#define ANALYZER_INPUT_PERFLOG_PERFLOG_H

#include "analyzer/input/reader.h"

/* Adds one log to the input, as a context of its own. `path` is for messages. False after saying why. */
bool perflog_read(FILE *file, const char *path, uint64_t context, struct reader *input);

#endif
