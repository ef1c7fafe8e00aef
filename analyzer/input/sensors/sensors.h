/* Reads the sensors of this host's cards: NVIDIA's through NVML, and those of amdgpu, i915 and xe from sysfs. */
#ifndef ANALYZER_INPUT_SENSORS_SENSORS_H
#define ANALYZER_INPUT_SENSORS_SENSORS_H

#include "tracepoints/schema/events.h"

#include <glib.h>

struct card {
    char bus[32];
    char name[96];
    /* It sets the figures that it knows, and adds each reason for throttling. */
    void (*read)(const struct card *card, struct gpu_state_event *state, GPtrArray *reasons);
    void *handle; /* NVML's */
    const char *folder;
};

/* An array of struct card. `sysfs` is where that is mounted. NVML starts threads, so a process that forks must not
 * call this. */
GArray *sensors_find(const char *sysfs);

/* Its texts live for ever. False where the card is asleep, since asking would wake it. */
bool sensors_read(const char *sysfs, const struct card *card, struct gpu_state_event *state);

/* For sensors_find(). */
void nvml_find(GArray *cards);
void sysfs_find(const char *sysfs, GArray *cards);

#endif
