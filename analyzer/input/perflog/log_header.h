/* What llama.cpp's other output says about a log: the device, the model, the build, and where a test begins. */
#ifndef ANALYZER_INPUT_PERFLOG_LOG_HEADER_H
#define ANALYZER_INPUT_PERFLOG_LOG_HEADER_H

#include <stdbool.h>

enum { ABOUT_TEXT_MAX = 256 };

struct cues {
    bool starts;   /* a program, or another test of llama-bench */
    bool warms_up; /* the program has said so */
};

/* Zeroed, it knows nothing. Each text lists the different values that were seen. */
struct about {
    char device[ABOUT_TEXT_MAX];
    char driver[ABOUT_TEXT_MAX];
    char features[ABOUT_TEXT_MAX];
    char model[ABOUT_TEXT_MAX];
    char build[ABOUT_TEXT_MAX];
    bool devices_are_used; /* `device` has those that were used, and not all that were found */
    bool several_devices;
    bool several_models;
    bool is_bench;
    struct cues cues; /* since the latest block began */
};

void about_read(struct about *about, const char *line);

#endif
