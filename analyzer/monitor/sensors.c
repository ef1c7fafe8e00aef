/* The latest reading of each card, as gauges and as a line for the page. */
#include "analyzer/monitor/state.h"
#include "tracepoints/base/plain_text.h"

static void add_plain_label(GString *labels, const char *name, const char *value)
{
    g_autofree char *plain = g_strndup(value, PLAIN_TEXT_MAX);
    plain_text_fix(plain);
    labels_add(labels, name, plain);
}

static char *describe(const struct gpu_state_event *state, const char *host)
{
    const struct {
        double value;
        const char *unit;
    } figures[] = {{known_or_nan(state->core_mhz), "MHz"},
                   {known_or_nan(state->milliwatts) / 1e3, "W"},
                   {known_or_nan(state->celsius), "°C"},
                   {known_or_nan(state->memory_used) / (1 << 20), "MiB in use"}};
    GString *text = g_string_new(NULL);
    g_string_printf(text, "%s at %s%s%s", state->device, state->bus, *host ? " on " : "", host);
    for (size_t i = 0; i < LENGTH_OF(figures); i++)
        if (!isnan(figures[i].value))
            g_string_append_printf(text, " · %.0f %s", figures[i].value, figures[i].unit);
    if (*state->throttled)
        g_string_append_printf(text, " · throttled: %s", state->throttled);
    plain_text_fix(text->str);
    return g_string_free(text, false);
}

static bool take_reading(void *user, const struct origin *origin, const struct gpu_state_event *state)
{
    struct monitor *monitor = user;
    const char *host = monitor->options->relay ? origin->host : "";
    g_autoptr(GString) labels = g_string_new("");
    add_plain_label(labels, "device", state->device);
    add_plain_label(labels, "bus", state->bus);
    add_plain_label(labels, "host", host);
    if (!metrics_have_room(monitor->metrics, METRIC_GPU_CORE_CLOCK, labels->str))
        return true;
    const uint64_t values[] = {figure_mul(state->core_mhz, 1000000),
                               figure_mul(state->memory_mhz, 1000000),
                               state->milliwatts,
                               state->celsius,
                               state->memory_used,
                               *state->throttled != '\0'};
    for (size_t i = 0; i < LENGTH_OF(values); i++)
        metrics_set(monitor->metrics, METRIC_GPU_CORE_CLOCK + i, labels->str, values[i]);
    g_tree_insert(monitor->cards, g_strdup(labels->str), describe(state, host));
    return true;
}

struct subscriber sensors_subscriber(struct monitor *monitor)
{
    return (struct subscriber){monitor, .gpu_state = take_reading};
}
