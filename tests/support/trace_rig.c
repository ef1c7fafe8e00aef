#include "tests/support/trace_rig.h"

#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { COMMAND_MAX = 4096 };

#define FORMAT_COMMAND(command, format)                                                                                \
    char command[COMMAND_MAX];                                                                                         \
    va_list args;                                                                                                      \
    va_start(args, format);                                                                                            \
    vsnprintf(command, sizeof(command), format, args);                                                                 \
    va_end(args)

static char root[64];
static char origin[PATH_MAX];
static struct paused keeper;
static json_t *summaries;

static pid_t spawn_shell(const char *command, int in, int out, int err)
{
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, in, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&files, out, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&files, err, STDERR_FILENO);
    pid_t pid;
    ck_assert_int_eq(posix_spawn(&pid, "/bin/sh", &files, NULL, (char *[]){"sh", "-c", (char *)command, NULL}, environ),
                     0);
    posix_spawn_file_actions_destroy(&files);
    return pid;
}

static char *read_and_close(FILE *file)
{
    char *text = NULL;
    size_t size = 0;
    rewind(file);
    if (getdelim(&text, &size, '\0', file) < 0) {
        free(text);
        text = strdup("");
    }
    fclose(file);
    return text;
}

const struct shell_result *shell(const char *format, ...)
{
    static struct shell_result result;
    FORMAT_COMMAND(command, format);
    FILE *in = fopen("/dev/null", "re");
    FILE *out = tmpfile();
    FILE *err = tmpfile();
    ck_assert(in && out && err);
    int status;
    waitpid(spawn_shell(command, fileno(in), fileno(out), fileno(err)), &status, 0);
    fclose(in);
    free(result.out);
    free(result.err);
    result =
        (struct shell_result){WIFEXITED(status) ? WEXITSTATUS(status) : -1, read_and_close(out), read_and_close(err)};
    return &result;
}

const char *shell_ok(const char *format, ...)
{
    FORMAT_COMMAND(command, format);
    const struct shell_result *result = shell("%s", command);
    ck_assert_msg(result->status == 0, "`%.900s` gave status %d:\n%.2000s", command, result->status, result->err);
    return result->out;
}

static void await_line(struct paused *paused)
{
    ck_assert_msg(fgets(paused->line, sizeof paused->line, paused->from), "the command ended instead of pausing");
    paused->line[strcspn(paused->line, "\n")] = '\0';
}

struct paused paused_start(const char *format, ...)
{
    FORMAT_COMMAND(command, format);
    int in[2] = {-1, -1};
    int out[2] = {-1, -1};
    ck_assert(pipe2(in, O_CLOEXEC) == 0 && pipe2(out, O_CLOEXEC) == 0);
    struct paused paused = {spawn_shell(command, in[0], out[1], STDERR_FILENO), fdopen(in[1], "w"), fdopen(out[0], "r"),
                            ""};
    close(in[0]);
    close(out[1]);
    await_line(&paused);
    return paused;
}

void paused_resume(struct paused *paused)
{
    fputc('\n', paused->to);
    fflush(paused->to);
    await_line(paused);
}

int paused_finish(struct paused *paused)
{
    fclose(paused->to);
    while (fgetc(paused->from) != EOF)
        continue;
    fclose(paused->from);
    int status;
    waitpid(paused->pid, &status, 0);
    return status;
}

/* Under /tmp, since the paths of LTTng's sockets must be short. */
static void make_root(void)
{
    static bool path_is_set;
    char self[PATH_MAX];
    char *path = NULL;
    ck_assert(realpath("/proc/self/exe", self) && getcwd(origin, sizeof origin));
    const char *tests = dirname(self);
    ck_assert(asprintf(&path, "%s:%s/../bin:%s", tests, tests, getenv("PATH")) > 0);
    if (!path_is_set)
        setenv("PATH", path, true);
    path_is_set = true;
    free(path);
    snprintf(root, sizeof root, "/tmp/infer-test-XXXXXX");
    ck_assert(mkdtemp(root));
    setenv("CHECKOUT", origin, true);
    setenv("LTTNG_HOME", root, true);
    setenv("LTTNG_UST_REGISTER_TIMEOUT", "60000", true);
    static const char *const settings[] = {"INFER_FUSION", "INFER_TIMING", "INFER_TRACE_BUDGET", "INFER_PERF_LOGGER",
                                           "INFER_PERF_LOGGER_FREQUENCY"};
    for (size_t i = 0; i < sizeof settings / sizeof *settings; i++)
        unsetenv(settings[i]);
}

