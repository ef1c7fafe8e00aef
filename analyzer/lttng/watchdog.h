/* A process that bounds what a session writes while its owner is dead, stuck or behind.
 *
 * A trigger could do that inside the daemon, but LTTng 2.13.9's crashes where a trigger on rotations is set anew. */
#ifndef ANALYZER_LTTNG_WATCHDOG_H
#define ANALYZER_LTTNG_WATCHDOG_H

#include <stdint.h>
#include <sys/types.h>

/* The sessions write below `folder`, and their names begin with its name. */
struct watchdog {
    const char *folder;
    uint64_t most_bytes;
    pid_t pid;
};

/* Call it every few seconds. Without that, the watchdog closes chunks by size, and stops the sessions once the folder
 * is full. It starts one if ours has ended, and an earlier owner's then ends. */
void watchdog_feed(struct watchdog *watchdog);
void watchdog_stop(struct watchdog *watchdog);

#endif
