#include "model/tokenizer/vocab.h"

#include "base/error.h"
#include "base/util.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/random.h>

size_t table_mask(size_t count)
{
    size_t size = 2;
    while (size < 2 * count)
        size *= 2;
    return size - 1;
}

static infer_token *find_slot(const struct vocab *vocab, struct text spelling)
{
    size_t at = hash_bytes(vocab->seed, spelling.data, spelling.size) & vocab->slot_mask;
    while (vocab->slots[at] && !text_equal(vocab->tokens[vocab->slots[at] - 1].spelling, spelling))
        at = (at + 1) & vocab->slot_mask;
    return &vocab->slots[at];
}

infer_token vocab_find(const struct vocab *vocab, struct text spelling)
{
    return *find_slot(vocab, spelling) - 1;
}

infer_token vocab_find_plain(const struct vocab *vocab, struct text spelling)
{
    infer_token id = vocab_find(vocab, spelling);
    return id == INFER_NO_TOKEN || token_is_control(&vocab->tokens[id]) ? INFER_NO_TOKEN : id;
}

static infer_status copy_spellings(struct vocab *vocab, const struct gguf_key *array)
{
    const uint8_t *position = array->data;
    for (uint32_t id = 0; id < vocab->count; id++) {
        struct text text = vocab->tokens[id].spelling = gguf_next_text(&position);
        if (text.size > MAX_TOKEN_SIZE)
            return FAIL(INFER_ERROR_LIMIT, "token %" PRIu32 " has %zu bytes; the limit is %d", id, text.size,
                        MAX_TOKEN_SIZE);
        vocab->spellings_size += text.size;
    }
    char *next = vocab->spellings = malloc(vocab->spellings_size + 1);
    if (!next)
        return FAIL_NO_MEMORY();
    for (uint32_t id = 0; id < vocab->count; id++) {
        struct text *text = &vocab->tokens[id].spelling;
        text->data = memcpy(next, text->data, text->size);
        next += text->size;
        *find_slot(vocab, *text) = (infer_token)id + 1;
    }
    return INFER_OK;
}

static infer_status get_column(const struct gguf *gguf, const char *name, enum gguf_kind kind, uint32_t count,
                               const struct gguf_key **column)
{
    *column = NULL;
    TRY(gguf_get_array(gguf, name, kind, column));
    if (*column && (*column)->count != count)
        return FAIL(INFER_ERROR_FORMAT, "%s has %zu values for %" PRIu32 " tokens", name, (*column)->count, count);
    return INFER_OK;
}

static infer_status read_columns(struct vocab *vocab, const struct gguf *gguf)
{
    const struct gguf_key *scores, *types;
    TRY(get_column(gguf, "tokenizer.ggml.scores", GGUF_F32, vocab->count, &scores));
    TRY(get_column(gguf, "tokenizer.ggml.token_type", GGUF_I32, vocab->count, &types));
    for (uint32_t id = 0; id < vocab->count; id++) {
        int32_t type = TOKEN_NORMAL;
        if (types)
            memcpy(&type, types->data + id * sizeof type, sizeof type);
        if (scores)
            memcpy(&vocab->tokens[id].score, scores->data + id * sizeof(float), sizeof(float));
        vocab->tokens[id].type = type >= TOKEN_NORMAL && type <= TOKEN_BYTE ? type : TOKEN_UNUSED;
    }
    return INFER_OK;
}

/* As in llama.cpp, an id outside the vocabulary does no harm. */
static infer_status mark_suppressed(struct vocab *vocab, const struct gguf *gguf)
{
    const struct gguf_key *ids = NULL;
    TRY(gguf_get_array(gguf, "tokenizer.ggml.suppress_tokens", GGUF_I32, &ids));
    for (size_t i = 0; ids && i < ids->count; i++) {
        uint32_t id;
        memcpy(&id, ids->data + i * sizeof id, sizeof id);
        if (id < vocab->count)
            vocab->tokens[id].is_suppressed = true;
    }
    return INFER_OK;
}

infer_status vocab_read(struct vocab *vocab, const struct gguf *gguf)
{
    *vocab = (struct vocab){0};
    const struct gguf_key *array = NULL;
    TRY(gguf_get_array(gguf, "tokenizer.ggml.tokens", GGUF_STRING, &array));
    if (!array || array->count == 0)
        return FAIL(INFER_ERROR_FORMAT, "tokenizer.ggml.tokens is missing or empty");
    if (array->count > INFER_MAX_VOCABULARY)
        return FAIL(INFER_ERROR_LIMIT, "the vocabulary has %zu tokens; the limit is %d", array->count,
                    INFER_MAX_VOCABULARY);
    if (getrandom(&vocab->seed, sizeof vocab->seed, GRND_NONBLOCK) != sizeof vocab->seed)
        vocab->seed = now_ns();
    vocab->count = (uint32_t)array->count;
    vocab->slot_mask = table_mask(vocab->count);
    vocab->tokens = calloc(vocab->count, sizeof *vocab->tokens);
    vocab->slots = calloc(vocab->slot_mask + 1, sizeof *vocab->slots);
    if (!vocab->tokens || !vocab->slots)
        return FAIL_NO_MEMORY();
    TRY(copy_spellings(vocab, array));
    TRY(mark_suppressed(vocab, gguf));
    return read_columns(vocab, gguf);
}

infer_status vocab_read_id(const struct vocab *vocab, const struct gguf *gguf, const char *key, infer_token *token)
{
    uint32_t id = (uint32_t)*token;
    TRY(gguf_get_uint(gguf, key, 0, vocab->count - 1, &id));
    *token = id < vocab->count ? (infer_token)id : INFER_NO_TOKEN;
    return INFER_OK;
}

void vocab_release(struct vocab *vocab)
{
    free(vocab->tokens);
    free(vocab->spellings);
    free(vocab->slots);
}

infer_status token_list_add(struct token_list *list, infer_token token)
{
    if (token == INFER_NO_TOKEN) {
        list->dropped_bytes++;
        return INFER_OK;
    }
    TRY(ARRAY_RESERVE(list->items, list->capacity, list->count + 1));
    list->items[list->count++] = token;
    return INFER_OK;
}