static void remove_root(void)
{
    ck_assert(chdir(origin) == 0); /* a test that failed without a fork has not come back */
    shell("rm -rf %s", root);
}

static void enter_folder(void)
{
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%s/XXXXXX", root);
    ck_assert(mkdtemp(folder) && chdir(folder) == 0);
    summaries = json_array();
}

static void leave_folder(void)
{
    json_decref(summaries);
    ck_assert(chdir(origin) == 0);
}

TCase *add_folder_case(Suite *suite, const char *name)
{
    TCase *tcase = add_case(suite, name);
    tcase_add_unchecked_fixture(tcase, make_root, remove_root);
    tcase_add_checked_fixture(tcase, enter_folder, leave_folder);
    return tcase;
}

/* A recording of a command that only waits provides a daemon, and stops it only if nobody else uses it. */
static void start_daemon(void)
{
    make_root();
    keeper = paused_start("exec infer-analyze record -- sh -c 'echo \"$LTTNG_HOME\"; read line' 2>%s/keeper.log", root);
    setenv("LTTNG_HOME", keeper.line, true);
    setenv("SESSION", strrchr(root, '/') + 1, true);
}

static void remove_session(void)
{
    shell("lttng --no-sessiond destroy $SESSION"); /* a failed test leaves it behind */
}

static void stop_daemon(void)
{
    remove_session();
    paused_finish(&keeper);
    remove_root();
}

TCase *add_daemon_case(Suite *suite, const char *name)
{
    TCase *tcase = add_case(suite, name);
    tcase_add_unchecked_fixture(tcase, start_daemon, stop_daemon);
    tcase_add_checked_fixture(tcase, enter_folder, leave_folder);
    tcase_add_checked_fixture(tcase, remove_session, NULL);
    return tcase;
}

/* The channel comes first: where `track` does, LTTng 2.16 makes every buffer per process. */
void session_create(const struct paused *workload, const char *create, const char *channel)
{
    shell_ok("lttng --no-sessiond create $SESSION --output=\"$PWD/trace\" %s &&"
             "lttng enable-channel -u -s $SESSION %s main && lttng track -u -s $SESSION --vpid=%s",
             create, channel, workload->line);
}

void session_start(const char *events)
{
    shell_ok("lttng enable-event -u -s $SESSION -c main %s && lttng start $SESSION", events);
}

void session_destroy(void)
{
    shell_ok("lttng destroy $SESSION");
}

struct paused session_begin(const char *create, const char *channel, const char *format, ...)
{
    FORMAT_COMMAND(command, format);
    struct paused workload = paused_start("%s", command);
    session_create(&workload, create, channel);
    session_start(ALWAYS_ON);
    return workload;
}

void session_end(struct paused *workload)
{
    ck_assert_int_eq(paused_finish(workload), 0);
    session_destroy();
}

void session_add(const struct paused *workload, const char *name, const char *events)
{
    shell_ok("s=$SESSION-%s; lttng --no-sessiond create $s --output=\"$PWD/%s\" && lttng enable-event -u -s $s %s &&"
             "lttng track -u -s $s --vpid=%s && lttng start $s",
             name, name, events, workload->line);
}

void session_trace(const char *events, const char *command)
{
    struct paused workload = paused_start("%s", command);
    session_create(&workload, "", "");
    session_start(events);
    session_end(&workload);
}

