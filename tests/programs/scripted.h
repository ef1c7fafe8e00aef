/* The model that `scripted` traces. A layer is RMS_NORM, MUL, attention, attn_output, ADD, ffn_up, ffn_down and ADD. */
#ifndef TESTS_PROGRAMS_SCRIPTED_H
#define TESTS_PROGRAMS_SCRIPTED_H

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

#endif
