#include "model/tokenizer/tokenizer.h"

#include "base/error.h"
#include "base/util.h"
#include "model/files.h"
#include "model/tokenizer/ends.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static const struct scheme *const schemes[] = {&sentencepiece_scheme, &bpe_scheme, &gemma4_scheme};

static infer_status find_scheme(const struct gguf *gguf, const struct scheme **scheme)
{
    struct text name = {0};
    TRY(gguf_get_text(gguf, "tokenizer.ggml.model", &name));
    if (!name.data)
        return FAIL(INFER_ERROR_FORMAT, "the file has no tokenizer: key 'tokenizer.ggml.model' is missing");
    for (size_t i = 0; i < COUNT_OF(schemes); i++) {
        if (text_is(name, schemes[i]->name)) {
            *scheme = schemes[i];
            return INFER_OK;
        }
    }
    return FAIL(INFER_ERROR_UNSUPPORTED, "tokenizer '%s' is not supported, only 'llama', 'gpt2' and 'gemma4'",
                SHOW(name));
}

static infer_status decode_all(infer_tokenizer *tokenizer)
{
    struct vocab *vocab = &tokenizer->vocab;
    char *next = tokenizer->decoded = malloc(vocab->spellings_size + 1);
    if (!next)
        return FAIL_NO_MEMORY();
    for (struct token *token = vocab->tokens; token < vocab->tokens + vocab->count; token++) {
        bool is_encoded = token->type == TOKEN_NORMAL || token->type == TOKEN_BYTE;
        token->decoded = (struct text){next, is_encoded ? tokenizer->scheme->decode(tokenizer, token, next) : 0};
        next += token->decoded.size;
        if (token->type == TOKEN_USER_DEFINED)
            token->decoded = token->spelling;
    }
    return INFER_OK;
}

/* It is parsed only on demand, so a bad one keeps no file from loading. */
static infer_status keep_chat_template(infer_tokenizer *tokenizer, const struct gguf *gguf)
{
    struct text source = {0};
    if (gguf_get_text(gguf, "tokenizer.chat_template", &source) != INFER_OK || source.size == 0)
        return INFER_OK;
    tokenizer->chat_template = strndup(source.data, source.size);
    return tokenizer->chat_template ? INFER_OK : FAIL_NO_MEMORY();
}

static infer_status load_encoder(infer_tokenizer *tokenizer, const struct gguf *gguf)
{
    TRY(tokenizer->scheme->load_encoder(tokenizer, gguf));
    TRY(gguf_get_bool(gguf, "tokenizer.ggml.add_bos_token", &tokenizer->wants_bos));
    /* Gemma 4 is trained with one, and its first files said otherwise. */
    tokenizer->wants_bos |= tokenizer->scheme == &gemma4_scheme;
    if (tokenizer->wants_bos && tokenizer->bos == INFER_NO_TOKEN)
        return FAIL(INFER_ERROR_FORMAT, "the model expects a first token, but tokenizer.ggml.bos_token_id is missing");
    return specials_find(&tokenizer->specials, &tokenizer->vocab, gguf);
}

static infer_status load(infer_tokenizer *tokenizer, const struct gguf *gguf)
{
    TRY(find_scheme(gguf, &tokenizer->scheme));
    TRY(vocab_read(&tokenizer->vocab, gguf));
    TRY(tokenizer->scheme->load(tokenizer, gguf));
    TRY(vocab_read_id(&tokenizer->vocab, gguf, "tokenizer.ggml.bos_token_id", &tokenizer->bos));
    TRY(vocab_read_id(&tokenizer->vocab, gguf, "tokenizer.ggml.eos_token_id", &tokenizer->eos));
    TRY(ends_mark(&tokenizer->vocab, gguf, tokenizer->eos));
    TRY(decode_all(tokenizer));
    TRY(keep_chat_template(tokenizer, gguf));

    /* A caller that brings its own ids needs no encoder, so its failure waits for the first text. */
    tokenizer->encoder_status = load_encoder(tokenizer, gguf);
    if (tokenizer->encoder_status != INFER_OK)
        snprintf(tokenizer->encoder_error, sizeof tokenizer->encoder_error, "%s", infer_last_error());
    return tokenizer->encoder_status == INFER_ERROR_MEMORY ? INFER_ERROR_MEMORY : INFER_OK;
}

infer_status tokenizer_create(const struct gguf *gguf, infer_tokenizer **tokenizer)
{
    infer_tokenizer *created = calloc(1, sizeof *created);
    if (!created)
        return FAIL_NO_MEMORY();
    created->bos = created->eos = INFER_NO_TOKEN;
    infer_status status = load(created, gguf);
    if (status == INFER_OK)
        *tokenizer = created;
    else
        infer_tokenizer_free(created);
    return status;
}

