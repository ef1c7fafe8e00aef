#include "model/chat/lexer.h"

#include "base/util.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

struct lexer {
    struct sandbox *box;
    struct value source;
    size_t at;
    size_t counted; /* the sandbox's line is that of this place */
    bool json;
    struct lexeme head, *last;
};

/* 0 past the end, and DEL for what is not printable ASCII. */
static int peek(const struct lexer *lexer, size_t ahead)
{
    if (lexer->at + ahead >= lexer->source.size)
        return 0;
    character c = code_of(lexer->source.chars[lexer->at + ahead]);
    return c && c < 0x7f ? (int)c : 0x7f;
}

static bool skip(struct lexer *lexer, const char *ascii)
{
    for (size_t i = 0; ascii[i]; i++)
        if (peek(lexer, i) != ascii[i])
            return false;
    lexer->at += strlen(ascii);
    return true;
}

static void skip_spaces(struct lexer *lexer)
{
    while (peek(lexer, 0) && is_white_space(lexer->source.chars[lexer->at]))
        lexer->at++;
    for (; lexer->counted < lexer->at; lexer->counted++)
        lexer->box->line += code_of(lexer->source.chars[lexer->counted]) == '\n';
}

static void emit(struct lexer *lexer, enum lexeme_kind kind, struct value value)
{
    value.capacity = 0; /* threads share a template, so none may grow its strings in place */
    lexer->last = lexer->last->next = sandbox_alloc(lexer->box, 1, sizeof *lexer->last);
    *lexer->last = (struct lexeme){kind, lexer->box->line, value, NULL};
}

static character read_hex(struct lexer *lexer, int digits)
{
    character c = 0;
    for (; digits--; lexer->at++) {
        int digit = peek(lexer, 0);
        if (!isxdigit(digit) || c >= RAW_BYTE >> 4)
            SYNTAX_ERROR(lexer->box, "a string has a bad escape");
        c = c << 4 | (character)(isdigit(digit) ? digit - '0' : (digit | ' ') - 'a' + 10);
    }
    return c;
}

/* Past a backslash, which stands for itself where it begins no escape. */
static character read_escape(struct lexer *lexer)
{
    static const char letters[] = "\\'\"ntrbfva/", meanings[] = "\\'\"\n\t\r\b\f\v\a/";
    const char *letter = memchr(letters, peek(lexer, 0), sizeof letters - 2 + lexer->json);
    if (letter) {
        lexer->at++;
        return (character)meanings[letter - letters];
    }
    if (isdigit(peek(lexer, 0)) || peek(lexer, 0) == 'N' || peek(lexer, 0) == '\n')
        UNSUPPORTED(lexer->box, "a backslash before a digit, an N or a line's end is not supported");
    int digits = skip(lexer, "x") ? 2 : skip(lexer, "u") ? 4 : skip(lexer, "U") ? 8 : 0;
    character c = digits ? read_hex(lexer, digits) : '\\';
    if (c < 0xd800 || c > 0xdfff)
        return c;
    character low = c < 0xdc00 && skip(lexer, "\\u") ? read_hex(lexer, 4) : 0;
    if (low >> 10 != 0xdc00 >> 10)
        SYNTAX_ERROR(lexer->box, "a string has half of a surrogate pair");
    return 0x10000 + ((c & 0x3ff) << 10 | (low & 0x3ff));
}

static void lex_string(struct lexer *lexer)
{
    struct value string = EMPTY(STRING);
    int quote = peek(lexer, 0);
    for (lexer->at++; peek(lexer, 0) != quote;) {
        if (!peek(lexer, 0))
            SYNTAX_ERROR(lexer->box, "a string is not closed");
        character c = lexer->source.chars[lexer->at++];
        append_character(lexer->box, &string, code_of(c) == '\\' ? read_escape(lexer) | (c & FOREIGN) : c);
    }
    lexer->at++;
    emit(lexer, LEXEME_LITERAL, string);
}

