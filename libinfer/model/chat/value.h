/* A template's values, which behave as Python's do. Only a namespace can change. */
#ifndef MODEL_CHAT_VALUE_H
#define MODEL_CHAT_VALUE_H

#include "model/chat/sandbox.h"
#include "model/gguf.h"

/* A code point, or RAW_BYTE plus a byte that is not UTF-8. FOREIGN marks what the template did not write itself. The
 * mark follows a character through every operation, and keeps it out of control tokens. */
typedef uint32_t character;
enum { RAW_BYTE = 0x110000, FOREIGN = 1 << 24 };

static inline character code_of(character c)
{
    return c & (FOREIGN - 1);
}

/* ABSENT is no value at all: an argument that was not given, or a key that was not found. */
enum kind {
    ABSENT,
    UNDEFINED,
    NONE,
    BOOLEAN,
    INTEGER,
    REAL,
    STRING,
    LIST,
    TUPLE,
    DICT,
    NAMESPACE,
    LOOP,
    MACRO,
    FUNCTION
};

struct value {
    enum kind kind;
    uint32_t size, capacity; /* in characters or items */
    union {
        int64_t integer; /* BOOLEAN too */
        double real;
        character *chars;     /* UNDEFINED too, for the name that was not found */
        struct value *items;  /* a DICT has each key before its value */
        struct value *fields; /* a NAMESPACE's DICT */
        const struct loop *loop;
        const struct macro *macro;
        const struct builtin *function;
    };
};

#define EMPTY(of) ((struct value){.kind = (of)})
#define BOOLEAN_OF(truth) ((struct value){.kind = BOOLEAN, .integer = (truth) != 0})
#define INTEGER_OF(number) ((struct value){.kind = INTEGER, .integer = (number)})
#define REAL_OF(number) ((struct value){.kind = REAL, .real = (number)})

static inline bool is_integer(struct value value)
{
    return value.kind == BOOLEAN || value.kind == INTEGER;
}

static inline bool is_number(struct value value)
{
    return is_integer(value) || value.kind == REAL;
}

static inline bool is_list(struct value value)
{
    return value.kind == LIST || value.kind == TUPLE;
}

static inline double real_of(struct value number)
{
    return number.kind == REAL ? number.real : (double)number.integer;
}

bool is_true(struct value value);
bool is_white_space(character c);

/* Fails with "`what` does not take" such a value. */
_Noreturn void wrong_kind(struct sandbox *box, const char *what, struct value value);
struct value expect_kind(struct sandbox *box, const char *what, struct value value, enum kind kind);

/* `mark` is FOREIGN or 0. */
struct value string_from(struct sandbox *box, struct text utf8, character mark);
#define STRING_OF(box, literal) string_from(box, text_of(literal), 0)
/* With a terminator. `foreign` may be NULL, or gets a flag for each byte. */
struct text string_to_utf8(struct sandbox *box, struct value string, const bool **foreign);
#define SHOW_STRING(box, string) SHOW(string_to_utf8(box, string, NULL))

bool string_is(struct value value, const char *ascii);
bool string_has_at(struct sandbox *box, struct value string, size_t at, struct value part);
/* The first place at or after `from`, or SIZE_MAX. */
size_t string_find(struct sandbox *box, struct value string, size_t from, struct value part);
struct value substring(struct value string, size_t start, size_t end);

/* These lengthen one string or list in amortised constant time, and leave its copies as they were. */
void append(struct sandbox *box, struct value *to, struct value more);
void append_character(struct sandbox *box, struct value *string, character c);
void append_ascii(struct sandbox *box, struct value *string, const char *ascii);
void append_item(struct sandbox *box, struct value *list, struct value item);

struct value dict_get(struct sandbox *box, struct value dict, struct value key);
/* Only for a dict that has no copies yet. */
void dict_set(struct sandbox *box, struct value *dict, struct value key, struct value item);

/* What a loop over the value goes through. */
struct value list_from(struct sandbox *box, struct value value);
/* A dict's (key, value) tuples. */
struct value pairs_of(struct sandbox *box, struct value dict);

bool values_equal(struct sandbox *box, struct value a, struct value b);
/* Below, at or above 0. */
int values_compare(struct sandbox *box, struct value a, struct value b);
/* The items in the order of their keys. The sort is stable. */
struct value sorted_by(struct sandbox *box, struct value items, struct value keys, bool reverse);

#endif
