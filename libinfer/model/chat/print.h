/* Values as text, the way Python's str() and json.dumps() write them. */
#ifndef MODEL_CHAT_PRINT_H
#define MODEL_CHAT_PRINT_H

#include "model/chat/value.h"

struct print_style {
    bool json; /* otherwise repr() */
    bool ascii, sort_keys;
    struct value indent; /* a string, or ABSENT for one line */
    struct value comma, colon;
};

struct value print_styled(struct sandbox *box, struct value value, const struct print_style *style);

/* An undefined value gives an empty string. */
struct value print_value(struct sandbox *box, struct value value);

#endif
