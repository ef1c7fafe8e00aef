/* What the user should know beside the figures: warnings, and what was lost. Every stage may add to it. */
#ifndef ANALYZER_BASE_DIAGNOSTICS_H
#define ANALYZER_BASE_DIAGNOSTICS_H

#include "tracepoints/table/page.h"

struct loss {
    uint64_t runs;           /* that happened, and are in no figure */
    uint64_t undefined_runs; /* those of them whose plan is not in the trace */
    uint64_t partial_runs;   /* known from detail events that lack some steps */
    uint64_t events;         /* these two are what LTTng reports */
    uint64_t packets;
};

/* Zeroed, it is empty. */
struct diagnostics {
    LIST(char *) warnings; /* plain text */
    struct loss loss;
    bool damaged;
    bool has_other_settings; /* runs were left out for theirs */
};

void diagnostics_warn(struct diagnostics *diagnostics, const char *format, ...) PRINTF_LIKE(2);
/* A warning that makes the result incomplete. */
void diagnostics_damage(struct diagnostics *diagnostics, const char *format, ...) PRINTF_LIKE(2);
/* On stderr, for a format that has no place for them. */
void diagnostics_say(const struct diagnostics *diagnostics);
/* Where nothing could be read, the warnings are the reason. Says them, and returns false. */
bool diagnostics_give_up(const struct diagnostics *diagnostics);
bool diagnostics_are_complete(const struct diagnostics *diagnostics);
void diagnostics_clear(struct diagnostics *diagnostics);

#endif
