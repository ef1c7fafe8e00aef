#include "analyzer/analysis.h"

#include "analyzer/message.h"
#include "tracepoints/profile/plain.h"

#include <stdarg.h>
#include <stdlib.h>

enum { MAX_ERRORS = 20, MAX_KINDS = 64 };

bool analysis_init(struct analysis *analysis, unsigned groupings, unsigned phases)
{
    *analysis = (struct analysis){.profile = profile_create(groupings), .phases = phases};
    return analysis->profile || OUT_OF_MEMORY();
}

void analysis_clear(struct analysis *analysis)
{
    profile_free(analysis->profile);
    free(analysis->contexts.items);
    free(analysis->stalls.items);
    free(analysis->missed.items);
    free(analysis->errors.items);
    free(analysis->warnings.items);
}

bool analysis_keep(struct analysis *analysis, const char **text)
{
    *text = plain_text_add(&analysis->profile->strings, *text ? *text : "");
    return *text || OUT_OF_MEMORY();
}

static bool add_warning(struct analysis *analysis, const char *format, va_list args)
{
    char text[PLAIN_TEXT_MAX];
    vsnprintf(text, sizeof text, format, args);
    const char **warning = LIST_ADD(analysis->warnings);
    if (warning)
        *warning = plain_text_add(&analysis->profile->strings, text);
    return (warning && *warning) || OUT_OF_MEMORY();
}

bool analysis_warn(struct analysis *analysis, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    bool ok = add_warning(analysis, format, args);
    va_end(args);
    return ok;
}

bool analysis_damage(struct analysis *analysis, const char *format, ...)
{
    analysis->damaged = true;
    va_list args;
    va_start(args, format);
    bool ok = add_warning(analysis, format, args);
    va_end(args);
    return ok;
}

bool analysis_give_up(const struct analysis *analysis)
{
    for (size_t i = 0; i < analysis->warnings.count; i++)
        say("%s", analysis->warnings.items[i]);
    return FAILED("nothing is left to report");
}

/* Each item of such a list begins with its kind. */
_Static_assert(offsetof(struct stall_summary, kind) == 0, "see find_kind()");
_Static_assert(offsetof(struct missed_summary, reason) == 0, "see find_kind()");

#define FIND_KIND(analysis, list, kind, place)                                                                         \
    find_kind(analysis, &(list).items, &(list).count, &(list).capacity, sizeof *(list).items, kind, place)

/* Gives the place of that kind's item, which it adds if need be; or MAX_KINDS, where the list is full. */
static bool find_kind(struct analysis *analysis, void *items, size_t *count, size_t *capacity, size_t item_size,
                      const char *kind, size_t *place)
{
    if (!analysis_keep(analysis, &kind))
        return false;
    if (!list_grow(items, capacity, *count + 1, item_size))
        return OUT_OF_MEMORY();
    char *item;
    memcpy(&item, items, sizeof item);
    for (*place = 0; *place < *count; ++*place, item += item_size)
        if (memcmp(item, &kind, sizeof kind) == 0)
            return true;
    if (*count < MAX_KINDS) {
        memcpy(memset(item, 0, item_size), &kind, sizeof kind);
        ++*count;
    }
    return true;
}

bool analysis_add_stall(struct analysis *analysis, const struct stall_event *event)
{
    size_t place;
    if (!FIND_KIND(analysis, analysis->stalls, event->kind, &place))
        return false;
    if (place == MAX_KINDS)
        return true;
    struct stall_summary *stall = &analysis->stalls.items[place];
    stall->count++;
    stall->total_ns = figure_add(stall->total_ns, event->duration_ns);
    stall->bytes = figure_add(stall->bytes, event->bytes);
    if (stall->longest && event->duration_ns <= stall->longest_ns)
        return true;
    stall->longest_ns = event->duration_ns;
    stall->longest = event->what;
    return analysis_keep(analysis, &stall->longest);
}

bool analysis_add_error(struct analysis *analysis, const struct error_event *event)
{
    if (analysis->error_count++ >= MAX_ERRORS)
        return true;
    struct error_event *error = LIST_ADD(analysis->errors);
    if (!error)
        return OUT_OF_MEMORY();
    *error = *event;
    return analysis_keep(analysis, &error->status) && analysis_keep(analysis, &error->message);
}

bool analysis_add_missed(struct analysis *analysis, const char *reason, uint64_t count)
{
    size_t place;
    if (!FIND_KIND(analysis, analysis->missed, reason, &place))
        return false;
    if (place < MAX_KINDS)
        analysis->missed.items[place].count = figure_add(analysis->missed.items[place].count, count);
    return true;
}

bool analysis_is_complete(const struct analysis *analysis)
{
    const struct loss *loss = &analysis->loss;
    return !analysis->damaged && !loss->runs && !loss->partial_runs && !loss->events && !loss->packets;
}