json_t *analyze(const char *format, ...)
{
    FORMAT_COMMAND(arguments, format);
    json_error_t error;
    json_t *summary = json_loads(shell_ok("infer-analyze %s --format json", arguments), 0, &error);
    ck_assert_msg(summary, "the summary is not JSON: %s", error.text);
    json_array_append_new(summaries, summary);
    return summary;
}

json_t *json_find(const json_t *array, const char *key, const char *value)
{
    for (size_t i = 0; i < json_array_size(array); i++) {
        const char *text = json_string_value(json_object_get(json_array_get(array, i), key));
        if (text && strcmp(text, value) == 0)
            return json_array_get(array, i);
    }
    return NULL;
}

json_t *phase_of(const json_t *summary, const char *phase)
{
    json_t *found = json_find(json_object_get(summary, "phases"), "phase", phase);
    ck_assert_msg(found, "the summary has no %s phase", phase);
    return found;
}

json_t *op_of(const json_t *phase, const char *key, const char *value)
{
    json_t *found = json_find(json_object_get(phase, "ops"), key, value);
    ck_assert_msg(found, "no row has the %s '%s'", key, value);
    return found;
}

long long integer_of(const json_t *object, const char *key)
{
    ck_assert_msg(json_is_integer(json_object_get(object, key)), "'%s' is not an integer", key);
    return json_integer_value(json_object_get(object, key));
}

bool babeltrace_reads_ctf2(void)
{
    return !strstr(shell_ok("babeltrace2 --version"), "Babeltrace 2.0.");
}

const json_t *item_of(const json_t *object, const char *key, size_t index)
{
    const json_t *item = json_array_get(json_object_get(object, key), index);
    ck_assert_msg(item, "'%s' has no item %zu", key, index);
    return item;
}

const char *text_of(const json_t *object, const char *key)
{
    ck_assert_msg(json_is_string(json_object_get(object, key)), "'%s' is not text", key);
    return json_string_value(json_object_get(object, key));
}

long long decode_runs(const json_t *summary)
{
    return integer_of(phase_of(summary, "decode"), "runs");
}

void assert_json_equal(const json_t *a, const json_t *b)
{
    ck_assert_msg(json_equal(a, b), "%.1500s\nis not\n%.1500s", json_dumps(a, JSON_ENCODE_ANY),
                  json_dumps(b, JSON_ENCODE_ANY));
}

void assert_adds_up(const json_t *summary)
{
    const json_t *phases = json_object_get(summary, "phases");
    ck_assert_uint_gt(json_array_size(phases), 0);
    for (size_t i = 0; i < json_array_size(phases); i++) {
        const json_t *phase = json_array_get(phases, i);
        const json_t *ops = json_object_get(phase, "ops");
        long long total = 0;
        for (size_t j = 0; j < json_array_size(ops); j++)
            total += integer_of(json_array_get(ops, j), "total_ns");
        ck_assert_int_gt(total, 0);
        ck_assert_int_eq(total, integer_of(phase, "compute_ns"));
        ck_assert_int_eq(total + integer_of(phase, "idle_ns"), integer_of(phase, "span_ns"));
    }
}

void assert_complete(const json_t *summary)
{
    const json_t *warnings = json_object_get(summary, "warnings");
    ck_assert_msg(json_array_size(warnings) == 0, "it warns: %s", json_string_value(json_array_get(warnings, 0)));
    ck_assert(json_is_true(json_object_get(summary, "complete")));
    ck_assert_int_eq(integer_of(json_object_get(summary, "loss"), "runs"), 0);
}

void assert_incomplete(const json_t *summary, const char *part, const char *other_part)
{
    ck_assert(json_is_false(json_object_get(summary, "complete")));
    const json_t *warnings = json_object_get(summary, "warnings");
    for (size_t i = 0; i < json_array_size(warnings); i++) {
        const char *warning = json_string_value(json_array_get(warnings, i));
        if (strstr(warning, part) && strstr(warning, other_part))
            return;
    }
    ck_abort_msg("no warning has '%s' and '%s': %.2000s", part, other_part, json_dumps(warnings, 0));
}
