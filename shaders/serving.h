/* What the host and the kernels hand each other in runs that hold many sequences. Both C and GLSL read this. */
#ifndef SHADERS_SERVING_H
#define SHADERS_SERVING_H

#ifndef GL_core_profile
#include <stdint.h>
typedef uint32_t uint;
#define FUNCTION static inline
#define TO_FLOAT (float)
#else
#define FUNCTION
#define TO_FLOAT float
#endif

#define PAGE_TOKENS 32 /* page p is the rows of a cache from p * PAGE_TOKENS */
#define MAX_CHUNKS 8   /* in one run; each costs the others a few idle workgroups */

/* Several consecutive queries of one sequence. */
struct chunk_entry {
    uint query; /* the first */
    uint kv;    /* the sequence's length, with them */
    uint pages; /* page i is at this word of the table plus i, modulo 2^32; only those that are seen need be there */
    uint queries;
};

/* A sequence's only query may have several slices, side by side in the table. They divide its positions, so that one
 * long sequence does not keep the run waiting. */
struct slice_entry {
    uint query;
    uint kv;
    uint pages;
    uint split; /* its number among the query's slices, plus their count << 16 */
};

#define CANDIDATES 64

struct draw {
    float temperature;
    uint seed;
};

/* MurmurHash3's finaliser. */
FUNCTION uint scramble(uint bits)
{
    bits = (bits ^ bits >> 16) * 0x85ebca6bU;
    bits = (bits ^ bits >> 13) * 0xc2b2ae35U;
    return bits ^ bits >> 16;
}

/* A token's own random number, above 0 and below 1. The seed goes in twice, or else two seeds would give the same
 * numbers to other tokens. */
FUNCTION float draw_uniform(uint seed, uint token)
{
    return (TO_FLOAT(scramble(scramble(token ^ scramble(seed)) + seed)) + 0.5F) * 2.3283061e-10F;
}

/* A row of logits cut down to what sampling needs. The tail is every token that is not listed. */
struct candidates {
    int tokens[CANDIDATES];   /* the likeliest first, the lower on a tie; -1 where there are too few finite logits */
    float logits[CANDIDATES]; /* minus infinity for those */
    float log_total;          /* log of the sum of exp(logit) over the whole row */
    float tail_weight;        /* the sum of exp((logit - logits[0]) / temperature) over the tail; 0 at temperature 0 */
    int tail_token;           /* drawn from the tail by those weights, or -1 if it weighs nothing */
    float tail_logit;
};

#undef FUNCTION
#undef TO_FLOAT

#endif
