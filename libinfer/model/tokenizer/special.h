/* Special tokens are cut out of a text whole, the longest first, before the rest is encoded. */
#ifndef MODEL_TOKENIZER_SPECIAL_H
#define MODEL_TOKENIZER_SPECIAL_H

#include "model/tokenizer/vocab.h"

enum { MAX_SPECIAL_SIZE = 256, CLAIM_NONE = -1, CLAIM_COVERED = -2 };

struct byte_set {
    uint64_t bits[4];
};

/* The bytes that the special tokens of one size begin and end with: few places need a look-up. */
struct special_filter {
    bool used;
    struct byte_set first, last;
};

struct specials {
    struct special_filter by_size[MAX_SPECIAL_SIZE + 1];
};

/* `specials` starts as zeros. Also marks the tokens that eat spaces. */
infer_status specials_find(struct specials *specials, struct vocab *vocab, const struct gguf *gguf);

/* Fills a claim for each byte: the token that starts there, CLAIM_COVERED or CLAIM_NONE.
 * User-defined tokens always count, and control tokens if `control` is set and none of their bytes is `literal`,
 * which may be NULL. */
void specials_claim(const struct specials *specials, const struct vocab *vocab, struct text text, bool control,
                    const bool *literal, infer_token *claims);

#endif
