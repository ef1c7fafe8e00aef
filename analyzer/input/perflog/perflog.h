/* Reads the text that llama.cpp prints with GGML_VK_PERF_LOGGER. doc/llama-cpp.md gives the rules. */
#ifndef ANALYZER_INPUT_PERFLOG_PERFLOG_H
#define ANALYZER_INPUT_PERFLOG_PERFLOG_H

#include "analyzer/input/reader.h"
#include "tracepoints/profile/profile.h"

/* Adds one log to the input, as a context of its own. `path` is for messages. False after saying why. */
bool perflog_read(FILE *file, const char *path, uint64_t context, struct reader *input);

/* These read a value of --log-phases. The first sets `phase` and returns true if the value names that block. */
bool phases_given(const char *text, uint64_t block, enum phase *phase);
/* The highest block at which one of its ranges starts; 0 where the text is no such value. */
uint64_t phases_reach(const char *text);

/* What a file that begins so is instead of a log, and what to do about it; or NULL. */
enum { FILE_START = 512 };
const char *perflog_other_format(const char start[FILE_START]);

#endif
