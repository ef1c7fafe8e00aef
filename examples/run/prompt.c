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

bool read_text(const char *path, int end, char **text, size_t *size)
{
    *size = 0;
    *text = calloc(INFER_MAX_TEXT + 2, 1); /* pages that are never touched cost nothing */
    if (!*text)
        return fail("out of memory");
    FILE *file = strcmp(path, "-") == 0 ? stdin : fopen(path, "rb");
    if (!file)
        return fail("%s: %s", path, strerror(errno));
    for (int byte; *size <= INFER_MAX_TEXT && (byte = getc_unlocked(file)) != EOF && byte != end;)
        (*text)[(*size)++] = (char)byte;
    bool success = !ferror(file) || fail("%s: %s", path, strerror(errno));
    if (file != stdin)
        fclose(file);
    return success;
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
