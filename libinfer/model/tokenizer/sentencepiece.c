/* SentencePiece's BPE: characters join into the token with the highest score, and what has no token
 * falls back to bytes. */
#include "base/error.h"
#include "base/util.h"
#include "model/tokenizer/merge.h"
#include "model/tokenizer/tokenizer.h"
#include "model/tokenizer/utf8.h"

#include <stdio.h>
#include <stdlib.h>

static const char space_mark[] = "\xe2\x96\x81"; /* U+2581 stands for a space */
enum { MARK_SIZE = sizeof space_mark - 1, BYTE_SPELLING_SIZE = sizeof "<0x00>" - 1 };

struct sentencepiece {
    bool space_prefix;
    infer_token bytes[256];
};

static infer_status load(infer_tokenizer *tokenizer, const struct gguf *gguf)
{
    struct sentencepiece *state = tokenizer->state = malloc(sizeof *state);
    if (!state)
        return FAIL_NO_MEMORY();
    tokenizer->bos = 1;
    tokenizer->eos = 2;
    tokenizer->wants_bos = true;
    for (unsigned byte = 0; byte < COUNT_OF(state->bytes); byte++) {
        char spelling[BYTE_SPELLING_SIZE + 1];
        snprintf(spelling, sizeof spelling, "<0x%02X>", byte);
        state->bytes[byte] = vocab_find(&tokenizer->vocab, text_of(spelling));
    }
    state->space_prefix = true;
    return gguf_get_bool(gguf, "tokenizer.ggml.add_space_prefix", &state->space_prefix);
}

struct job {
    const struct vocab *vocab;
    struct text text; /* with its spaces marked */
};

static struct join find_join(const void *user, const struct symbol *left, const struct symbol *right)
{
    const struct job *job = user;
    infer_token id = vocab_find(job->vocab, (struct text){job->text.data + left->start, left->size + right->size});
    return (struct join){id, id == INFER_NO_TOKEN ? 0 : -job->vocab->tokens[id].score};
}

static infer_status encode_marked(const struct job *job, const struct sentencepiece *state, struct merger *merger,
                                  struct token_list *out)
{
    for (size_t at = 0, size; at < job->text.size; at += size) {
        size = utf8_character(job->text.data + at, job->text.size - at);
        size = MAX(size, 1);
        TRY(merger_add(merger, size, vocab_find(job->vocab, (struct text){job->text.data + at, size})));
    }
    TRY(merger_run(merger, find_join, job));
    for (int32_t i = 0; i != NO_SYMBOL; i = merger->symbols[i].next) {
        const struct symbol *symbol = &merger->symbols[i];
        if (symbol->token != INFER_NO_TOKEN)
            TRY(token_list_add(out, symbol->token));
        else
            for (uint32_t at = symbol->start; at < symbol->start + symbol->size; at++)
                TRY(token_list_add(out, state->bytes[(unsigned char)job->text.data[at]]));
    }
    return INFER_OK;
}

static infer_status encode(const infer_tokenizer *tokenizer, struct text text, struct token_list *out)
{
    const struct sentencepiece *state = tokenizer->state;
    char *marked = malloc((text.size + 1) * MARK_SIZE);
    if (!marked)
        return FAIL_NO_MEMORY();
    char *end = state->space_prefix ? mempcpy(marked, space_mark, MARK_SIZE) : marked;
    for (size_t i = 0; i < text.size; i++)
        end = text.data[i] == ' ' ? mempcpy(end, space_mark, MARK_SIZE) : mempcpy(end, &text.data[i], 1);

    struct job job = {&tokenizer->vocab, {marked, (size_t)(end - marked)}};
    struct merger merger = {0};
    infer_status status = encode_marked(&job, state, &merger, out);
    merger_release(&merger);
    free(marked);
    return status;
}

static size_t decode(const infer_tokenizer *tokenizer, const struct token *token, char *out)
{
    (void)tokenizer;
    struct text in = token->spelling;
    if (token->type == TOKEN_BYTE && in.size == BYTE_SPELLING_SIZE) {
        const char digits[] = {in.data[3], in.data[4], 0};
        *out = (char)strtol(digits, NULL, 16);
        return 1;
    }
    size_t size = 0;
    for (size_t at = 0; at < in.size;) {
        bool is_mark = in.size - at >= MARK_SIZE && memcmp(in.data + at, space_mark, MARK_SIZE) == 0;
        out[size++] = (char)(is_mark ? ' ' : in.data[at]);
        at += is_mark ? MARK_SIZE : 1;
    }
    return size;
}

const struct scheme sentencepiece_scheme = {"llama", load, free, encode, decode};
