/* A test of several sequences at once, through an engine. Unlike the others, its time includes sampling. */
#ifndef EXAMPLES_BENCH_PARALLEL_H
#define EXAMPLES_BENCH_PARALLEL_H

#include "examples/bench/measure.h"

bool measure_parallel(const struct options *options, const struct test *test, struct result *result);

#endif
