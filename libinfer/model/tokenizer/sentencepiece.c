/* SentencePiece's BPE: characters join into the token with the highest score, and what has no token
 * falls back to bytes. Gemma 4 spells its tokens the same way, but joins them by a ranked list of merges. */
#include "base/error.h"
#include "base/util.h"
#include "model/tokenizer/ranks.h"
#include "model/tokenizer/tokenizer.h"
#include "model/tokenizer/utf8.h"

#include <stdio.h>
#include <stdlib.h>

static const char space_mark[] = "\xe2\x96\x81"; /* U+2581 stands for a space */
enum { MARK_SIZE = sizeof space_mark - 1, BYTE_SPELLING_SIZE = sizeof "<0x00>" - 1 };

struct sentencepiece {
    bool space_prefix;
    infer_token bytes[256];
    struct ranks ranks; /* Gemma 4 only */
};

static infer_status load_bytes(infer_tokenizer *tokenizer, const struct gguf *gguf)
{
    (void)gguf;
    struct sentencepiece *state = tokenizer->state = calloc(1, sizeof *state);
    if (!state)
        return FAIL_NO_MEMORY();
    for (unsigned byte = 0; byte < COUNT_OF(state->bytes); byte++) {
        char spelling[BYTE_SPELLING_SIZE + 1];
        snprintf(spelling, sizeof spelling, "<0x%02X>", byte);
        state->bytes[byte] = vocab_find(&tokenizer->vocab, text_of(spelling));
    }
    return INFER_OK;
}

static infer_status load(infer_tokenizer *tokenizer, const struct gguf *gguf)
{
    tokenizer->bos = 1;
    tokenizer->eos = 2;
    return load_bytes(tokenizer, gguf);
}

static infer_status load_encoder(infer_tokenizer *tokenizer, const struct gguf *gguf)
{
    struct sentencepiece *state = tokenizer->state;
    tokenizer->wants_bos = true;
    state->space_prefix = true;
    return gguf_get_bool(gguf, "tokenizer.ggml.add_space_prefix", &state->space_prefix);
}

static infer_status load_merges(infer_tokenizer *tokenizer, const struct gguf *gguf)
{
    struct sentencepiece *state = tokenizer->state;
    return ranks_read(&state->ranks, &tokenizer->vocab, gguf);
}

static void release(void *state)
{
    free(((struct sentencepiece *)state)->ranks.merges);
    free(state);
}

struct job {
    const struct sentencepiece *state;
    const struct vocab *vocab;
    struct text word; /* with its spaces marked */
    struct merger merger;
    struct token_list *out;
};

static struct join find_join(const void *user, const struct symbol *left, const struct symbol *right)
{
    const struct job *job = user;
    if (job->state->ranks.merges)
        return ranks_find_join(&job->state->ranks, left, right);
    struct text joined = {job->word.data + left->start, left->size + right->size};
    infer_token id = vocab_find_plain(job->vocab, joined);
    return (struct join){id, id == INFER_NO_TOKEN ? 0 : -job->vocab->tokens[id].score};
}

static infer_status encode_word(struct job *job, struct text word)
{
    struct merger *merger = &job->merger;
    job->word = word;
    merger->count = 0;
    for (size_t at = 0, size; at < word.size; at += size) {
        size = utf8_character(word.data + at, word.size - at);
        size = MAX(size, 1);
        TRY(merger_add(merger, size, vocab_find_plain(job->vocab, (struct text){word.data + at, size})));
    }
    TRY(merger_run(merger, find_join, job));
    for (int32_t i = 0; i != NO_SYMBOL; i = merger->symbols[i].next) {
        const struct symbol *symbol = &merger->symbols[i];
        if (symbol->token != INFER_NO_TOKEN)
            TRY(token_list_add(job->out, symbol->token));
        else
            for (uint32_t at = symbol->start; at < symbol->start + symbol->size; at++)
                TRY(token_list_add(job->out, job->state->bytes[(unsigned char)word.data[at]]));
    }
    return INFER_OK;
}

/* Gemma 4's words are the lines, and the runs of newlines between them. A run that is a token is taken whole. */
static infer_status encode_lines(struct job *job, struct text text)
{
    for (size_t start = 0, end = 0; start < text.size; start = end) {
        bool newlines = text.data[start] == '\n';
        while (end < text.size && (text.data[end] == '\n') == newlines)
            end++;
        struct text word = {text.data + start, end - start};
        infer_token whole = newlines ? vocab_find_plain(job->vocab, word) : INFER_NO_TOKEN;
        TRY(whole == INFER_NO_TOKEN ? encode_word(job, word) : token_list_add(job->out, whole));
    }
    return INFER_OK;
}

static infer_status encode(const infer_tokenizer *tokenizer, struct text text, struct token_list *out)
{
    struct job job = {.state = tokenizer->state, .vocab = &tokenizer->vocab, .out = out};
    char *marked = malloc((text.size + 1) * MARK_SIZE);
    if (!marked)
        return FAIL_NO_MEMORY();
    char *end = job.state->space_prefix ? mempcpy(marked, space_mark, MARK_SIZE) : marked;
    for (size_t i = 0; i < text.size; i++)
        end = text.data[i] == ' ' ? mempcpy(end, space_mark, MARK_SIZE) : mempcpy(end, &text.data[i], 1);

    text = (struct text){marked, (size_t)(end - marked)};
    infer_status status = job.state->ranks.merges ? encode_lines(&job, text) : encode_word(&job, text);
    merger_release(&job.merger);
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

const struct scheme sentencepiece_scheme = {"llama", load, load_encoder, release, encode, decode};
const struct scheme gemma4_scheme = {"gemma4", load_bytes, load_merges, release, encode, decode};
