/* Pre-tokenizers: they cut a text into the words that BPE works within. */
#ifndef MODEL_TOKENIZER_WORDS_H
#define MODEL_TOKENIZER_WORDS_H

#include "model/gguf.h"

enum { MAX_PATTERNS = 6 };

struct pretokenizer {
    const char *names[6];               /* as in tokenizer.ggml.pre */
    const char *patterns[MAX_PATTERNS]; /* each cuts up the matches of the one before, and the gaps between them */
    bool whole_words;                   /* a word that is a token is taken as it is, whatever the merges say */
    bool wants_bos;
};

infer_status pretokenizer_find(struct text name, const struct pretokenizer **pretokenizer);

struct splitter;

infer_status splitter_create(const struct pretokenizer *pretokenizer, struct splitter **splitter);
void splitter_free(struct splitter *splitter);

typedef infer_status word_fn(void *user, struct text word);

/* The words make up the whole text, in order. A byte that is not UTF-8 is a word of its own. */
infer_status splitter_run(const struct splitter *splitter, struct text text, word_fn *fn, void *user);

#endif
