/* A tokenizer is a vocabulary, its special tokens, and a scheme for the text between them. */
#ifndef MODEL_TOKENIZER_TOKENIZER_H
#define MODEL_TOKENIZER_TOKENIZER_H

#include "base/error.h"
#include "model/tokenizer/special.h"

struct scheme {
    const char *name; /* as in tokenizer.ggml.model */
    /* Sets `state` as far as decoding needs, and the defaults of `bos` and `eos`. `release` follows even a failure. */
    infer_status (*load)(infer_tokenizer *tokenizer, const struct gguf *gguf);
    /* Loads what only encoding needs, and sets the default of `wants_bos`. */
    infer_status (*load_encoder)(infer_tokenizer *tokenizer, const struct gguf *gguf);
    void (*release)(void *state);
    /* `text` is not empty, and has no special tokens. */
    infer_status (*encode)(const infer_tokenizer *tokenizer, struct text text, struct token_list *out);
    /* Writes what a normal or byte token stands for, which is never longer than its spelling. Returns the size. */
    size_t (*decode)(const infer_tokenizer *tokenizer, const struct token *token, char *out);
};

extern const struct scheme sentencepiece_scheme, gemma4_scheme, bpe_scheme;

struct infer_tokenizer {
    const struct scheme *scheme;
    void *state;
    struct vocab vocab;
    struct specials specials;
    char *decoded;
    char *chat_template; /* NULL if the file has none */
    infer_token bos, eos;
    bool wants_bos;
    /* Why no text can be encoded, if so. Ids still decode. */
    infer_status encoder_status;
    char encoder_error[ERROR_MAX];
};

/* The tokenizer keeps nothing of `gguf`. */
infer_status tokenizer_create(const struct gguf *gguf, infer_tokenizer **tokenizer);

/* infer_tokenizer_encode(), but a byte whose flag in `literal` is set is never a part of a control token. */
infer_status tokenizer_encode(const infer_tokenizer *tokenizer, struct text text, const bool *literal, uint32_t flags,
                              infer_token **tokens, size_t *count);

#endif
