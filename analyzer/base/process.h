/* Child processes. Programs are looked for on PATH, and NULL follows the last argument.
 *
 * The analyzer starts no thread. It forks children that go on running its code, and such a child would wait for ever
 * for any lock that another thread held at that moment. What must run beside the main loop is a helper process. */
#ifndef ANALYZER_BASE_PROCESS_H
#define ANALYZER_BASE_PROCESS_H

#include <glib.h>
#include <stdbool.h>

/* Starts a child that has our descriptors, and calls `setup` in it first. Returns 0 after saying why it could not. */
GPid process_start(const char *const *argv, GSpawnChildSetupFunc setup, void *user);

/* Runs a program for at most a minute, and returns whether it succeeded. Sets `output`, to g_free(), to what it
 * printed: its stdout if it succeeded, and else both streams or why it did not start. */
bool process_run(const char *const *argv, char **output);

/* Forks a helper, which is killed when we end. Returns 0 in it, or -1 after saying why it could not. */
pid_t process_fork_helper(const char *name);
/* Once it has ended, says so and sets `*helper` to 0. */
bool process_helper_runs(pid_t *helper, const char *name);
/* Kills a child and waits for it. 0 and -1 stand for none. */
void process_end(pid_t child);

/* For a forked child that must outlive us. It gets its own name and process group, so that what kills us by ours misses
 * it. It blocks all signals, and holds none of our descriptors. */
void process_detach(const char *name);

#endif
