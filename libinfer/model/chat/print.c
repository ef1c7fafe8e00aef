#include "model/chat/print.h"

#include "base/util.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <wctype.h>

struct printer {
    struct sandbox *box;
    const struct print_style *style;
    struct value out;
    unsigned level;
};

static void put(struct printer *p, const char *ascii)
{
    append_ascii(p->box, &p->out, ascii);
}

/* The fewest digits that read back as the same number. */
static void put_real(struct printer *p, double real)
{
    if (!isfinite(real))
        UNSUPPORTED(p->box, "printing an infinite float is not supported");
    char text[48];
    int decimals = -1;
    do {
        sandbox_spend(p->box, (uint64_t)16 * STEP);
        snprintf(text, sizeof text, "%.*e", ++decimals, real);
    } while (strtod(text, NULL) != real);
    int exponent = (int)strtol(strchr(text, 'e') + 1, NULL, 10);
    if (exponent >= -4 && exponent < 16)
        snprintf(text, sizeof text, "%.*f", MIN(MAX(decimals - exponent, 1), 24), real);
    put(p, text);
}

static bool is_printable(const struct print_style *style, character c)
{
    if (style->json)
        return c >= ' ' && (c < 0x7f || c >= RAW_BYTE || !style->ascii);
    bool invisible = c == 0xad || (c >= 0x200b && c <= 0x200f) || c == 0xfeff || (c != ' ' && is_white_space(c));
    return c >= RAW_BYTE || (iswprint(c) && !invisible);
}

static void put_escape(struct printer *p, character c)
{
    static const char controls[] = "\n\r\t\b\f";
    const char *control = c < ' ' ? memchr(controls, (int)c, p->style->json ? 5 : 3) : NULL;
    char text[24];
    if (control)
        snprintf(text, sizeof text, "\\%c", "nrtbf"[control - controls]);
    else if (c > 0xffff && p->style->json)
        snprintf(text, sizeof text, "\\u%04x\\u%04x", 0xd7c0 + (c >> 10), 0xdc00 + (c & 0x3ff));
    else
        snprintf(text, sizeof text, c > 0xffff ? "\\U%08x" : c > 0xff || p->style->json ? "\\u%04x" : "\\x%02x", c);
    sandbox_spend(p->box, STEP);
    put(p, text);
}

static void put_quoted(struct printer *p, struct value string)
{
    bool has_single = false, has_double = false;
    for (size_t i = 0; i < string.size; i++) {
        has_single |= code_of(string.chars[i]) == '\'';
        has_double |= code_of(string.chars[i]) == '"';
    }
    character quote = p->style->json || (has_single && !has_double) ? '"' : '\'';
    append_character(p->box, &p->out, quote);
    for (size_t i = 0; i < string.size; i++) {
        character c = code_of(string.chars[i]);
        if (c == quote || c == '\\')
            put(p, "\\");
        if (is_printable(p->style, c))
            append_character(p->box, &p->out, string.chars[i]);
        else
            put_escape(p, c);
    }
    append_character(p->box, &p->out, quote);
}

static void break_line(struct printer *p)
{
    if (p->style->indent.kind == ABSENT)
        return;
    put(p, "\n");
    for (unsigned i = 0; i < p->level; i++)
        append(p->box, &p->out, p->style->indent);
}

// NOLINTBEGIN(misc-no-recursion): the sandbox limits the depth
static void put_value(struct printer *p, struct value value);

static void put_pair(struct printer *p, const struct value *pair)
{
    const char *quote = p->style->json && pair[0].kind != STRING ? "\"" : "";
    put(p, quote);
    put_value(p, pair[0]);
    put(p, quote);
    append(p->box, &p->out, p->style->colon);
    put_value(p, pair[1]);
}

static void put_container(struct printer *p, struct value value)
{
    bool dict = value.kind == DICT, tuple = value.kind == TUPLE && !p->style->json;
    struct value items = dict ? pairs_of(p->box, value) : value;
    if (dict && p->style->sort_keys)
        items = sorted_by(p->box, items, list_from(p->box, value), false);
    put(p, dict ? "{" : tuple ? "(" : "[");
    p->level++;
    for (size_t i = 0; i < items.size; i++) {
        if (i)
            append(p->box, &p->out, p->style->comma);
        break_line(p);
        if (dict)
            put_pair(p, items.items[i].items);
        else
            put_value(p, items.items[i]);
    }
    p->level--;
    if (items.size)
        break_line(p);
    put(p, dict ? "}" : !tuple ? "]" : items.size == 1 ? ",)" : ")");
}

static void put_value(struct printer *p, struct value value)
{
    bool json = p->style->json;
    char digits[24];
    sandbox_enter(p->box);
    if (value.kind == NONE) {
        put(p, json ? "null" : "None");
    } else if (value.kind == BOOLEAN) {
        put(p, value.integer ? (json ? "true" : "True") : (json ? "false" : "False"));
    } else if (value.kind == INTEGER) {
        snprintf(digits, sizeof digits, "%" PRId64, value.integer);
        put(p, digits);
    } else if (value.kind == REAL) {
        put_real(p, value.real);
    } else if (value.kind == STRING) {
        put_quoted(p, value);
    } else if (is_list(value) || value.kind == DICT) {
        put_container(p, value);
    } else {
        wrong_kind(p->box, json ? "tojson" : "printing", value);
    }
    sandbox_leave(p->box);
}
// NOLINTEND(misc-no-recursion)

struct value print_styled(struct sandbox *box, struct value value, const struct print_style *style)
{
    struct printer printer = {box, style, EMPTY(STRING), 0};
    put_value(&printer, value);
    return printer.out;
}

struct value print_value(struct sandbox *box, struct value value)
{
    if (value.kind == STRING || value.kind == UNDEFINED)
        return value.kind == STRING ? value : EMPTY(STRING);
    character comma[] = {',', ' '}, colon[] = {':', ' '};
    struct print_style style = {.comma = {STRING, 2, .chars = comma}, .colon = {STRING, 2, .chars = colon}};
    return print_styled(box, value, &style);
}
