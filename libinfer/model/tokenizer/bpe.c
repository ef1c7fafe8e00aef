/* Byte-level BPE, as in GPT-2: the bytes of each word join by a ranked list of merges. Tokens are
 * spelled with one printable character for each byte. */
#include "base/error.h"
#include "base/util.h"
#include "model/tokenizer/ranks.h"
#include "model/tokenizer/tokenizer.h"
#include "model/tokenizer/utf8.h"
#include "model/tokenizer/words.h"

#include <stdlib.h>

enum { BYTES = 256, CODE_LIMIT = 2 * BYTES, NOT_A_BYTE = -1 };

struct bpe {
    const struct pretokenizer *pretokenizer;
    struct splitter *splitter;
    uint16_t code_of_byte[BYTES];
    int16_t byte_of_code[CODE_LIMIT];
    infer_token token_of_byte[BYTES];
    struct ranks ranks;
};

/* `out` has room for two bytes for each. */
static struct text spell(const struct bpe *bpe, struct text bytes, char *out)
{
    size_t size = 0;
    for (size_t i = 0; i < bytes.size; i++) {
        unsigned code = bpe->code_of_byte[(unsigned char)bytes.data[i]];
        if (code >= 0x80)
            out[size++] = (char)(0xc0 | code >> 6);
        out[size++] = (char)(code >= 0x80 ? 0x80 | (code & 0x3f) : code);
    }
    return (struct text){out, size};
}

/* Latin-1's visible characters stand for themselves, and the other bytes take U+0100 and on. */
static void map_bytes(struct bpe *bpe, const struct vocab *vocab)
{
    for (int code = 0; code < CODE_LIMIT; code++)
        bpe->byte_of_code[code] = NOT_A_BYTE;
    for (int byte = 0, spare = BYTES; byte < BYTES; byte++) {
        bool visible = (byte > ' ' && byte < 0x7f) || (byte > 0xa0 && byte != 0xad);
        int code = visible ? byte : spare++;
        bpe->code_of_byte[byte] = (uint16_t)code;
        bpe->byte_of_code[code] = (int16_t)byte;
        char raw = (char)byte, spelling[2];
        bpe->token_of_byte[byte] = vocab_find_plain(vocab, spell(bpe, (struct text){&raw, 1}, spelling));
    }
}

static infer_status load(infer_tokenizer *tokenizer, const struct gguf *gguf)
{
    (void)gguf;
    struct bpe *bpe = tokenizer->state = calloc(1, sizeof *bpe);
    if (!bpe)
        return FAIL_NO_MEMORY();
    map_bytes(bpe, &tokenizer->vocab);
    return INFER_OK;
}

static infer_status load_encoder(infer_tokenizer *tokenizer, const struct gguf *gguf)
{
    struct bpe *bpe = tokenizer->state;
    struct text name = {0};
    TRY(gguf_get_text(gguf, "tokenizer.ggml.pre", &name));
    if (name.size == 0) {
        log_message(INFER_LOG_WARNING, "the file names no pre-tokenizer, so its tokens may not be the trained ones");
        name = text_of("default");
    }
    TRY(pretokenizer_find(name, &bpe->pretokenizer));
    tokenizer->wants_bos = bpe->pretokenizer->wants_bos;
    TRY(ranks_read(&bpe->ranks, &tokenizer->vocab, gguf));
    return splitter_create(bpe->pretokenizer, &bpe->splitter);
}

static void release(void *state)
{
    struct bpe *bpe = state;
    splitter_free(bpe->splitter);
    free(bpe->ranks.merges);
    free(bpe);
}

struct job {
    const struct bpe *bpe;
    const struct vocab *vocab;
    struct merger merger;
    struct token_list *out;
};

static infer_status encode_word(void *user, struct text word)
{
    struct job *job = user;
    if (job->bpe->pretokenizer->whole_words && word.size <= MAX_TOKEN_SIZE) {
        char spelling[2 * MAX_TOKEN_SIZE];
        infer_token whole = vocab_find_plain(job->vocab, spell(job->bpe, word, spelling));
        if (whole != INFER_NO_TOKEN)
            return token_list_add(job->out, whole);
    }
    job->merger.count = 0;
    for (size_t i = 0; i < word.size; i++)
        TRY(merger_add(&job->merger, 1, job->bpe->token_of_byte[(unsigned char)word.data[i]]));
    TRY(merger_run(&job->merger, ranks_find_join, &job->bpe->ranks));
    for (int32_t i = 0; i != NO_SYMBOL; i = job->merger.symbols[i].next)
        TRY(token_list_add(job->out, job->merger.symbols[i].token));
    return INFER_OK;
}

static infer_status encode(const infer_tokenizer *tokenizer, struct text text, struct token_list *out)
{
    struct job job = {.bpe = tokenizer->state, .vocab = &tokenizer->vocab, .out = out};
    infer_status status = splitter_run(job.bpe->splitter, text, encode_word, &job);
    merger_release(&job.merger);
    return status;
}

/* Whatever stands for no byte is kept as it is. */
static size_t decode(const infer_tokenizer *tokenizer, const struct token *token, char *out)
{
    const struct bpe *bpe = tokenizer->state;
    struct text in = token->spelling;
    size_t size = 0;
    for (size_t at = 0; at < in.size; size++) {
        bool is_pair = utf8_character(in.data + at, in.size - at) == 2;
        int code = is_pair ? (in.data[at] & 0x1f) << 6 | (in.data[at + 1] & 0x3f) : CODE_LIMIT;
        int byte = code < CODE_LIMIT ? bpe->byte_of_code[code] : NOT_A_BYTE;
        out[size] = (char)(byte == NOT_A_BYTE ? in.data[at] : byte);
        at += byte == NOT_A_BYTE ? 1 : 2;
    }
    return size;
}

const struct scheme bpe_scheme = {"gpt2", load, load_encoder, release, encode, decode};
