#include "analyzer/analysis/diff/names.h"

#include <stdarg.h>

void names_add(struct names *names, const char *text)
{
    size_t place = 0;
    while (place < names->count && strcmp(names->items[place], text) < 0)
        place++;
    if (!*text || place == NAMES_MAX || (place < names->count && strcmp(names->items[place], text) == 0))
        return;
    names->count += names->count < NAMES_MAX;
    memmove(names->items + place + 1, names->items + place, (names->count - 1 - place) * sizeof *names->items);
    names->items[place] = text;
}

void names_add_all(struct names *names, const struct names *more)
{
    for (size_t i = 0; i < more->count; i++)
        names_add(names, more->items[i]);
}

bool names_differ(const struct names *a, const struct names *b)
{
    bool differ = a->count != b->count;
    for (size_t i = 0; !differ && i < a->count; i++)
        differ = strcmp(a->items[i], b->items[i]) != 0;
    return differ && a->count && b->count;
}

struct line names_text(const struct names *names)
{
    struct line line = {""};
    for (size_t i = 0; i < names->count; i++)
        line_add(&line, "%s%s", i ? ", " : "", names->items[i]);
    return line;
}

void line_add(struct line *line, const char *format, ...)
{
    size_t length = strlen(line->text);
    va_list args;
    va_start(args, format);
    vsnprintf(line->text + length, sizeof line->text - length, format, args);
    va_end(args);
}

struct line common_text(const char *a, const char *b)
{
    static const char number[] = "0123456789*";
    struct line line = {""};
    while (*a || *b) {
        size_t left = strspn(a, number);
        size_t right = strspn(b, number);
        if (!left || !right) {
            if (*a != *b)
                return (struct line){""};
            left = right = 1;
        }
        bool same = left == right && memcmp(a, b, left) == 0;
        line_add(&line, "%.*s", same ? (int)left : 1, same ? a : "*");
        a += left;
        b += right;
    }
    return line;
}
