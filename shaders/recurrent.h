/* What the host tells the kernels of recurrent layers. Both C and GLSL read this. */
#ifndef SHADERS_RECURRENT_H
#define SHADERS_RECURRENT_H

#ifndef GL_core_profile
#include <stdint.h>
typedef uint32_t uint;
#endif

#define MAX_STATE_SIZE 256 /* of a head */
#define MAX_TAPS 8

/* Consecutive tokens of one sequence. Unused entries have no tokens. */
struct span_entry {
    uint first;
    uint tokens;
    uint slot;     /* the row that holds its state; no two spans have the same */
    uint position; /* of the first token. At 0 the state begins as zeros, whatever the slot holds. */
};

#endif
