/* One test: the same work as llama-bench does for it. */
#ifndef EXAMPLES_BENCH_MEASURE_H
#define EXAMPLES_BENCH_MEASURE_H

#include "examples/bench/options.h"

#include <time.h>

struct test {
    const char *path;
    infer_device *device;
    infer_model *model;
    infer_type cache_type;
    uint32_t value[AXIS_COUNT];

    /* These follow from the rest. */
    uint32_t vocabulary;
    uint32_t batch; /* the most tokens in a run */
    infer_context_options context;
};

struct result {
    time_t started;
    double seconds[MAX_REPETITIONS];
    uint32_t count;
    infer_timing timing;
    uint64_t device_bytes; /* weights, KV cache and scratch memory */
};

bool measure(const struct options *options, const struct test *test, struct result *result);

/* Fills in what a result says of the context and the device. */
bool record_state(const infer_context *used, const struct test *test, struct result *result);

#endif
