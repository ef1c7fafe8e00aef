/* Filters, tests, methods and global functions: a table row each. */
#ifndef MODEL_CHAT_BUILTINS_H
#define MODEL_CHAT_BUILTINS_H

#include "model/chat/parser.h"

enum { MAX_PARAMETERS = 4 };

struct call {
    struct sandbox *box;
    const struct builtin *builtin;
    struct value self;                      /* what a filter, test or method is applied to */
    struct value positional, keywords;      /* a list and a dict */
    struct value arguments[MAX_PARAMETERS]; /* the same, in the order of the builtin's parameters */
};

struct builtin {
    enum node_kind kind; /* NODE_CALL for a global function */
    const char *name;
    struct value (*run)(const struct call *call);
    int64_t variant;                        /* tells `run` which of its jobs to do */
    const char *parameters[MAX_PARAMETERS]; /* "*" takes any arguments */
};

/* What works on one string. The last row has no name. */
extern const struct builtin string_builtins[];

/* NULL if there is none. */
const struct builtin *builtin_find(enum node_kind kind, struct value name);
/* Fills `arguments`, and runs it. With no builtin, it refuses `name`. */
struct value builtin_call(struct call call, enum node_kind kind, struct value name);

/* An argument that is absent or none gives `otherwise`. */
static inline struct value argument(const struct call *call, size_t index, enum kind kind, struct value otherwise)
{
    struct value given = call->arguments[index];
    return (given.kind == ABSENT || given.kind == NONE) && otherwise.kind != ABSENT
               ? otherwise
               : expect_kind(call->box, call->builtin->name, given, kind);
}

#define REQUIRED EMPTY(ABSENT)

enum letter_case { CASE_LOWER, CASE_UPPER, CASE_CAPITALIZED, CASE_TITLE };
struct value change_case(struct sandbox *box, struct value string, enum letter_case to);

#endif
