/* Steps through a text. Each passes over spaces first, and moves on only where it finds what it wants. */
#ifndef ANALYZER_INPUT_PERFLOG_SCAN_H
#define ANALYZER_INPUT_PERFLOG_SCAN_H

#include "tracepoints/base/support.h"

#include <stdlib.h>

#define DIGITS "0123456789"
#define SMALL_LETTERS "abcdefghijklmnopqrstuvwxyz"
#define CAPITALS "ABCDEFGHIJKLMNOPQRSTUVWXYZ"

static inline bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static inline bool is_capital(char c)
{
    return c >= 'A' && c <= 'Z';
}

/* Of a name such as L2_NORM; 0 where the text starts with none. */
static inline size_t word_length(const char *text)
{
    return is_capital(*text) ? strspn(text, CAPITALS DIGITS "_") : 0;
}

static inline bool scan_text(const char **at, const char *wanted)
{
    const char *text = *at + strspn(*at, " ");
    bool found = strncmp(text, wanted, strlen(wanted)) == 0;
    *at = found ? text + strlen(wanted) : *at;
    return found;
}

/* Up to UINT32_MAX, after `before`. */
static inline bool scan_integer(const char **at, const char *before, uint64_t *value)
{
    const char *text = *at;
    if (!scan_text(&text, before))
        return false;
    text += strspn(text, " ");
    char *end;
    uint64_t number = is_digit(*text) ? strtoull(text, &end, 10) : UINT64_MAX;
    if (number > UINT32_MAX)
        return false;
    *value = number;
    *at = end;
    return true;
}

#endif
