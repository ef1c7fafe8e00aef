#include "analyzer/base/selection.h"

#include "analyzer/base/message.h"

#include <ctype.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <stdlib.h>
#include <time.h>

/* Passes over a point and its digits, if there is one. */
static uint64_t read_fraction(const char **text, uint64_t unit_ns)
{
    uint64_t ns = 0;
    if (**text == '.')
        for (++*text; isdigit((unsigned char)**text); ++*text)
            ns += (uint64_t)(**text - '0') * (unit_ns /= 10);
    return ns;
}

bool duration_parse(const char *text, uint64_t *ns)
{
    static const struct {
        const char *name;
        uint64_t ns;
    } units[] = {{"", SECOND_NS},       {"ms", SECOND_NS / 1000}, {"s", SECOND_NS},
                 {"m", 60 * SECOND_NS}, {"h", 3600 * SECOND_NS},  {"d", 86400 * SECOND_NS}};
    const char *unit = text + strspn(text, "0123456789.");
    for (size_t i = 0; isdigit((unsigned char)*text) && i < LENGTH_OF(units); i++) {
        if (strcmp(unit, units[i].name) != 0)
            continue;
        char *end;
        *ns = figure_mul(strtoull(text, &end, 10), units[i].ns);
        const char *rest = end;
        *ns = figure_add(*ns, read_fraction(&rest, units[i].ns));
        return rest == unit && *ns != FIGURE_UNKNOWN;
    }
    return false;
}

static bool parse_date(const char *text, uint64_t *ns)
{
    struct tm date = {.tm_isdst = -1};
    const char *rest = strptime(text, "%Y-%m-%d", &date);
    if (rest && (*rest == 'T' || *rest == ' '))
        rest = strptime(rest + 1, "%H:%M", &date);
    if (rest && *rest == ':')
        rest = strptime(rest, ":%S", &date);
    if (!rest)
        return false;
    uint64_t fraction = read_fraction(&rest, SECOND_NS);
    struct tm zone = {0};
    bool local = !*rest;
    if (!local)
        rest = strcmp(rest, " UTC") == 0 ? "" : strptime(rest, "%z", &zone);
    int day = date.tm_mday;
    time_t seconds = local ? mktime(&date) : timegm(&date) - zone.tm_gmtoff;
    *ns = figure_add(figure_mul((uint64_t)seconds, SECOND_NS), fraction);
    return rest && !*rest && date.tm_mday == day && *ns != FIGURE_UNKNOWN;
}

bool moment_parse(const char *option, const char *text, struct moment *moment)
{
    moment->kind = *text == '+' ? MOMENT_AFTER_START : *text == '-' ? MOMENT_BEFORE_END : MOMENT_ABSOLUTE;
    bool counted = moment->kind != MOMENT_ABSOLUTE || *text == '@';
    return (counted ? duration_parse(text + 1, &moment->ns) : parse_date(text, &moment->ns)) ||
           FAILED("%s takes a time such as '2030-01-31 14:05:00.25', @SECONDS from 1970, +90s from the trace's start "
                  "or -5m from its end, not '%s'",
                  option, text);
}

bool selection_is_relative(const struct selection *selection)
{
    return selection->since.kind > MOMENT_ABSOLUTE || selection->until.kind > MOMENT_ABSOLUTE;
}

static void settle(struct moment *moment, uint64_t first_ns, uint64_t last_ns)
{
    if (moment->kind == MOMENT_AFTER_START)
        *moment = (struct moment){MOMENT_ABSOLUTE, figure_add(first_ns, moment->ns)};
    else if (moment->kind == MOMENT_BEFORE_END)
        *moment = (struct moment){MOMENT_ABSOLUTE, last_ns - min_u64(last_ns, moment->ns)};
}

void selection_settle(struct selection *selection, uint64_t first_ns, uint64_t last_ns)
{
    settle(&selection->since, first_ns, last_ns);
    settle(&selection->until, first_ns, last_ns);
}

/* A name is its own pattern too, whatever brackets it has. */
bool selection_matches(const struct selection *selection, enum criterion criterion, const char *text)
{
    const char *pattern = selection->patterns[criterion];
    if (pattern && criterion == CRITERION_SETTINGS)
        return settings_match(text, pattern);
    return !pattern || strcmp(pattern, text) == 0 || (*text && fnmatch(pattern, text, 0) == 0);
}

bool selection_has_run(const struct selection *selection, const char *label, uint64_t time_ns)
{
    return selection_has_time(selection, time_ns) && selection_matches(selection, CRITERION_LABEL, label);
}

bool selection_asks(const struct selection *selection, enum criterion first)
{
    for (enum criterion criterion = first; criterion < CRITERION_COUNT; criterion++)
        if (selection->patterns[criterion])
            return true;
    return false;
}

bool selection_is_narrow(const struct selection *selection)
{
    return selection->since.kind || selection->until.kind || selection_asks(selection, CRITERION_LABEL);
}

bool selection_has_context(const struct selection *selection, const struct context_event *context, bool described)
{
    char id[24];
    char pid[16];
    snprintf(id, sizeof id, "%016" PRIx64, context->context);
    snprintf(pid, sizeof pid, "%" PRId32, context->pid);
    const char *start = selection->patterns[CRITERION_CONTEXT]; /* tables of runs show no more than that */
    bool named = start && *start && strncasecmp(id, start, strlen(start)) == 0;
    return (named || selection_matches(selection, CRITERION_CONTEXT, id)) &&
           (!described || (selection_matches(selection, CRITERION_PID, pid) &&
                           selection_matches(selection, CRITERION_PROGRAM, context->program) &&
                           selection_matches(selection, CRITERION_DEVICE, context->device) &&
                           selection_matches(selection, CRITERION_MODEL, context->model) &&
                           selection_matches(selection, CRITERION_SETTINGS, context->settings)));
}
