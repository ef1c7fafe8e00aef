#include "analyzer/input/sensors/sensors.h"

GArray *sensors_find(const char *sysfs)
{
    GArray *cards = g_array_new(false, false, sizeof(struct card));
    nvml_find(cards);
    sysfs_find(sysfs, cards);
    return cards;
}

bool sensors_read(const char *sysfs, const struct card *card, struct gpu_state_event *state)
{
    g_autofree char *path = g_strdup_printf("%s/bus/pci/devices/%s/power/runtime_status", sysfs, card->bus);
    g_autofree char *status = NULL;
    if (g_file_get_contents(path, &status, NULL, NULL) && g_str_has_prefix(status, "suspend"))
        return false;
    const uint64_t none = FIGURE_UNKNOWN;
    *state = (struct gpu_state_event){.bus = g_intern_string(card->bus),
                                      .device = g_intern_string(card->name),
                                      .time_ns = (uint64_t)g_get_monotonic_time() * 1000,
                                      .core_mhz = none,
                                      .memory_mhz = none,
                                      .milliwatts = none,
                                      .millijoules = none,
                                      .celsius = none,
                                      .memory_used = none,
                                      .memory_total = none};
    g_autoptr(GPtrArray) reasons = g_ptr_array_new();
    card->read(card, state, reasons);
    g_ptr_array_add(reasons, NULL);
    g_autofree char *throttled = g_strjoinv(",", (char **)reasons->pdata);
    state->throttled = g_intern_string(throttled);
    return true;
}
