/* Runs tokens of many sequences at once, over a KV cache of pages. The caller decides who has which page. */
#ifndef MODEL_BATCH_H
#define MODEL_BATCH_H

#include "graph/serving.h"

#include <infer/model.h>

/* One thread at a time uses it. It keeps its model alive. */
struct batcher;

/* None may be 0. */
struct batcher_options {
    uint32_t pages;        /* of PAGE_TOKENS each */
    uint32_t tokens;       /* the most in one run, up to INFER_MAX_BATCH */
    uint32_t spans;        /* the most in one run */
    uint32_t longest;      /* the most tokens of one sequence. LongRoPE takes it as the context length. */
    infer_type cache_type; /* F16 or Q8_0 */
    const infer_context_options *context; /* may be NULL; `model` defaults to the model's name */
};

/* Consecutive tokens of one sequence. */
struct span {
    const infer_token *tokens;
    uint32_t count;
    uint32_t position; /* of the first */
    /* Position p lies in page pages[p / PAGE_TOKENS], up to the span's end. What a page holds past that does not
     * matter. Spans may read the same pages, also those that this run writes, but only one may write a position. */
    const uint32_t *pages;
    bool wants_logits; /* of its last token */
    struct draw draw;  /* give each token a new seed */
    /* Where its recurrent state and its sliding layers' rings are: below `spans`, and the sequence's alone from its
     * position 0 on. */
    uint32_t slot;
};

/* Of one token, in all layers, before any ring saves some; 0 if the model's cache cannot have that type. */
uint64_t cache_token_bytes(const infer_model *model, infer_type cache_type);
/* Of one sequence's recurrent states. */
uint64_t cache_slot_bytes(const infer_model *model);

infer_status batcher_create(infer_model *model, const struct batcher_options *options, struct batcher **batcher);
void batcher_free(struct batcher *batcher);

/* The batcher owns it. */
infer_context *batcher_context(const struct batcher *batcher);

uint64_t batcher_cache_bytes(const struct batcher *batcher);

/* False where a slot holds a part of what a sequence remembers. Each must then run all its positions, once and in
 * order. */
bool batcher_can_share_pages(const struct batcher *batcher);

/* Builds every plan that a run may need: one for each power of two up to `spans`, and two for each up to `tokens`. */
infer_status batcher_prepare(struct batcher *batcher);

/* One run of the context. At most MAX_CHUNKS spans may have more than one token. `*rows` gets one row for each span
 * that wants logits, in their order, valid until the batcher next runs or prepares. */
infer_status batcher_run(struct batcher *batcher, const struct span *spans, uint32_t count, infer_phase phase,
                         const struct candidates **rows);

/* Copies out all the logits of one of those rows. On a GPU it waits for a transfer. */
infer_status batcher_read_logits(const struct batcher *batcher, uint32_t row, float *logits);

#endif
