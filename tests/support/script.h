/* Makes up the events of a small transformer, with times that its settings decide.
 * A layer is RMS_NORM, MUL, attention, attn_output, ADD, ffn_up, ffn_down and ADD. */
#ifndef TESTS_SUPPORT_SCRIPT_H
#define TESTS_SUPPORT_SCRIPT_H

#include "tracepoints/schema/events.h"

enum { SCRIPT_LAYERS = 4, SCRIPT_WIDTH = 256 };

/* For one token, and 100 cached ones. The two ADDs are one row of a summary, though their times differ. */
enum {
    NORM_NS = 4000,
    MUL_NS = 3000,
    NORM_MUL_NS = 4500,
    ATTENTION_NS = 10000,
    OUTPUT_NS = 20000,
    OUTPUT_ADD_NS = 3000,
    OUTPUT_FUSED_NS = 20500,
    UP_NS = 12000,
    DOWN_NS = 60000,
    DOWN_ADD_NS = 9000,
    DOWN_FUSED_NS = 61000,
    EXTRA_NS = 7000,
    IDLE_NS = 1000,
};

struct script_writer {
    void (*context)(const struct context_event *event);
    void (*plan)(const struct plan_event *event);
    void (*run_timings)(const struct run_timings_event *event);
    void (*context_end)(const struct context_end_event *event);
};

extern const char script_help[];

/* `settings` is such as "runs=20 up=1.5". Returns the true wall time per token, or NaN for an unknown setting. */
double script_play(const char *settings, const struct script_writer *writer);

#endif