static void skip_digits(struct lexer *lexer)
{
    while (isdigit(peek(lexer, 0)))
        lexer->at++;
}

static void lex_number(struct lexer *lexer)
{
    size_t start = lexer->at;
    skip_digits(lexer);
    size_t whole = lexer->at;
    bool is_index = lexer->last->kind == LEXEME_SIGN && string_is(lexer->last->value, "."); /* as in a.0.1 */
    if (!is_index && isdigit(peek(lexer, 1)) && skip(lexer, "."))
        skip_digits(lexer);
    size_t sign = peek(lexer, 1) == '-' || peek(lexer, 1) == '+';
    if (tolower(peek(lexer, 0)) == 'e' && isdigit(peek(lexer, 1 + sign))) {
        lexer->at += 1 + sign;
        skip_digits(lexer);
    }
    struct text text = string_to_utf8(lexer->box, substring(lexer->source, start, lexer->at), NULL);
    errno = 0;
    struct value number =
        lexer->at > whole ? REAL_OF(strtod(text.data, NULL)) : INTEGER_OF(strtoll(text.data, NULL, 10));
    if (errno && number.kind == INTEGER)
        sandbox_fail(lexer->box, INFER_ERROR_LIMIT, "%s does not fit in 64 bits", SHOW(text));
    emit(lexer, LEXEME_LITERAL, number);
}

static void lex_word(struct lexer *lexer)
{
    size_t start = lexer->at;
    int first = peek(lexer, 0);
    if (first == '"' || (first == '\'' && !lexer->json)) {
        lex_string(lexer);
    } else if (isdigit(first)) {
        lex_number(lexer);
    } else if (isalpha(first) || first == '_') {
        while (isalnum(peek(lexer, 0)) || peek(lexer, 0) == '_')
            lexer->at++;
        emit(lexer, LEXEME_NAME, substring(lexer->source, start, lexer->at));
    } else {
        lexer->at +=
            (strchr("=!<>", first) && peek(lexer, 1) == '=') || (strchr("/*", first) && peek(lexer, 1) == first) ? 2
                                                                                                                 : 1;
        emit(lexer, LEXEME_SIGN, substring(lexer->source, start, lexer->at));
    }
}

/* Takes the end of a tag, and the white space that goes with it. */
static bool skip_close(struct lexer *lexer, const char *close)
{
    size_t start = lexer->at;
    bool is_block = *close != '}', strip = skip(lexer, "-"), keep = !strip && is_block && skip(lexer, "+");
    if (!skip(lexer, close)) {
        lexer->at = start;
        return false;
    }
    if (strip)
        skip_spaces(lexer);
    else if (is_block && !keep)
        skip(lexer, "\n");
    return true;
}

static void lex_tag(struct lexer *lexer, const char *open, const char *close)
{
    skip_spaces(lexer);
    emit(lexer, LEXEME_SIGN, STRING_OF(lexer->box, open));
    /* In {{ {'a': {'b': 1}} }} the first two braces close dicts. */
    for (int braces = 0; braces > 0 || !skip_close(lexer, close); skip_spaces(lexer)) {
        if (!peek(lexer, 0))
            SYNTAX_ERROR(lexer->box, "a '%s' is not closed", open);
        braces += (peek(lexer, 0) == '{') - (peek(lexer, 0) == '}');
        lex_word(lexer);
    }
    emit(lexer, LEXEME_SIGN, STRING_OF(lexer->box, close));
}

/* Goes on to the inside of the next tag. Returns the character after its brace, or 0 at the end. */
static int lex_text(struct lexer *lexer)
{
    const character *chars = lexer->source.chars;
    size_t start = lexer->at;
    while (peek(lexer, 0) && !(peek(lexer, 0) == '{' && peek(lexer, 1) && strchr("{%#", peek(lexer, 1))))
        lexer->at++;
    size_t end = lexer->at, blank = end;
    int tag = peek(lexer, 1);
    lexer->at += tag ? 2 : 0;
    bool strip = skip(lexer, "-"), keep = !strip && skip(lexer, "+");
    while (blank > start && is_white_space(chars[blank - 1]) && (strip || chars[blank - 1] != '\n'))
        blank--;
    if (strip || (tag && tag != '{' && !keep && (blank == 0 || chars[blank - 1] == '\n')))
        end = blank;
    if (start < end)
        emit(lexer, LEXEME_TEXT, substring(lexer->source, start, end));
    return tag;
}

