/* NVML comes with NVIDIA's driver, so it is loaded where it is found. Each function returns 0 on success. */
#include "analyzer/input/sensors/sensors.h"

#include <dlfcn.h>

enum { CLOCK_OF_GRAPHICS = 0, CLOCK_OF_MEMORY = 2, TEMPERATURE_OF_DIE = 0 };

struct pci_info {
    char bus[16];
    unsigned numbers[5];
    char long_bus[32];
};

struct memory_info {
    unsigned version;
    unsigned long long total, reserved, free, used;
};

static struct {
    int (*init)(void);
    int (*count)(unsigned *count);
    int (*handle)(unsigned index, void **device);
    int (*pci)(void *device, struct pci_info *info);
    int (*name)(void *device, char *name, unsigned size);
    /* An older driver may lack these. */
    int (*clock)(void *device, int which, unsigned *mhz);
    int (*temperature)(void *device, int which, unsigned *celsius);
    int (*power)(void *device, unsigned *milliwatts);
    int (*energy)(void *device, unsigned long long *millijoules);
    int (*memory)(void *device, struct memory_info *info);
    int (*reasons)(void *device, unsigned long long *bits);
} nvml;

/* The bits for an idle card, and for clocks that somebody has set, are no throttling. */
static const struct {
    unsigned long long bits;
    const char *name;
} reason_names[] = {
    {0x4, "power"}, {0x8, "hardware"}, {0x10, "sync_boost"}, {0x20 | 0x40, "thermal"}, {0x80, "power_brake"}};

static void read_card(const struct card *card, struct gpu_state_event *state, GPtrArray *reasons)
{
    unsigned value;
    unsigned long long wide;
    struct memory_info memory = {.version = sizeof memory | 2U << 24};
    if (nvml.energy && !nvml.energy(card->handle, &wide))
        state->millijoules = wide;
    if (nvml.clock && !nvml.clock(card->handle, CLOCK_OF_GRAPHICS, &value))
        state->core_mhz = value;
    if (nvml.clock && !nvml.clock(card->handle, CLOCK_OF_MEMORY, &value))
        state->memory_mhz = value;
    if (nvml.temperature && !nvml.temperature(card->handle, TEMPERATURE_OF_DIE, &value))
        state->celsius = value;
    if (nvml.power && !nvml.power(card->handle, &value))
        state->milliwatts = value;
    if (nvml.memory && !nvml.memory(card->handle, &memory)) {
        state->memory_used = memory.used;
        state->memory_total = memory.total;
    }
    if (!nvml.reasons || nvml.reasons(card->handle, &wide))
        return;
    for (size_t i = 0; i < LENGTH_OF(reason_names); i++)
        if (wide & reason_names[i].bits)
            g_ptr_array_add(reasons, (void *)reason_names[i].name);
}

void nvml_find(GArray *cards)
{
    static const struct {
        void *function;
        const char *name;
    } symbols[] = {
        {&nvml.init, "nvmlInit_v2"},
        {&nvml.count, "nvmlDeviceGetCount_v2"},
        {&nvml.handle, "nvmlDeviceGetHandleByIndex_v2"},
        {&nvml.pci, "nvmlDeviceGetPciInfo_v3"},
        {&nvml.name, "nvmlDeviceGetName"},
        {&nvml.clock, "nvmlDeviceGetClockInfo"},
        {&nvml.temperature, "nvmlDeviceGetTemperature"},
        {&nvml.power, "nvmlDeviceGetPowerUsage"},
        {&nvml.energy, "nvmlDeviceGetTotalEnergyConsumption"},
        {&nvml.memory, "nvmlDeviceGetMemoryInfo_v2"},
        {&nvml.reasons, "nvmlDeviceGetCurrentClocksThrottleReasons"},
    };
    void *library = dlopen("libnvidia-ml.so.1", RTLD_NOW);
    for (size_t i = 0; library && i < LENGTH_OF(symbols); i++)
        *(void **)symbols[i].function = dlsym(library, symbols[i].name);
    unsigned count = 0;
    if (!nvml.init || !nvml.count || !nvml.handle || !nvml.pci || !nvml.name || nvml.init() || nvml.count(&count))
        return;
    for (unsigned i = 0; i < count; i++) {
        struct card card = {.read = read_card};
        struct pci_info pci = {0};
        if (nvml.handle(i, &card.handle) || nvml.name(card.handle, card.name, sizeof card.name))
            continue;
        nvml.pci(card.handle, &pci); /* a sandbox may hide it, and then the name tells the card */
        for (size_t at = 0; at < sizeof pci.bus; at++)
            card.bus[at] = g_ascii_tolower(pci.bus[at]);
        g_array_append_val(cards, card);
    }
}
