/* A libnvidia-ml.so.1 with one card, whose name is $NVML_NAME. It draws 250 W, and is throttled for the
 * reasons whose bits are in $NVML_REASONS. It lacks the function for memory, as an old driver does. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

/* NOLINTBEGIN(readability-non-const-parameter, misc-unused-parameters) */
#pragma GCC visibility push(default)
#pragma GCC diagnostic ignored "-Wmissing-prototypes"
#pragma GCC diagnostic ignored "-Wunused-parameter"

int nvmlInit_v2(void)
{
    return 0;
}

int nvmlDeviceGetCount_v2(unsigned *count)
{
    *count = 1;
    return 0;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, void **device)
{
    return 0;
}

int nvmlDeviceGetPciInfo_v3(void *device, char *bus)
{
    snprintf(bus, 16, "0000:AB:00.0");
    return 0;
}

int nvmlDeviceGetName(void *device, char *name, unsigned size)
{
    snprintf(name, size, "%s", getenv("NVML_NAME") ? getenv("NVML_NAME") : "card");
    return 0;
}

int nvmlDeviceGetClockInfo(void *device, int which, unsigned *mhz)
{
    *mhz = which == 0 ? 1410 : which == 2 ? 2619 : 1;
    return 0;
}

int nvmlDeviceGetTemperature(void *device, int which, unsigned *celsius)
{
    return 3; /* not supported */
}

int nvmlDeviceGetPowerUsage(void *device, unsigned *milliwatts)
{
    *milliwatts = 250000;
    return 0;
}

int nvmlDeviceGetTotalEnergyConsumption(void *device, unsigned long long *millijoules)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    *millijoules = (unsigned long long)now.tv_sec * 250000 + (unsigned long long)now.tv_nsec / 4000;
    return 0;
}

int nvmlDeviceGetCurrentClocksThrottleReasons(void *device, unsigned long long *bits)
{
    const char *reasons = getenv("NVML_REASONS");
    *bits = reasons ? strtoull(reasons, NULL, 0) : 0;
    return 0;
}
/* NOLINTEND(readability-non-const-parameter, misc-unused-parameters) */