infer_status infer_tokenizer_load(const char *path, infer_tokenizer **tokenizer)
{
    if (!path || !tokenizer)
        return FAIL(INFER_ERROR_ARGUMENT, "loading a tokenizer needs a path and a place for the result");
    *tokenizer = NULL;
    struct gguf gguf;
    TRY(file_blame(path, file_open(path, &gguf)));
    infer_status status = tokenizer_create(&gguf, tokenizer);
    file_close(&gguf);
    return file_blame(path, status);
}

void infer_tokenizer_free(infer_tokenizer *tokenizer)
{
    if (!tokenizer)
        return;
    if (tokenizer->state)
        tokenizer->scheme->release(tokenizer->state);
    vocab_release(&tokenizer->vocab);
    free(tokenizer->decoded);
    free(tokenizer->chat_template);
    free(tokenizer);
}

/* `claims` is as specials_claim() leaves it. */
static infer_status encode_claimed(const infer_tokenizer *tokenizer, struct text text, const infer_token *claims,
                                   struct token_list *out)
{
    for (size_t start = 0, end; start < text.size; start = end) {
        end = start + 1;
        if (claims[start] >= 0) {
            TRY(token_list_add(out, claims[start]));
        } else if (claims[start] == CLAIM_NONE) {
            while (end < text.size && claims[end] == CLAIM_NONE)
                end++;
            TRY(tokenizer->scheme->encode(tokenizer, (struct text){text.data + start, end - start}, out));
        }
    }
    return INFER_OK;
}

static infer_status encode(const infer_tokenizer *tokenizer, struct text text, const bool *literal, uint32_t flags,
                           struct token_list *out)
{
    if (flags & INFER_ENCODE_BOS && tokenizer->wants_bos)
        TRY(token_list_add(out, tokenizer->bos));
    infer_token *claims = calloc(text.size + 1, sizeof *claims);
    if (!claims)
        return FAIL_NO_MEMORY();
    specials_claim(&tokenizer->specials, &tokenizer->vocab, text, flags & INFER_ENCODE_CONTROL, literal, claims);
    infer_status status = encode_claimed(tokenizer, text, claims, out);
    free(claims);
    return status;
}

infer_status tokenizer_encode(const infer_tokenizer *tokenizer, struct text text, const bool *literal, uint32_t flags,
                              infer_token **tokens, size_t *count)
{
    if (tokenizer->encoder_status != INFER_OK)
        return FAIL(tokenizer->encoder_status, "this model takes token ids, but no text: %s", tokenizer->encoder_error);
    if (text.size > INFER_MAX_TEXT)
        return FAIL(INFER_ERROR_LIMIT, "the text is longer than the limit, %d bytes", INFER_MAX_TEXT);

    struct token_list list = {0};
    infer_status status = encode(tokenizer, text, literal, flags, &list);
    if (status != INFER_OK) {
        free(list.items);
        return status;
    }
    if (list.dropped_bytes)
        log_message(INFER_LOG_WARNING, "the vocabulary has no token for %zu of the text's bytes; they are left out",
                    list.dropped_bytes);
    *tokens = list.items;
    *count = list.count;
    return INFER_OK;
}

infer_status infer_tokenizer_encode(const infer_tokenizer *tokenizer, const char *text, size_t size, uint32_t flags,
                                    infer_token **tokens, size_t *count)
{
    if (!tokenizer || (!text && size) || !tokens || !count)
        return FAIL(INFER_ERROR_ARGUMENT, "encoding needs a tokenizer, a text and places for the result");
    *tokens = NULL;
    *count = 0;
    if (flags & ~(uint32_t)(INFER_ENCODE_BOS | INFER_ENCODE_CONTROL))
        return FAIL(INFER_ERROR_UNSUPPORTED, "a flag is set that libinfer %s does not have", infer_version());
    return tokenizer_encode(tokenizer, (struct text){text, size}, NULL, flags, tokens, count);
}

infer_status infer_tokenizer_decode(const infer_tokenizer *tokenizer, infer_token token, const char **text,
                                    size_t *size)
{
    if (!tokenizer || !text || !size)
        return FAIL(INFER_ERROR_ARGUMENT, "decoding needs a tokenizer and places for the result");
    if ((uint32_t)token >= tokenizer->vocab.count)
        return FAIL(INFER_ERROR_ARGUMENT, "token id %" PRId32 " is outside the vocabulary, which has %" PRIu32, token,
                    tokenizer->vocab.count);
    *text = tokenizer->vocab.tokens[token].decoded.data;
    *size = tokenizer->vocab.tokens[token].decoded.size;
    return INFER_OK;
}

bool infer_tokenizer_is_end(const infer_tokenizer *tokenizer, infer_token token)
{
    return tokenizer && (uint32_t)token < tokenizer->vocab.count && tokenizer->vocab.tokens[token].is_end;
}

bool infer_tokenizer_is_suppressed(const infer_tokenizer *tokenizer, infer_token token)
{
    return tokenizer && (uint32_t)token < tokenizer->vocab.count && tokenizer->vocab.tokens[token].is_suppressed;
}
