#ifndef EXAMPLES_RUN_PROMPT_H
#define EXAMPLES_RUN_PROMPT_H

#include "examples/run/options.h"

/* Release `tokens` with free(). */
struct prompt {
    infer_token *tokens;
    size_t count;
};

/* Reads a file, or standard input for "-", up to the byte `end` or EOF. It reads one byte past the library's limit,
 * so that a longer text is refused and not cut. Release `*text`, which has a terminator, even after a failure. */
bool read_text(const char *path, int end, char **text, size_t *size);

/* For --tokens. Takes the list apart in place, and exits on a usage error. */
bool prompt_from_ids(char *list, struct prompt *prompt);

/* For -p and -f. */
bool prompt_from_text(const struct options *options, const infer_tokenizer *tokenizer, struct prompt *prompt);

#endif
