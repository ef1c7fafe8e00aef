#ifndef EXAMPLES_RUN_PROMPT_H
#define EXAMPLES_RUN_PROMPT_H

#include "examples/common/text.h"
#include "examples/run/options.h"

/* Release `tokens` with free(). */
struct prompt {
    infer_token *tokens;
    size_t count;
};

/* For --tokens. Takes the list apart in place, and exits on a usage error. */
bool prompt_from_ids(char *list, struct prompt *prompt);

/* For -p and -f. */
bool prompt_from_text(const struct options *options, const infer_tokenizer *tokenizer, struct prompt *prompt);

#endif
