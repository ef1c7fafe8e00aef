#include "analyzer/base/diagnostics.h"

#include "analyzer/base/message.h"
#include "tracepoints/base/plain_text.h"

#include <glib.h>

static void add_warning(struct diagnostics *diagnostics, const char *format, va_list args)
{
    char text[PLAIN_TEXT_MAX];
    vsnprintf(text, sizeof text, format, args);
    plain_text_fix(text);
    char **warning = LIST_ADD(diagnostics->warnings);
    need_memory(warning);
    *warning = g_strdup(text);
}

void diagnostics_warn(struct diagnostics *diagnostics, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    add_warning(diagnostics, format, args);
    va_end(args);
}

void diagnostics_damage(struct diagnostics *diagnostics, const char *format, ...)
{
    diagnostics->damaged = true;
    va_list args;
    va_start(args, format);
    add_warning(diagnostics, format, args);
    va_end(args);
}

void diagnostics_say(const struct diagnostics *diagnostics)
{
    for (size_t i = 0; i < diagnostics->warnings.count; i++)
        say("warning: %s", diagnostics->warnings.items[i]);
}

bool diagnostics_give_up(const struct diagnostics *diagnostics)
{
    for (size_t i = 0; i < diagnostics->warnings.count; i++)
        say("%s", diagnostics->warnings.items[i]);
    return FAILED("nothing is left to report");
}

bool diagnostics_are_complete(const struct diagnostics *diagnostics)
{
    const struct loss *loss = &diagnostics->loss;
    return !diagnostics->damaged && !loss->runs && !loss->partial_runs && !loss->events && !loss->packets;
}

void diagnostics_clear(struct diagnostics *diagnostics)
{
    for (size_t i = 0; i < diagnostics->warnings.count; i++)
        g_free(diagnostics->warnings.items[i]);
    g_free(diagnostics->warnings.items);
    *diagnostics = (struct diagnostics){0};
}
