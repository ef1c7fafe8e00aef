/* Jinja's infix operators and subscripts. */
#ifndef MODEL_CHAT_OPERATORS_H
#define MODEL_CHAT_OPERATORS_H

#include "model/chat/value.h"

enum operator_kind {
    OPERATOR_EQ,
    OPERATOR_NE,
    OPERATOR_LT,
    OPERATOR_LE,
    OPERATOR_GT,
    OPERATOR_GE,
    OPERATOR_IN,
    OPERATOR_NOT_IN,
    OPERATOR_JOIN,
    OPERATOR_ADD,
    OPERATOR_SUBTRACT,
    OPERATOR_MULTIPLY,
    OPERATOR_DIVIDE,
    OPERATOR_FLOOR_DIVIDE,
    OPERATOR_MODULO
};

/* What the variable `loop` stands for. */
struct loop {
    struct value items;
    int64_t index;
};

struct value operate(struct sandbox *box, enum operator_kind op, struct value a, struct value b);

/* An item or an attribute. One that is not there is undefined. */
struct value subscript(struct sandbox *box, struct value of, struct value key);
/* A bound may be NONE. */
struct value slice(struct sandbox *box, struct value of, struct value start, struct value end, struct value step);

#endif
