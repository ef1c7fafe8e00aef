#include "examples/run/prompt.h"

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

bool prompt_from_text(const struct options *options, const infer_tokenizer *tokenizer, struct prompt *prompt)
{
    uint32_t flags = (options->tokenize ? 0 : INFER_ENCODE_BOS) | (options->literal ? 0 : INFER_ENCODE_CONTROL);
    if (options->prompt)
        return ok(infer_tokenizer_encode(tokenizer, options->prompt, strlen(options->prompt), flags, &prompt->tokens,
                                         &prompt->count));
    char *text;
    size_t size;
    bool success = read_text(options->prompt_file, EOF, &text, &size) &&
                   ok(infer_tokenizer_encode(tokenizer, text, size, flags, &prompt->tokens, &prompt->count));
    free(text);
    return success;
}
