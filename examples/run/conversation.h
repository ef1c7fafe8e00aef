/* For --chat: the messages so far, and the template that makes a prompt of them. */
#ifndef EXAMPLES_RUN_CONVERSATION_H
#define EXAMPLES_RUN_CONVERSATION_H

#include "examples/run/prompt.h"

#include <infer/chat.h>

/* Start from zeros. */
struct conversation {
    const struct options *options;
    infer_chat_template *template;
    infer_chat_message *messages;
    size_t count;
};

bool conversation_open(struct conversation *conversation, const struct options *options,
                       const infer_tokenizer *tokenizer);
void conversation_close(struct conversation *conversation);

/* Keeps a copy of the text. */
bool conversation_add(struct conversation *conversation, const char *role, const char *text);

/* Adds the user's next message, and replaces `prompt`. That has no tokens if the user has no more to say. */
bool conversation_listen(struct conversation *conversation, struct prompt *prompt);

#endif
