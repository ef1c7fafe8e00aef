/* A batch's tokens, counted by sequence: all that is needed to tell its phase. */
#ifndef TRACEPOINTS_SHIM_TALLY_H
#define TRACEPOINTS_SHIM_TALLY_H

#include "tracepoints/shim/shim.h"

/* A sequence's id is cut to a byte. */
enum { SEQUENCES = UINT8_MAX + 1 };

/* Zeroed, it is ready. */
struct tally {
    uint32_t tokens[SEQUENCES];
    uint32_t outputs[SEQUENCES];
};

static inline void tally_add(struct tally *tally, uint8_t sequence, bool output)
{
    tally->tokens[sequence]++;
    tally->outputs[sequence] += output;
}

/* Sets the phase and the counts. */
void tally_describe(const struct tally *tally, struct batch *batch);

#endif
