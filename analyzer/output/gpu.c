#include "analyzer/output/gpu.h"

#include "tracepoints/table/units.h"

#include <glib.h>

const struct column gpu_columns[] = {
    {"joules_per_token", NULL, MEMBER(struct gpu_figures, joules_per_token)},
    {"watts", NULL, MEMBER(struct gpu_figures, watts)},
    {"core_mhz", NULL, MEMBER(struct gpu_figures, core_mhz)},
    {"memory_mhz", NULL, MEMBER(struct gpu_figures, memory_mhz)},
    {"throttled_share", NULL, MEMBER(struct gpu_figures, throttled_share)},
    {"throttled", NULL, MEMBER(struct gpu_figures, throttled)},
    {0},
};

char *gpu_text(const struct gpu_use *use)
{
    struct gpu_figures gpu = gpu_figures(use);
    GString *text = g_string_new("");
    if (gpu.joules_per_token > 0)
        g_string_append_printf(text, "%.*f J a token at ", decimals_for(gpu.joules_per_token), gpu.joules_per_token);
    if (gpu.watts > 0)
        g_string_append_printf(text, "%.0f W", gpu.watts);
    if (gpu.core_mhz > 0)
        g_string_append_printf(text, "%s%.0f MHz", text->len ? ", " : "", gpu.core_mhz);
    if (gpu.throttled_share > 0)
        g_string_append_printf(text, "%sthrottled for %s in %.0f%% of the time", text->len ? ", " : "", gpu.throttled,
                               ceil(gpu.throttled_share * 100));
    return g_string_free(text, false);
}
