/* Turns the bytes of tokens into text that can be shown at once: whole characters, and no part of a stop string. */
#ifndef ENGINE_ANSWER_H
#define ENGINE_ANSWER_H

#include "model/gguf.h"

#include <infer/engine.h>

/* Start from zeros. */
struct answer {
    struct text *stops; /* one block with their bytes */
    size_t stop_count;
    char unfinished[4]; /* the start of a character */
    size_t unfinished_size;
    char *text; /* what was last given out, and then what is held back */
    size_t given, size, room;
};

infer_status answer_set_stops(struct answer *answer, const char *const *stops, size_t count);
void answer_clear(struct answer *answer);

/* `*out` lives until the next call. After the `last` bytes nothing is held back. */
infer_status answer_add(struct answer *answer, struct text bytes, bool last, struct text *out, bool *stopped);

#endif
