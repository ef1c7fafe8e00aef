/* What differs between two inputs besides their times. */
#ifndef ANALYZER_ANALYSIS_DIFF_DIFFERENCES_H
#define ANALYZER_ANALYSIS_DIFF_DIFFERENCES_H

#include "analyzer/analysis/diff/samples.h"

enum side { BEFORE, AFTER, SIDES };

/* A property or setting of the contexts, or the state of their card. */
struct difference {
    const char *name;
    struct names values[SIDES];
};

/* Zeroed, it is empty. */
struct differences {
    struct difference items[64];
    size_t count;
};

/* Each summary has one set of settings. `before` keeps the new texts. */
void differences_find(struct differences *differences, struct summary *before, const struct summary *after);
/* Unless its values are the same, or there is no room. */
void differences_add(struct differences *differences, struct difference difference);

/* labels.c: an empty text is not added, and a list without any cannot be said to differ. */
void names_add(struct names *names, const char *text);
bool names_differ(const struct names *a, const struct names *b);
/* The caller frees it. */
char *names_text(const struct names *names);

#endif
