/* Made-up tokenizers that take any text: control tokens, the 256 bytes, and then pieces of words. */
#ifndef EXAMPLES_MKMODEL_VOCABULARY_H
#define EXAMPLES_MKMODEL_VOCABULARY_H

#include "examples/mkmodel/writer.h"

enum { CONTROL_TOKENS = 4, FIRST_PIECE = CONTROL_TOKENS + 256 };

/* Byte-level BPE with that pre-tokenizer, or SentencePiece if it is NULL. `size` is at most 1,024. */
void add_vocabulary(struct writer *writer, const char *pretokenizer, uint32_t size);

#endif
