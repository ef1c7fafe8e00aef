/* Options win over the environment. A bad option is an error; a bad variable only earns a warning,
 * since a typing mistake in a profiler's setting should not take a service down. */
#include "base/util.h"
#include "runtime/context.h"
#include "tracepoints/emit/budget.h"

#include <stdlib.h>
#include <strings.h>

enum { DEFAULT_PLAN_CAPACITY = 64 };

const char *infer_timing_name(infer_timing timing)
{
    static const char *const names[] = {
        [INFER_TIMING_DEFAULT] = "default", [INFER_TIMING_AUTO] = "auto", [INFER_TIMING_CLOCK] = "clock",
        [INFER_TIMING_QUERY] = "query",     [INFER_TIMING_OFF] = "off",
    };
    return NAME_OF(names, timing);
}

static const char *variable(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

static infer_timing timing_from_environment(void)
{
    const char *value = variable("INFER_TIMING");
    if (!value)
        return INFER_TIMING_AUTO;
    for (infer_timing timing = INFER_TIMING_AUTO; timing <= INFER_TIMING_OFF; timing++)
        if (strcasecmp(value, infer_timing_name(timing)) == 0)
            return timing;
    log_message(INFER_LOG_WARNING, "INFER_TIMING is '%s', not auto, clock, query or off; using auto", value);
    return INFER_TIMING_AUTO;
}

static bool is_percentage(double value)
{
    return value > 0 && value <= 100;
}

static double budget_from_environment(void)
{
    const char *value = variable(BUDGET_VARIABLE);
    double percent = DEFAULT_BUDGET_PERCENT;
    if (value && !budget_parse(value, &percent))
        log_message(INFER_LOG_WARNING, BUDGET_COMPLAINT, value, DEFAULT_BUDGET_PERCENT);
    return percent;
}

static infer_status resolve_fusion(const char *option, struct settings *settings)
{
    settings->fusion_text = option ? option : variable("INFER_FUSION");
    if (settings->fusion_text) {
        infer_status status = fusion_set_parse(settings->fusion_text, &settings->fusions);
        if (status == INFER_OK || option)
            return status;
        log_message(INFER_LOG_WARNING, "INFER_FUSION: %s; using on", infer_last_error());
    }
    settings->fusion_text = "on";
    settings->fusions = FUSION_SET_ALL;
    return INFER_OK;
}

infer_status settings_resolve(const infer_context_options *options, struct settings *settings)
{
    if ((unsigned)options->timing > INFER_TIMING_OFF)
        return FAIL(INFER_ERROR_ARGUMENT, "%d is not a timing method", (int)options->timing);
    if (options->trace_budget != 0 && !is_percentage(options->trace_budget))
        return FAIL(INFER_ERROR_ARGUMENT, "trace_budget is %g, not a percentage", options->trace_budget);
    settings->timing = options->timing != INFER_TIMING_DEFAULT ? options->timing : timing_from_environment();
    settings->trace_budget = (options->trace_budget != 0 ? options->trace_budget : budget_from_environment()) / 100;
    settings->plan_capacity = options->plan_capacity ? options->plan_capacity : DEFAULT_PLAN_CAPACITY;
    return resolve_fusion(options->fusion, settings);
}
