/* The commands of one command buffer, with their push constants and labels.
 *
 * llama.cpp records the same commands for every token, and the reporter gets to them many tokens later. A copy for each
 * would pass through the caches of two threads, which costs more than all else that the layer does. So recordings with
 * equal scripts share one, and the next is recorded into the memory that this frees. */
#ifndef TRACEPOINTS_LAYER_SCRIPT_H
#define TRACEPOINTS_LAYER_SCRIPT_H

#include "tracepoints/layer/map.h"

#define NO_TICK UINT32_MAX

/* It has no padding, so that it can be hashed. A tick is numbered by its block's place in the recording, times
 * BLOCK_TICKS, plus its own in the block. */
struct command {
    const struct kernel *kernel;
    uint32_t size[3];    /* the workgroups; or the low and the high half of a transfer's bytes */
    uint32_t label : 30; /* where its text starts, plus 1; 0 for none */
    uint32_t kind : 2;
    uint32_t first_word; /* of its push constants */
    uint32_t start;      /* its stamp, or the query where it opens a span */
    uint32_t end;        /* the query where it is the last of a group */
    uint8_t word_count;
    bool overlaps;
    bool opens;
    bool stamps;
};

struct script {
    LIST(struct command) commands;
    LIST(uint32_t) words;
    LIST(char) texts;
    uint64_t serial; /* 0 until it is submitted; from then on it does not change */
    uint32_t references;
    struct script *next; /* among the free ones */
};

/* Zeroed, it is empty. The caller locks. */
struct scripts {
    struct map recent; /* by their hash */
    size_t recent_bytes;
    struct script *free; /* the latest used first */
    size_t free_count;
    uint64_t serials;
};

/* Returns an empty one with one reference, or NULL without memory. */
struct script *scripts_take(struct scripts *scripts);
void scripts_release(struct scripts *scripts, struct script *script);

/* Takes a finished script, and returns it or an equal one. */
struct script *scripts_share(struct scripts *scripts, struct script *script);

void scripts_clear(struct scripts *scripts);

#endif
