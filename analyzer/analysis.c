#include "analyzer/analysis.h"

#include "analyzer/message.h"
#include "tracepoints/profile/plain.h"

#include <stdarg.h>
#include <stdlib.h>

enum { MAX_ERRORS = 20, MAX_STALL_KINDS = 64, MAX_MISSED_REASONS = 64 };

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

bool analysis_add_stall(struct analysis *analysis, const struct stall_event *event)
{
    const char *kind = event->kind;
    if (!analysis_keep(analysis, &kind))
        return false;
    size_t place = 0;
    while (place < analysis->stalls.count && analysis->stalls.items[place].kind != kind)
        place++;
    if (place == MAX_STALL_KINDS)
        return true;
    if (place == analysis->stalls.count && !LIST_ADD(analysis->stalls))
        return OUT_OF_MEMORY();
    struct stall_summary *stall = &analysis->stalls.items[place];
    stall->kind = kind;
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
    if (!analysis_keep(analysis, &reason))
        return false;
    size_t place = 0;
    while (place < analysis->missed.count && analysis->missed.items[place].reason != reason)
        place++;
    if (place == MAX_MISSED_REASONS)
        return true;
    if (place == analysis->missed.count && !LIST_ADD(analysis->missed))
        return OUT_OF_MEMORY();
    struct missed_summary *missed = &analysis->missed.items[place];
    *missed = (struct missed_summary){reason, figure_add(missed->count, count)};
    return true;
}

bool analysis_is_complete(const struct analysis *analysis)
{
    const struct loss *loss = &analysis->loss;
    return !analysis->damaged && !loss->runs && !loss->partial_runs && !loss->events && !loss->packets;
}
