/* Which rows a report shows, and in what order. Sums and shares never depend on it. */
#ifndef TRACEPOINTS_PROFILE_CHOICE_H
#define TRACEPOINTS_PROFILE_CHOICE_H

#include "tracepoints/profile/profile.h"

#include <regex.h>

/* Names go up; all else goes down. */
enum sort_key {
    SORT_DEFAULT,
    SORT_TOTAL,
    SORT_COUNT,
    SORT_NAME,
    SORT_MEAN,
    SORT_P99,
    SORT_FLOPS,
    SORT_BYTES,
    SORT_CHANGE,
    SORT_PERCENT,
    SORT_TIME,
    SORT_EXCESS,
    SORT_GAP,
    SORT_TOKENS,
    SORT_KEY_COUNT
};

extern const char *const sort_key_names[SORT_KEY_COUNT];

/* Zeroed, it shows every row in the report's own order. */
struct row_choice {
    enum sort_key sort;
    uint64_t top;          /* of each table; 0 for all */
    const regex_t *filter; /* NULL for none */
};

bool choice_takes_text(const struct row_choice *choice, const char *text);
/* The filter sees the name, type, role, shape, members, kernel and tensor, in this order, parted by spaces. */
bool choice_takes_label(const struct row_choice *choice, const struct step_label *label);

static inline size_t choice_limit(const struct row_choice *choice, size_t count)
{
    return choice->top && choice->top < count ? (size_t)choice->top : count;
}

/* A phase's figures, and those of its chosen rows. It holds until the profile changes. */
struct phase_table {
    enum phase phase;
    enum grouping by;
    const struct phase_profile *sums;
    struct phase_figures totals;
    struct row_figures *rows; /* to free(); NULL without memory */
    size_t count;
    size_t all; /* the rows that there are */
};

struct phase_table profile_table(struct profile *profile, enum phase phase, enum grouping by,
                                 const struct row_choice *choice);

#endif
