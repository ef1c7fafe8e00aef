/* A context's settings: a text of "name=value", joined by ';'. */
#ifndef ANALYZER_BASE_SETTINGS_H
#define ANALYZER_BASE_SETTINGS_H

#include "analyzer/base/diagnostics.h"

#include <glib.h>

struct setting {
    char *name;
    char *value;
};

/* An array of struct setting. A part with no '=' is a name with an empty value. */
GArray *settings_parse(const char *settings);
/* NULL where it has none of that name. */
const char *settings_find(const GArray *settings, const char *name);

/* `patterns` is such as "batch=512,cache_k=q*". Each must match one of the settings. */
bool settings_match(const char *settings, const char *patterns);

/* Tells a set of settings from the others of `all`, in the form that settings_match() takes. The caller frees it. */
char *settings_title(const char *settings, const char *const *all, size_t count);

/* For a command that has room for one set of settings: it takes the first, and notes the others. */
struct settings_filter {
    GPtrArray *sets; /* the one that is taken comes first; NULL while there is none */
};

/* Call it for each context that has a run to count. A NULL filter takes all. */
bool settings_filter_takes(struct settings_filter *filter, const char *settings);
/* Warns of what was left out, and empties the filter. */
void settings_filter_finish(struct settings_filter *filter, struct diagnostics *diagnostics);

#endif
