/* A template's syntax tree. */
#ifndef MODEL_CHAT_PARSER_H
#define MODEL_CHAT_PARSER_H

#include "model/chat/operators.h"

/* "a..." is a list of nodes, linked by `next`. */
enum node_kind {
    NODE_LITERAL,   /* value */
    NODE_NAME,      /* value */
    NODE_LIST,      /* [a...]; the kind of `value` says whether it is a list, a tuple or a dict */
    NODE_ATTRIBUTE, /* a.value */
    NODE_ITEM,      /* a[b] */
    NODE_SLICE,     /* a[b:c:d] */
    NODE_CALL,      /* a(b...) */
    NODE_METHOD,    /* a.value(b...) */
    NODE_FILTER,    /* a | value(b...) */
    NODE_TEST,      /* a is value(b...) */
    NODE_KEYWORD,   /* value=a, among arguments or parameters */
    NODE_NOT,       /* not a */
    NODE_AND,       /* a and b */
    NODE_OR,        /* a or b */
    NODE_OPERATOR,  /* a op b */
    NODE_CHOICE,    /* b if a else c */
    NODE_CAPTURE,   /* what the statements a... write */
    /* The rest are statements. */
    NODE_OUTPUT, /* {{ a }} */
    NODE_IF,     /* if a: b..., else: c... */
    NODE_FOR,    /* for a in b if c: d... */
    NODE_SET,    /* set a = b */
    NODE_MACRO,  /* macro value(a...): b... */
    NODE_BREAK,
    NODE_CONTINUE,
};

struct node {
    enum node_kind kind;
    unsigned line;
    struct value value;
    enum operator_kind op;
    const struct builtin *builtin; /* NULL if we lack it, which matters only if the node is reached */
    struct node *a, *b, *c, *d;
    struct node *next;
};

/* Returns the first statement, or NULL. */
const struct node *parse_template(struct sandbox *box, struct text source);

/* A JSON object, as a dict whose strings are FOREIGN. */
struct value parse_json_object(struct sandbox *box, struct text source);

#endif
