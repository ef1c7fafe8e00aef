/* Running other programs. They are looked for on PATH, and NULL follows the last argument. */
#ifndef ANALYZER_BASE_PROCESS_H
#define ANALYZER_BASE_PROCESS_H

#include <glib.h>
#include <stdbool.h>

/* Starts a child that has our descriptors, and calls `setup` in it first. Returns 0 after saying why it could not. */
GPid process_start(const char *const *argv, GSpawnChildSetupFunc setup, void *user);

/* Runs a program for at most a minute, and returns whether it succeeded. Sets `output`, to g_free(), to what it
 * printed: its stdout if it succeeded, and else both streams or why it did not start. */
bool process_run(const char *const *argv, char **output);

/* For a forked child that must outlive us. It gets its own name and process group, so that what kills us by ours misses
 * it. It blocks all signals, and holds none of our descriptors. */
void process_detach(const char *name);

#endif
