/* A file's tokens: by id, and by spelling. */
#ifndef MODEL_TOKENIZER_VOCAB_H
#define MODEL_TOKENIZER_VOCAB_H

#include "model/gguf.h"

#include <infer/model.h>

enum { MAX_TOKEN_SIZE = 4096 };

/* GGUF's values. */
enum token_type {
    TOKEN_NORMAL = 1,
    TOKEN_UNKNOWN = 2,
    TOKEN_CONTROL = 3,
    TOKEN_USER_DEFINED = 4,
    TOKEN_UNUSED = 5,
    TOKEN_BYTE = 6,
};

struct token {
    struct text spelling; /* as the file has it */
    struct text decoded;
    float score;
    enum token_type type;
    bool is_end;
    bool is_suppressed;
    bool eats_spaces; /* the white space that follows it in a text is dropped */
};

static inline bool token_is_control(const struct token *token)
{
    return token->type == TOKEN_CONTROL || token->type == TOKEN_UNKNOWN;
}

struct vocab {
    struct token *tokens;
    uint32_t count;
    char *spellings;
    size_t spellings_size;
    infer_token *slots; /* a hash table of ids plus one */
    size_t slot_mask;
    uint64_t seed; /* random, so that a file cannot choose its collisions */
};

/* Copies what it needs. Call vocab_release() whether it fails or not. */
infer_status vocab_read(struct vocab *vocab, const struct gguf *gguf);
void vocab_release(struct vocab *vocab);

/* INFER_NO_TOKEN if there is none. */
infer_token vocab_find(const struct vocab *vocab, struct text spelling);
/* The same, but never a control token: ordinary text must not turn into one. */
infer_token vocab_find_plain(const struct vocab *vocab, struct text spelling);

/* Reads a key that names a token. Without the key, `token` keeps its default if the vocabulary has that id. */
infer_status vocab_read_id(const struct vocab *vocab, const struct gguf *gguf, const char *key, infer_token *token);

/* The size of an open-addressed table for `count` entries, less one. */
size_t table_mask(size_t count);

struct token_list {
    infer_token *items;
    size_t count;
    size_t capacity;
    size_t dropped_bytes; /* those that no token stands for */
};

/* INFER_NO_TOKEN counts as a dropped byte. */
infer_status token_list_add(struct token_list *list, infer_token token);

#endif
