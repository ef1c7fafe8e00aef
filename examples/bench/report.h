/* Results in llama-bench's formats, printed as they come. */
#ifndef EXAMPLES_BENCH_REPORT_H
#define EXAMPLES_BENCH_REPORT_H

#include "examples/bench/measure.h"

struct report {
    const struct options *options;
    size_t rows;
};

bool report_add(struct report *report, const struct test *test, const struct result *result);

/* Call it after a failure too: what has been printed stays valid. */
void report_end(const struct report *report);

#endif
