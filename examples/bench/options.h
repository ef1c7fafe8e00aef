#ifndef EXAMPLES_BENCH_OPTIONS_H
#define EXAMPLES_BENCH_OPTIONS_H

#include "examples/common/devices.h"

enum { MAX_VALUES = 1024, MAX_REPETITIONS = 1000, ALL_LAYERS = MAX_GPU_LAYERS };

/* The options that take lists of numbers. */
enum axis {
    AXIS_GPU_LAYERS,
    AXIS_BATCH,
    AXIS_UBATCH,
    AXIS_THREADS,
    AXIS_PARALLEL, /* 0 for one sequence without an engine */
    AXIS_DEPTH,
    AXIS_PROMPT,
    AXIS_GEN,
    AXIS_COUNT
};

enum format { FORMAT_MARKDOWN, FORMAT_JSON, FORMAT_JSONL, FORMAT_CSV };

struct values {
    uint32_t at[MAX_VALUES];
    size_t count;
};

struct options {
    const char *models[MAX_VALUES];
    size_t model_count;
    struct values axes[AXIS_COUNT];
    struct values pair_prompts, pair_gens; /* of -pg */
    uint32_t repetitions;
    uint32_t delay;
    bool warm_up;
    bool peaks;
    enum format format;
    infer_type cache_type;
    infer_device_options device;
};

/* Exits on a usage error. */
void parse_options(int argc, char **argv, struct options *options);

#endif
