#include "examples/mkmodel/vocabulary.h"

#include <stdio.h>

enum { NORMAL = 1, UNKNOWN = 2, CONTROL = 3, BYTE = 6, LETTERS = 26, SPELLING_MAX = 16 };

static const char *const controls[CONTROL_TOKENS] = {"<unk>", "<s>", "</s>", "<|endoftext|>"};
static const char letters[] = "etaoinshrdlcumwfgypbvkjxqz"; /* the commonest first */

/* A space and a letter, then two letters, then a space and two letters. `gap` goes between its halves. */
static void spell_pair(char *out, uint32_t index, const char *space, const char *gap)
{
    uint32_t first = index / LETTERS;
    char second = letters[index % LETTERS];
    if (first == 0)
        snprintf(out, SPELLING_MAX, "%s%s%c", space, gap, second);
    else
        snprintf(out, SPELLING_MAX, "%s%c%s%c", first > LETTERS ? space : "", letters[(first - 1) % LETTERS], gap,
                 second);
}

static void spell_sentencepiece(char *out, uint32_t id)
{
    uint32_t piece = id - FIRST_PIECE;
    if (id < FIRST_PIECE)
        snprintf(out, SPELLING_MAX, "<0x%02X>", id - CONTROL_TOKENS);
    else if (piece < LETTERS)
        snprintf(out, SPELLING_MAX, "%c", letters[piece]);
    else if (piece == LETTERS)
        snprintf(out, SPELLING_MAX, "\u2581");
    else
        spell_pair(out, piece - LETTERS - 1, "\u2581", "");
}

/* Bytes that Latin-1 does not show are spelled from U+0100 on, in their order. */
static void spell_bpe(char *out, uint32_t id)
{
    uint32_t byte = id - CONTROL_TOKENS;
    uint32_t code = byte <= ' '                    ? 0x100 + byte
                    : byte >= 0x7f && byte <= 0xa0 ? 0x121 + byte - 0x7f
                    : byte == 0xad                 ? 0x143
                                                   : byte;
    if (id >= FIRST_PIECE)
        spell_pair(out, id - FIRST_PIECE, "\u0120", "");
    else if (code < 0x80)
        snprintf(out, SPELLING_MAX, "%c", (char)code);
    else
        snprintf(out, SPELLING_MAX, "%c%c", (char)(0xc0 | code >> 6), (char)(0x80 | (code & 0x3f)));
}

static void add_merges(struct writer *writer, uint32_t count)
{
    key_array(writer, "tokenizer.ggml.merges", VALUE_STRING, count);
    for (uint32_t i = 0; i < count; i++) {
        char merge[SPELLING_MAX];
        spell_pair(merge, i, "\u0120", " ");
        put_string(&writer->keys, merge);
    }
}

static void add_scores(struct writer *writer, uint32_t size)
{
    key_array(writer, "tokenizer.ggml.scores", VALUE_F32, size);
    for (uint32_t id = 0; id < size; id++)
        put_bytes(&writer->keys, &(float){-(float)id}, sizeof(float));
}

void add_vocabulary(struct writer *writer, const char *pretokenizer, uint32_t size)
{
    key_string(writer, "tokenizer.ggml.model", pretokenizer ? "gpt2" : "llama");
    key_u32(writer, "tokenizer.ggml.bos_token_id", 1);
    key_u32(writer, "tokenizer.ggml.eos_token_id", 2);
    key_array(writer, "tokenizer.ggml.tokens", VALUE_STRING, size);
    for (uint32_t id = 0; id < size; id++) {
        char spelling[SPELLING_MAX];
        if (id >= CONTROL_TOKENS)
            (pretokenizer ? spell_bpe : spell_sentencepiece)(spelling, id);
        put_string(&writer->keys, id < CONTROL_TOKENS ? controls[id] : spelling);
    }
    key_array(writer, "tokenizer.ggml.token_type", VALUE_I32, size);
    for (uint32_t id = 0; id < size; id++) {
        int32_t type = id < FIRST_PIECE && !pretokenizer ? BYTE : NORMAL;
        if (id < CONTROL_TOKENS)
            type = id == 0 ? UNKNOWN : CONTROL;
        put_bytes(&writer->keys, &type, sizeof type);
    }
    if (pretokenizer) {
        key_string(writer, "tokenizer.ggml.pre", pretokenizer);
        add_merges(writer, size - FIRST_PIECE);
    } else {
        add_scores(writer, size);
    }
}
