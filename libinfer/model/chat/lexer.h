/* Cuts a template, or a JSON text, into lexemes. White space around tags goes as with trim_blocks and lstrip_blocks. */
#ifndef MODEL_CHAT_LEXER_H
#define MODEL_CHAT_LEXER_H

#include "model/chat/value.h"

/* LEXEME_SIGN is an operator or a bracket, also "{{", "}}", "{%" and "%}". */
enum lexeme_kind { LEXEME_END, LEXEME_TEXT, LEXEME_NAME, LEXEME_SIGN, LEXEME_LITERAL };

struct lexeme {
    enum lexeme_kind kind;
    unsigned line;
    struct value value;
    struct lexeme *next;
};

/* A place in a list of lexemes, which ends with LEXEME_END. */
struct cursor {
    struct sandbox *box;
    const struct lexeme *at;
};

struct cursor lex_template(struct sandbox *box, struct text source);
/* Its strings are FOREIGN. */
struct cursor lex_json(struct sandbox *box, struct text source);

/* `word` is a name or a sign. */
bool cursor_sees(const struct cursor *cursor, const char *word);
bool cursor_accept(struct cursor *cursor, const char *word);
void cursor_expect(struct cursor *cursor, const char *word);
struct value cursor_take(struct cursor *cursor);
_Noreturn void cursor_fail(const struct cursor *cursor, const char *expected);

/* Call before each item of a list with commas. It takes the comma, or returns false and takes `close`. */
bool cursor_next_item(struct cursor *cursor, bool first, const char *close);

#endif
