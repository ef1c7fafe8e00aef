/* Runs a template's syntax tree. */
#ifndef MODEL_CHAT_RENDER_H
#define MODEL_CHAT_RENDER_H

#include "model/chat/parser.h"

/* `variables` is a dict. Returns the string that the template writes. */
struct value render(struct sandbox *box, const struct node *statements, struct value variables);

#endif