/* Jinja reads any line end as a newline, and drops the file's last one. */
static struct value unify_newlines(struct value source)
{
    uint32_t size = 0;
    for (size_t i = 0; i < source.size; i++)
        if (source.chars[i] != '\r' || i + 1 == source.size || source.chars[i + 1] != '\n')
            source.chars[size++] = source.chars[i] == '\r' ? '\n' : source.chars[i];
    source.size = size - (size && source.chars[size - 1] == '\n');
    return source;
}

struct cursor lex_template(struct sandbox *box, struct text source)
{
    if (source.size >= 3 && memcmp(source.data, "\ufeff", 3) == 0) /* an editor's byte order mark */
        source = (struct text){source.data + 3, source.size - 3};
    struct lexer lexer = {box, unify_newlines(string_from(box, source, 0)), .last = &lexer.head};
    box->line = 1;
    for (int tag; (tag = lex_text(&lexer));) {
        if (tag != '#')
            lex_tag(&lexer, tag == '{' ? "{{" : "{%", tag == '{' ? "}}" : "%}");
        for (; tag == '#' && !skip_close(&lexer, "#}"); lexer.at++)
            if (!peek(&lexer, 0))
                SYNTAX_ERROR(box, "a comment is not closed");
    }
    emit(&lexer, LEXEME_END, EMPTY(STRING));
    return (struct cursor){box, lexer.head.next};
}

struct cursor lex_json(struct sandbox *box, struct text source)
{
    struct lexer lexer = {box, string_from(box, source, FOREIGN), .json = true, .last = &lexer.head};
    box->line = 1;
    for (skip_spaces(&lexer); peek(&lexer, 0); skip_spaces(&lexer))
        lex_word(&lexer);
    emit(&lexer, LEXEME_END, EMPTY(STRING));
    return (struct cursor){box, lexer.head.next};
}

bool cursor_sees(const struct cursor *cursor, const char *word)
{
    return (cursor->at->kind == LEXEME_NAME || cursor->at->kind == LEXEME_SIGN) && string_is(cursor->at->value, word);
}

struct value cursor_take(struct cursor *cursor)
{
    const struct lexeme *taken = cursor->at;
    cursor->box->line = taken->line;
    cursor->at = taken->next;
    return taken->value;
}

bool cursor_accept(struct cursor *cursor, const char *word)
{
    bool seen = cursor_sees(cursor, word);
    if (seen)
        cursor_take(cursor);
    return seen;
}

void cursor_fail(const struct cursor *cursor, const char *expected)
{
    const struct lexeme *at = cursor->at;
    cursor->box->line = at->line;
    if (at->kind == LEXEME_NAME || at->kind == LEXEME_SIGN)
        SYNTAX_ERROR(cursor->box, "expected %s, not '%s'", expected, SHOW_STRING(cursor->box, at->value));
    SYNTAX_ERROR(cursor->box, "expected %s, not %s", expected, at->kind == LEXEME_END ? "the end" : "a literal");
}

void cursor_expect(struct cursor *cursor, const char *word)
{
    if (cursor_accept(cursor, word))
        return;
    char quoted[32];
    snprintf(quoted, sizeof quoted, "'%s'", word);
    cursor_fail(cursor, quoted);
}

bool cursor_next_item(struct cursor *cursor, bool first, const char *close)
{
    if (first || cursor_accept(cursor, ","))
        return !cursor_accept(cursor, close);
    cursor_expect(cursor, close);
    return false;
}
