/* What llama.cpp's other output says about a log: the device, the model, the build, and where a test begins. */
#ifndef ANALYZER_INPUT_PERFLOG_LOG_HEADER_H
#define ANALYZER_INPUT_PERFLOG_LOG_HEADER_H

#include "tracepoints/base/support.h"

enum { HEADER_TEXT_MAX = 256 };

/* A test of llama-bench, in tokens, as in "pp16+tg4 @ d64". */
struct bench_test {
    uint64_t prompt, generated, depth;
};

/* What was printed between two blocks. */
struct cues {
    bool starts;             /* a program, or another test of llama-bench */
    bool warms_up;           /* the program says that it is about to */
    bool warmed_up;          /* llama-batched-bench has done so, and times all that follows */
    bool tests_ops;          /* the program is test-backend-ops */
    struct bench_test ended; /* all 0 where there was no result line */
};

/* Zeroed, it knows nothing. Each text lists the different values that were seen. */
struct log_header {
    char device[HEADER_TEXT_MAX], driver[HEADER_TEXT_MAX], features[HEADER_TEXT_MAX];
    char model[HEADER_TEXT_MAX], build[HEADER_TEXT_MAX];
    bool devices_are_used; /* `device` has those that were used, and not all that were found */
    bool several_devices;
    bool several_models;
    bool is_bench;
    struct cues cues; /* since the latest block began */
};

void log_header_read(struct log_header *header, const char *line);

#endif
