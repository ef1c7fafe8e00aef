#include "examples/common/text.h"

#include "examples/common/cli.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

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

bool check_text(const char *name, const char *text, size_t size)
{
    if (size > INFER_MAX_TEXT)
        return fail("%s is longer than the limit, %d bytes", name, INFER_MAX_TEXT);
    return strlen(text) == size || fail("%s has a NUL byte", name);
}

bool load_chat_template(const infer_tokenizer *tokenizer, const char *path, infer_chat_template **chat)
{
    char *source = NULL;
    size_t size;
    bool success = (!path || (read_text(path, EOF, &source, &size) && check_text(path, source, size))) &&
                   ok(infer_chat_template_create(tokenizer, source, chat));
    if (!success && !path)
        note("--chat-template FILE takes the place of the model's template");
    free(source);
    return success;
}
