/* For --chat: a reply in progress. Its content goes to stdout and is kept, and its reasoning only goes to stderr. */
#ifndef EXAMPLES_RUN_REPLY_H
#define EXAMPLES_RUN_REPLY_H

#include "examples/run/prompt.h"

#include <stdio.h>

struct reply {
    infer_reply_parser *parser;
    FILE *copy;
    char *text; /* the content so far */
    size_t size;
    bool in_line; /* of reasoning, on stderr */
};

/* Close it even after a failure. */
bool reply_open(struct reply *reply, const infer_tokenizer *tokenizer, const struct prompt *prompt);
void reply_close(struct reply *reply);

/* INFER_NO_TOKEN ends the reply. */
bool reply_print(struct reply *reply, infer_token token);

#endif
