/* Reads words and numbers from a text. Each scan_ function skips spaces, and moves on only if it finds a match. */
#ifndef ANALYZER_INPUT_PERFLOG_SCAN_H
#define ANALYZER_INPUT_PERFLOG_SCAN_H

#include "tracepoints/base/support.h"

#include <glib.h>

/* Of a name such as L2_NORM; 0 where the text starts with none. */
static inline size_t word_length(const char *text)
{
    return g_ascii_isupper(*text) ? strspn(text, G_CSET_A_2_Z G_CSET_DIGITS "_") : 0;
}

/* In `form`, a space matches any spaces or none, and each '#' a number below 2^32, which goes into `values`. */
static inline bool scan_form(const char **at, const char *form, uint64_t *values)
{
    const char *text = *at + strspn(*at, " ");
    for (char *end; *form; form++) {
        if (*form == ' ' || *form == '#')
            text += strspn(text, " ");
        if (*form == '#') {
            if (!g_ascii_isdigit(*text) || (*values++ = strtoull(text, &end, 10)) > UINT32_MAX)
                return false;
            text = end;
        } else if (*form != ' ' && *text++ != *form) {
            return false;
        }
    }
    *at = text;
    return true;
}

static inline bool scan_text(const char **at, const char *wanted)
{
    const char *text = *at + strspn(*at, " ");
    bool found = g_str_has_prefix(text, wanted);
    *at = found ? text + strlen(wanted) : *at;
    return found;
}

#endif
