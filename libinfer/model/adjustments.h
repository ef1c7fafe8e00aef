/* The few tokens whose logits a sampler changes, in a hash table. */
#ifndef MODEL_ADJUSTMENTS_H
#define MODEL_ADJUSTMENTS_H

#include <infer/model.h>

struct adjustment {
    bool used; /* the slot has a token */
    bool seen; /* it was picked, or is in the prompt */
    infer_token token;
    uint32_t picks;
    float bias; /* minus infinity for a ban */
};

/* Start from zeros, and release `slots` with free(). */
struct adjustments {
    struct adjustment *slots;
    uint32_t room; /* 0 or a power of two */
    uint32_t count;
};

/* The token's slot, or the free one where it belongs. The table must have room. */
static inline struct adjustment *adjustments_slot(const struct adjustments *table, infer_token token)
{
    uint32_t at = (uint32_t)((uint64_t)((uint32_t)token * UINT32_C(0x9e3779b9)) * table->room >> 32);
    while (table->slots[at].used && table->slots[at].token != token)
        at = (at + 1) & (table->room - 1);
    return &table->slots[at];
}

static inline const struct adjustment *adjustments_find(const struct adjustments *table, infer_token token)
{
    const struct adjustment *slot = table->count ? adjustments_slot(table, token) : NULL;
    return slot && slot->used ? slot : NULL;
}

/* Finds the token's entry, or adds one that changes nothing. */
infer_status adjustments_add(struct adjustments *table, infer_token token, struct adjustment **entry);

/* `entry` may be NULL. */
float adjusted_logit(const struct adjustment *entry, const infer_sampler_options *options, float logit);

#endif
