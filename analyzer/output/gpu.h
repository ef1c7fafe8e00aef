/* What the card did during a phase's runs. */
#ifndef ANALYZER_OUTPUT_GPU_H
#define ANALYZER_OUTPUT_GPU_H

#include "analyzer/join/gpu.h"
#include "tracepoints/table/columns.h"

/* Of a struct gpu_figures. */
extern const struct column gpu_columns[];

/* Such as "1.21 J a token at 512 W, 1980 MHz". It is empty where the card was not read. The caller frees it. */
char *gpu_text(const struct gpu_use *use);

#endif
