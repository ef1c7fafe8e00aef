#include "model/tokenizer/ranks.h"

#include "base/error.h"
#include "base/util.h"

#include <stdlib.h>

enum { MAX_MERGES = 1 << 24 }; /* so that ranks are exact as floats */

struct merge {
    infer_token pair[2];
    infer_token result;
    uint32_t rank; /* from 1; 0 in an empty slot */
};

static struct merge *find_merge(const struct ranks *ranks, infer_token left, infer_token right)
{
    const infer_token pair[2] = {left, right};
    size_t at = hash_bytes(ranks->seed, pair, sizeof pair) & ranks->mask;
    while (ranks->merges[at].rank && memcmp(ranks->merges[at].pair, pair, sizeof pair) != 0)
        at = (at + 1) & ranks->mask;
    return &ranks->merges[at];
}

/* A merge is two spellings with a space between. One that names no token can never apply. */
static infer_status add_merge(struct ranks *ranks, const struct vocab *vocab, struct text line, uint32_t rank)
{
    const char *space = line.size > 1 ? memchr(line.data + 1, ' ', line.size - 1) : NULL;
    if (!space || line.size > MAX_TOKEN_SIZE + 1)
        return FAIL(INFER_ERROR_FORMAT, "merge '%s' is not a pair of tokens", SHOW(line));
    struct text left = {line.data, (size_t)(space - line.data)}, right = {space + 1, line.size - left.size - 1};
    char joined[MAX_TOKEN_SIZE];
    memcpy(mempcpy(joined, left.data, left.size), right.data, right.size);

    struct merge merge = {
        .pair = {vocab_find(vocab, left), vocab_find(vocab, right)},
        .result = vocab_find_plain(vocab, (struct text){joined, line.size - 1}),
        .rank = rank,
    };
    if (merge.pair[0] == INFER_NO_TOKEN || merge.pair[1] == INFER_NO_TOKEN || merge.result == INFER_NO_TOKEN)
        return INFER_OK;
    struct merge *slot = find_merge(ranks, merge.pair[0], merge.pair[1]);
    if (!slot->rank)
        *slot = merge;
    return INFER_OK;
}

infer_status ranks_read(struct ranks *ranks, const struct vocab *vocab, const struct gguf *gguf)
{
    const struct gguf_key *array = NULL;
    TRY(gguf_get_array(gguf, "tokenizer.ggml.merges", GGUF_STRING, &array));
    if (!array)
        return FAIL(INFER_ERROR_FORMAT, "key 'tokenizer.ggml.merges' is missing");
    if (array->count > MAX_MERGES)
        return FAIL(INFER_ERROR_LIMIT, "the tokenizer has %zu merges; the limit is %d", array->count, MAX_MERGES);
    ranks->seed = vocab->seed;
    ranks->mask = table_mask(array->count);
    ranks->merges = calloc(ranks->mask + 1, sizeof *ranks->merges);
    if (!ranks->merges)
        return FAIL_NO_MEMORY();
    const uint8_t *position = array->data;
    for (uint32_t rank = 1; rank <= array->count; rank++)
        TRY(add_merge(ranks, vocab, gguf_next_text(&position), rank));
    return INFER_OK;
}

struct join ranks_find_join(const void *user, const struct symbol *left, const struct symbol *right)
{
    const struct merge *merge = find_merge(user, left->token, right->token);
    return (struct join){merge->rank ? merge->result : INFER_NO_TOKEN, (float)merge->rank};
}
