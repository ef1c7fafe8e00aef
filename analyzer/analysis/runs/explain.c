#include "analyzer/analysis/runs/explain.h"

#include <inttypes.h>
#include <stdarg.h>
#include <time.h>

const struct part_name part_names[PART_COUNT] = {
    [PART_STALLS] = {"stalls", "traced stalls"},
    [PART_GAP] = {"host_gap", "host gap"},
    [PART_STEPS] = {"steps", "steps"},
    [PART_IDLE] = {"idle", "idle between steps"},
    [PART_WAIT] = {"submit_and_wait", "submit and wait"},
};

static float step_excess(const struct comparison *comparison, uint32_t place)
{
    return comparison->run->steps[place] - comparison->step_medians[place];
}

static void find_worst_steps(const struct comparison *comparison, struct explanation *result)
{
    for (uint32_t step = 0; step < comparison->names->count; step++) {
        float excess = step_excess(comparison, step);
        if (!(excess > 0))
            continue;
        result->slow_steps += excess > comparison->step_medians[step] / 4;
        size_t place = result->worst_count;
        if (place < WORST_STEPS)
            result->worst_count++;
        else if (excess <= step_excess(comparison, result->worst[--place]))
            continue;
        for (; place && step_excess(comparison, result->worst[place - 1]) < excess; place--)
            result->worst[place] = result->worst[place - 1];
        result->worst[place] = step;
    }
}

struct explanation explain(const struct comparison *comparison)
{
    struct explanation result = {0};
    const int64_t *excess = comparison->part_excess_ns;
    for (enum run_part part = 0; part < PART_COUNT && comparison->excess_ns > 0; part++) {
        if (excess[part] <= comparison->excess_ns / 10)
            continue;
        size_t place = result.cause_count++;
        for (; place && excess[result.causes[place - 1]] < excess[part]; place--)
            result.causes[place] = result.causes[place - 1];
        result.causes[place] = part;
    }
    if (comparison->step_medians)
        find_worst_steps(comparison, &result);
    return result;
}

PRINTF_LIKE(2) static void append(char *text, const char *format, ...)
{
    size_t length = strlen(text);
    va_list args;
    va_start(args, format);
    vsnprintf(text + length, PAGE_LINE_MAX - length, format, args);
    va_end(args);
}

static void append_steps(char *text, const struct comparison *comparison, const struct explanation *explanation)
{
    if (!explanation->worst_count)
        return;
    const struct step_name *step = &comparison->names->steps[explanation->worst[0]];
    append(text, " (");
    if (explanation->slow_steps > 1)
        append(text, "%u of %u slow, most ", explanation->slow_steps, comparison->names->count);
    append(text, "%s%s%s", step->name, *step->role ? " " : "", step->role);
    if (step->layer >= 0)
        append(text, " in layer %d", step->layer);
    append(text, " +%s)", duration_text((uint64_t)step_excess(comparison, explanation->worst[0])).text);
}

static void append_stalls(char *text, const struct run *run)
{
    append(text, " (");
    if (run->stalls > 1)
        append(text, "%u, longest ", run->stalls);
    bool named = *run->stall_what && run->stall_what != run->stall_kind;
    append(text, "%s%s%s)", run->stall_kind, named ? " " : "", named ? run->stall_what : "");
}

void explain_in_words(const struct comparison *comparison, char text[PAGE_LINE_MAX])
{
    struct explanation explanation = explain(comparison);
    *text = '\0';
    for (size_t i = 0; i < explanation.cause_count; i++) {
        enum run_part part = explanation.causes[i];
        append(text, "%s%s +%s", i ? "; " : "", part_names[part].words,
               duration_text((uint64_t)comparison->part_excess_ns[part]).text);
        if (part == PART_STALLS)
            append_stalls(text, comparison->run);
        if (part == PART_STEPS)
            append_steps(text, comparison, &explanation);
    }
}

struct short_text clock_text(uint64_t ns)
{
    struct short_text result;
    struct tm utc;
    gmtime_r(&(time_t){(time_t)(ns / 1000000000)}, &utc);
    size_t length = strftime(result.text, sizeof result.text, "%F %T", &utc);
    snprintf(result.text + length, sizeof result.text - length, ".%03u", (unsigned)(ns / 1000000 % 1000));
    return result;
}

struct short_text run_name(uint64_t context, uint64_t number)
{
    struct short_text result;
    snprintf(result.text, sizeof result.text, "%06" PRIx64 ":%" PRIu64, context >> 40, number);
    return result;
}
