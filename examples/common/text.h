/* Reading prompts and templates from files. */
#ifndef EXAMPLES_COMMON_TEXT_H
#define EXAMPLES_COMMON_TEXT_H

#include <infer/chat.h>

/* Reads a file, or standard input for "-", up to the byte `end` or EOF. It reads one byte past the library's limit,
 * so that a longer text is refused and not cut. Release `*text`, which has a terminator, even after a failure. */
bool read_text(const char *path, int end, char **text, size_t *size);

/* Refuses what read_text() cut, and a NUL, which would cut a C string short. */
bool check_text(const char *name, const char *text, size_t size);

/* `path` is NULL for the model's own. */
bool load_chat_template(const infer_tokenizer *tokenizer, const char *path, infer_chat_template **chat);

#endif
