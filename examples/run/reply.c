#include "examples/run/reply.h"

#include <stdlib.h>

bool reply_open(struct reply *reply, const infer_tokenizer *tokenizer, const struct prompt *prompt)
{
    *reply = (struct reply){0};
    reply->copy = open_memstream(&reply->text, &reply->size);
    return ((reply->copy && fflush(reply->copy) == 0) || fail("out of memory")) &&
           ok(infer_reply_parser_create(tokenizer, prompt->tokens, prompt->count, &reply->parser));
}

void reply_close(struct reply *reply)
{
    infer_reply_parser_free(reply->parser);
    if (reply->copy)
        fclose(reply->copy);
    free(reply->text);
}

bool reply_print(struct reply *reply, infer_token token)
{
    infer_reply_part part;
    if (!ok(infer_reply_parser_add(reply->parser, token, token == INFER_NO_TOKEN, &part)))
        return false;
    fwrite(part.reasoning, 1, part.reasoning_size, stderr);
    reply->in_line |= part.reasoning_size > 0;
    if (reply->in_line && (part.content_size || token == INFER_NO_TOKEN)) {
        fputc('\n', stderr);
        reply->in_line = false;
    }
    if (fwrite(part.content, 1, part.content_size, reply->copy) != part.content_size || fflush(reply->copy) != 0)
        return fail("out of memory");
    return fwrite(part.content, 1, part.content_size, stdout) == part.content_size && fflush(stdout) == 0;
}
