/* Which part of the input is wanted: by time, by label, and by who wrote it. */
#ifndef ANALYZER_BASE_SELECTION_H
#define ANALYZER_BASE_SELECTION_H

#include "analyzer/base/settings.h"
#include "tracepoints/profile/profile.h"

#define SECOND_NS UINT64_C(1000000000)

struct moment {
    enum { MOMENT_NONE, MOMENT_ABSOLUTE, MOMENT_AFTER_START, MOMENT_BEFORE_END } kind;
    uint64_t ns; /* from 1970, where it is absolute */
};

/* Each is a shell pattern. The ones from CRITERION_PID on need the context's description. */
enum criterion {
    CRITERION_LABEL,
    CRITERION_HOST,
    CRITERION_CONTEXT,
    CRITERION_PID,
    CRITERION_PROGRAM,
    CRITERION_DEVICE,
    CRITERION_MODEL,
    CRITERION_SETTINGS, /* as settings_match() takes it */
    CRITERION_COUNT
};

/* Zeroed, it takes everything. */
struct selection {
    struct moment since;
    struct moment until;
    const char *patterns[CRITERION_COUNT];
    unsigned phases;                 /* bit p: runs of phase p are wanted; 0 for all */
    struct settings_filter *one_set; /* NULL to take every set of settings */
};

/* Whether the text is such as 250ms, 90s, 1.5h or 30d. */
bool duration_parse(const char *text, uint64_t *ns);
/* False after saying what `option` takes. */
bool moment_parse(const char *option, const char *text, struct moment *moment);

bool selection_is_relative(const struct selection *selection);
/* Makes its moments absolute, given the input's extent. The next three need that. */
void selection_settle(struct selection *selection, uint64_t first_ns, uint64_t last_ns);

static inline bool selection_is_before(const struct selection *selection, uint64_t time_ns)
{
    return selection->since.kind && time_ns < selection->since.ns;
}

static inline bool selection_is_after(const struct selection *selection, uint64_t time_ns)
{
    return selection->until.kind && time_ns >= selection->until.ns;
}

static inline bool selection_has_time(const struct selection *selection, uint64_t time_ns)
{
    return !selection_is_before(selection, time_ns) && !selection_is_after(selection, time_ns);
}

static inline bool selection_has_phase(const struct selection *selection, const char *phase)
{
    return !selection->phases || selection->phases >> phase_named(phase) & 1;
}

bool selection_matches(const struct selection *selection, enum criterion criterion, const char *text);
/* As far as its label and its time go. */
bool selection_has_run(const struct selection *selection, const char *label, uint64_t time_ns);
/* Whether it has a pattern for `first` or a later criterion. */
bool selection_asks(const struct selection *selection, enum criterion first);
bool selection_is_narrow(const struct selection *selection);

/* Only the id counts unless the context is `described`. */
bool selection_has_context(const struct selection *selection, const struct context_event *context, bool described);

#endif
