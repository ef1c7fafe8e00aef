/* The tokens that end a text or a turn. They are llama.cpp's, since files are made to work there. */
#ifndef MODEL_TOKENIZER_ENDS_H
#define MODEL_TOKENIZER_ENDS_H

#include "model/tokenizer/vocab.h"

/* Sets their `is_end`. Those that are known by their spelling become control tokens. `eos` may be INFER_NO_TOKEN. */
infer_status ends_mark(struct vocab *vocab, const struct gguf *gguf, infer_token eos);

#endif
