/* One refresh of `top`, as text. */
#ifndef ANALYZER_OUTPUT_TOP_H
#define ANALYZER_OUTPUT_TOP_H

#include "analyzer/analysis/activity.h"

/* The most that a frame may take. */
struct frame_size {
    size_t width;
    size_t contexts;
    size_t ops;
};

void frame_print(const struct activity *activity, const struct diagnostics *diagnostics, FILE *out,
                 struct frame_size size);

#endif
