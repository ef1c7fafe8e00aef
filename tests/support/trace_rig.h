/* Real LTTng sessions around tests/programs/workload.c, and the analyzer's view of them. */
#ifndef TESTS_SUPPORT_TRACE_RIG_H
#define TESTS_SUPPORT_TRACE_RIG_H

#include "tests/support/main.h"

#include <jansson.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/types.h>

#define ALWAYS_ON "'infer:*' --loglevel=TRACE_INFO"

#define SHELL_FORMAT __attribute__((format(printf, 1, 2)))

/* Each test of such a case runs in an empty folder, with `workload` and `infer-analyze` on its PATH,
 * and the checkout in $CHECKOUT. The second also has a session daemon, and a name for its session in $SESSION. */
TCase *add_folder_case(Suite *suite, const char *name);
TCase *add_daemon_case(Suite *suite, const char *name);

/* It holds until the next command. */
struct shell_result {
    int status;
    char *out;
    char *err;
};

const struct shell_result *shell(const char *format, ...) SHELL_FORMAT;
/* Fails the test unless the command succeeds. Returns its stdout. */
const char *shell_ok(const char *format, ...) SHELL_FORMAT;

#define ASSERT_HAS(text, part) ck_assert_msg(strstr(text, part), "'%s' is not in:\n%.3000s", part, text)

/* A shell command that prints a line whenever it waits for one. */
struct paused {
    pid_t pid;
    FILE *to;
    FILE *from;
    char line[256]; /* the latest, without its newline */
};

/* The first two return when it waits; the last, when it has ended, with its status as from waitpid(). */
struct paused paused_start(const char *format, ...) SHELL_FORMAT;
void paused_resume(struct paused *paused);
int paused_finish(struct paused *paused);

/* Creates $SESSION with its output in ./trace, for the workload's process alone, since other programs
 * on the host may use libinfer. `create` and `channel` are further options of those commands. */
void session_create(const struct paused *workload, const char *create, const char *channel);
/* `events` is what follows `lttng enable-event -u`. */
void session_start(const char *events);
void session_destroy(void);
/* Starts a workload, and at its first pause a session of ALWAYS_ON events. */
struct paused session_begin(const char *create, const char *channel, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
/* Lets the workload end, which it must do well, and destroys the session. */
void session_end(struct paused *workload);
/* Starts $SESSION-NAME for the same workload, with its output in ./NAME. The test destroys it. */
void session_add(const struct paused *workload, const char *name, const char *events);
/* A whole session, around a workload whose first action is `pause`. */
void session_trace(const char *events, const char *command);

/* Whether this host's babeltrace2 is 2.1 or later. */
bool babeltrace_reads_ctf2(void);

/* The summary in JSON; it lives until the test ends. */
json_t *analyze(const char *format, ...) SHELL_FORMAT;

/* The member of `array` whose `key` is the text `value`, or NULL. */
json_t *json_find(const json_t *array, const char *key, const char *value);
/* These fail the test where there is no such thing. */
json_t *phase_of(const json_t *summary, const char *phase);
json_t *op_of(const json_t *phase, const char *key, const char *value);
long long integer_of(const json_t *object, const char *key);
const char *text_of(const json_t *object, const char *key);
const json_t *item_of(const json_t *object, const char *key, size_t index);

long long decode_runs(const json_t *summary);

void assert_json_equal(const json_t *a, const json_t *b);
/* In every phase the rows' times and the idle time make up the span. */
void assert_adds_up(const json_t *summary);
void assert_complete(const json_t *summary);
/* It is incomplete, and one warning has both parts. */
void assert_incomplete(const json_t *summary, const char *part, const char *other_part);

#endif
