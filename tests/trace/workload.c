/* The program that the tests trace. It obeys its arguments in order. */
#include "tests/support/trace_model.h"

#include <infer/stats.h>

#include <jansson.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char help[] = "Usage: workload cpu|vulkan|split LAYERS [ACTION]...\n"
                           "  prefill=TOKENS  run once\n"
                           "  decode=RUNS     run so many times with one token\n"
                           "  pause           print the pid, and wait for a line or the end of stdin\n"
                           "  cancel          start a run, and stop it from the eval callback\n"
                           "  crash           start a run, and die in it\n"
                           "  stats=FILE      write the decode phase's statistics, for each grouping, as JSON\n"
                           "The model's name is $WORKLOAD_MODEL, or else 'toy'.\n";

#ifdef __SANITIZE_ADDRESS__
/* LTTng-UST 2.13 does not free a filter that is still enabled when the program ends. */
__attribute__((visibility("default"))) const char *__lsan_default_suppressions(void);
const char *__lsan_default_suppressions(void)
{
    return "leak:liblttng-ust.so\n";
}
#endif

static struct toy toy;
static infer_context *context;

static void must(infer_status status)
{
    if (status != INFER_OK) {
        fprintf(stderr, "workload: %s\n", infer_last_error());
        exit(EXIT_FAILURE);
    }
}

static void prefill(const char *tokens)
{
    must(toy_run(&toy, context, INFER_PHASE_PREFILL, (uint32_t)strtoul(tokens, NULL, 10), NULL));
}

static void decode(const char *runs)
{
    for (long left = strtol(runs, NULL, 10); left > 0; left--)
        must(toy_run(&toy, context, INFER_PHASE_DECODE, 1, NULL));
}

static void wait_for_line(const char *unused)
{
    (void)unused;
    printf("%d\n", getpid());
    fflush(stdout);
    char line[8];
    if (!fgets(line, sizeof line, stdin))
        clearerr(stdin);
}

static bool refuse(void *user, infer_context *running, const infer_tensor *node)
{
    (void)user;
    (void)running;
    (void)node;
    return false;
}

static bool die(void *user, infer_context *running, const infer_tensor *node)
{
    raise(SIGKILL);
    return refuse(user, running, node);
}

static void stop_a_run(const char *how)
{
    toy_run(&toy, context, INFER_PHASE_DECODE, 1, strcmp(how, "crash") == 0 ? die : refuse);
}

static json_t *figure(uint64_t value)
{
    return value == INFER_STATS_UNKNOWN ? json_null() : json_integer((json_int_t)value);
}

static json_t *rows_by(infer_stats_by by)
{
    size_t count;
    must(infer_stats_count_rows(context, INFER_PHASE_DECODE, by, &count));
    json_t *rows = json_array();
    for (size_t i = 0; i < count; i++) {
        infer_stats_row row = INFER_STATS_ROW_INIT;
        must(infer_stats_get_row(context, INFER_PHASE_DECODE, by, i, &row));
        json_array_append_new(rows,
                              json_pack("{ss so so so so so so so so}", "name", row.name, "count", figure(row.count),
                                        "timed", figure(row.timed), "dispatches", figure(row.dispatches), "total_ns",
                                        figure(row.total_ns), "p50_ns", figure(row.p50_ns), "p99_ns",
                                        figure(row.p99_ns), "flops", figure(row.flops), "bytes", figure(row.bytes)));
    }
    return rows;
}

static void write_stats(const char *path)
{
    infer_stats_phase phase = INFER_STATS_PHASE_INIT;
    must(infer_stats_get_phase(context, INFER_PHASE_DECODE, &phase));
    json_t *root =
        json_pack("{s{so so so so so so}}", "phase", "runs", figure(phase.runs), "timed_runs", figure(phase.timed_runs),
                  "span_ns", figure(phase.span_ns), "idle_ns", figure(phase.idle_ns), "submit_to_fence_ns",
                  figure(phase.submit_to_fence_ns), "between_runs_ns", figure(phase.between_runs_ns));
    for (infer_stats_by by = INFER_STATS_BY_SHAPE; by <= INFER_STATS_BY_BACKEND; by++)
        json_object_set_new(root, infer_stats_by_name(by), rows_by(by));
    if (json_dump_file(root, path, 0) != 0)
        exit(EXIT_FAILURE);
    json_decref(root);
}

static bool act(const char *action)
{
    static const struct {
        const char *name;
        void (*run)(const char *value);
    } actions[] = {{"prefill=", prefill},  {"decode=", decode},   {"pause", wait_for_line},
                   {"cancel", stop_a_run}, {"crash", stop_a_run}, {"stats=", write_stats}};
    for (size_t i = 0; i < sizeof actions / sizeof *actions; i++) {
        if (strncmp(action, actions[i].name, strlen(actions[i].name)) == 0) {
            actions[i].run(strchr(action, '=') ? strchr(action, '=') + 1 : action);
            return true;
        }
    }
    fputs(help, stderr);
    return false;
}

static infer_device *open_backend(bool vulkan)
{
    infer_device_options options = INFER_DEVICE_OPTIONS_INIT;
    options.backend = vulkan ? INFER_BACKEND_VULKAN : INFER_BACKEND_CPU;
    infer_device *device;
    must(infer_device_open(&options, &device));
    return device;
}

int main(int argc, char **argv)
{
    if (argc < 3) {
        fputs(help, stderr);
        return 2;
    }
    infer_device *host = open_backend(false);
    infer_device *device = open_backend(strcmp(argv[1], "cpu") != 0);
    infer_context_options options = INFER_CONTEXT_OPTIONS_INIT;
    options.model = getenv("WORKLOAD_MODEL") ? getenv("WORKLOAD_MODEL") : "toy";
    options.threads = 1;
    options.statistics = strncmp(argv[argc - 1], "stats=", strlen("stats=")) == 0;
    must(infer_context_create(device, &options, &context));
    must(toy_create(strcmp(argv[1], "split") == 0 ? host : device, device, (int)strtol(argv[2], NULL, 10), &toy));
    bool ok = true;
    for (int i = 3; ok && i < argc; i++)
        ok = act(argv[i]);
    infer_graph_free(toy.graph);
    infer_context_free(context);
    infer_device_close(device);
    infer_device_close(host);
    return ok ? EXIT_SUCCESS : 2;
}
