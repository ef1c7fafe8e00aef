#include "examples/run/prompt.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

bool prompt_from_ids(char *list, struct prompt *prompt)
{
    *prompt = (struct prompt){calloc(strlen(list) / 2 + 1, sizeof *prompt->tokens), 0};
    if (!prompt->tokens)
        return fail("out of memory");
    for (const char *id; (id = strsep(&list, ","));)
        prompt->tokens[prompt->count++] = (infer_token)parse_integer("--tokens", id, 0, INT32_MAX);
    return true;
}

/* Reads one byte past the library's limit, so that a longer text is refused and not cut. */
static bool read_text(const char *path, char *text, size_t *size)
{
    FILE *file = strcmp(path, "-") == 0 ? stdin : fopen(path, "rb");
    if (!file)
        return fail("%s: %s", path, strerror(errno));
    *size = fread(text, 1, INFER_MAX_TEXT + 1, file);
    bool success = !ferror(file) || fail("%s: %s", path, strerror(errno));
    fclose(file);
    return success;
}

bool prompt_from_text(const struct options *options, const infer_tokenizer *tokenizer, struct prompt *prompt)
{
    uint32_t flags = (options->tokenize ? 0 : INFER_ENCODE_BOS) | (options->literal ? 0 : INFER_ENCODE_CONTROL);
    if (options->prompt)
        return ok(infer_tokenizer_encode(tokenizer, options->prompt, strlen(options->prompt), flags, &prompt->tokens,
                                         &prompt->count));
    char *text = malloc(INFER_MAX_TEXT + 1); /* pages that are never touched cost nothing */
    if (!text)
        return fail("out of memory");
    size_t size = 0;
    bool success = read_text(options->prompt_file, text, &size) &&
                   ok(infer_tokenizer_encode(tokenizer, text, size, flags, &prompt->tokens, &prompt->count));
    free(text);
    return success;
}
