/* The program that the tests trace. It obeys its arguments in order. */
#include "tests/support/trace_model.h"
#include "tracepoints/emit/provider/provider.h"

#include <infer/stats.h>

#include <jansson.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static const char help[] =
    "Usage: workload cpu|vulkan|split LAYERS [ACTION]...\n"
    "  prefill=TOKENS  run once\n"
    "  decode=RUNS     run so many times with one token\n"
    "  pause           print the pid, and wait for a line or the end of stdin\n"
    "  cancel          start a run, and stop it from the eval callback\n"
    "  crash           start a run, and die in it\n"
    "  exit            end at once, with the context still open\n"
    "  hold            start a run, and pause in it\n"
    "  cpu=N           stay on the Nth of the CPUs that it was given, from 0\n"
    "  jam             die in the middle of writing an event\n"
    "  stats=FILE      write the decode phase's statistics, for each grouping, as JSON\n"
    "  label=TEXT      label the runs that follow\n"
    "  layers=N        go on with a graph of N layers\n"
    "  context=MODEL   go on in a new context, with that name for the model\n"
    "  hop=RUNS        decode, and move to the next CPU every few runs\n"
    "  spin            print the pid, and decode until stdin ends\n"
    "  fork=RUNS       decode in a forked child, and wait for it\n"
    "  exec=N          fork N children in turn, which only exec\n"
    "  detach          go on in a forked child, as a daemon does; it needs a context=\n"
    "  close=HOW       close all descriptors, 'each' in turn or 'from' 3 on, and open own files\n"
    "  memory          print the resident memory that no file backs, in KiB\n"
    "The model's name is $WORKLOAD_MODEL, or else 'toy'. It keeps $WORKLOAD_PLANS plans.\n";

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
static infer_device *device;
static infer_device *embedder; /* has the embeddings */
static infer_context_options settings = INFER_CONTEXT_OPTIONS_INIT;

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

static void set_label(const char *text)
{
    must(infer_context_set_label(context, text));
}

static void set_layers(const char *layers)
{
    infer_graph_free(toy.graph);
    must(toy_create(embedder, device, (int)strtol(layers, NULL, 10), &toy));
}

static void new_context(const char *model)
{
    infer_context_free(context);
    settings.model = model;
    must(infer_context_create(device, &settings, &context));
}

static void hop(const char *runs)
{
    enum { RUNS_ON_A_CPU = 7, CPUS = 2 };
    cpu_set_t allowed;
    sched_getaffinity(0, sizeof allowed, &allowed);
    int cpus[CPUS] = {0};
    int count = 0;
    for (int cpu = 0; cpu < CPU_SETSIZE && count < CPUS; cpu++)
        if (CPU_ISSET(cpu, &allowed))
            cpus[count++] = cpu;
    for (long run = 0; count && run < strtol(runs, NULL, 10); run++) {
        cpu_set_t next;
        CPU_ZERO(&next);
        CPU_SET(cpus[run / RUNS_ON_A_CPU % count], &next);
        sched_setaffinity(0, sizeof next, &next);
        decode("1");
    }
    sched_setaffinity(0, sizeof allowed, &allowed);
}

static void spin(const char *unused)
{
    (void)unused;
    printf("%d\n", getpid());
    fflush(stdout);
    do
        decode("1");
    while (poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, 0) <= 0);
}

/* Returns true in the child. The parent waits for it, and fails if it does. */
static bool fork_and_wait(void)
{
#ifdef __SANITIZE_ADDRESS__
    usleep(300000); /* ASan's locks do not survive a fork, and a thread that is just starting holds them */
#endif
    static infer_context *volatile inherited; /* not to be used, and no leak */
    pid_t child = fork();
    int status;
    if (child && (child < 0 || waitpid(child, &status, 0) != child || status != 0))
        exit(EXIT_FAILURE);
    if (child)
        return false;
    inherited = context;
    context = NULL;
    (void)inherited;
    return true;
}

static void fork_child(const char *runs)
{
    if (!fork_and_wait())
        return;
    if (strcmp(runs, "0") != 0)
        new_context(settings.model);
    decode(runs);
    infer_context_free(context);
    exit(EXIT_SUCCESS);
}

static void fork_and_exec(const char *count)
{
    for (long left = strtol(count, NULL, 10); left > 0; left--)
        if (fork_and_wait())
            _exit(execlp("true", "true", NULL));
}

static void detach(const char *unused)
{
    (void)unused;
    if (!fork_and_wait())
        _exit(EXIT_SUCCESS);
}

static int own_files[16];

static void check_own_files(void)
{
    for (size_t i = 0; i < sizeof own_files / sizeof *own_files; i++) {
        struct stat status;
        if (fstat(own_files[i], &status) != 0 || !S_ISREG(status.st_mode) || status.st_size) {
            fprintf(stderr, "workload: descriptor %d was closed or written to\n", own_files[i]);
            _exit(EXIT_FAILURE);
        }
    }
}

static void close_all(const char *how)
{
    if (strcmp(how, "from") == 0)
        closefrom(STDERR_FILENO + 1);
    else
        for (int fd = STDERR_FILENO + 1; fd < FD_SETSIZE; fd++)
            close(fd);
    for (size_t i = 0; i < sizeof own_files / sizeof *own_files; i++)
        own_files[i] = memfd_create("own", MFD_CLOEXEC);
    atexit(check_own_files);
}

static void print_memory(const char *unused)
{
    static const char key[] = "RssAnon:";
    (void)unused;
    FILE *status = fopen("/proc/self/status", "re");
    char line[256];
    while (status && fgets(line, sizeof line, status))
        if (strncmp(line, key, strlen(key)) == 0)
            printf("%ld KiB\n", strtol(line + strlen(key), NULL, 10));
    if (status)
        fclose(status);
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

static bool pause_once(void *user, infer_context *running, const infer_tensor *node)
{
    static bool paused;
    if (!paused)
        wait_for_line(NULL);
    paused = true;
    return !refuse(user, running, node);
}

static void hold(const char *unused)
{
    (void)unused;
    must(toy_run(&toy, context, INFER_PHASE_DECODE, 1, pause_once));
}

static void stay_on_cpu(const char *place)
{
    cpu_set_t set;
    sched_getaffinity(getppid(), sizeof set, &set);
    long left = strtol(place, NULL, 10) % CPU_COUNT(&set);
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, &set) && left--)
            CPU_CLR(cpu, &set);
    sched_setaffinity(0, sizeof set, &set);
}

static void stop_a_run(const char *how)
{
    toy_run(&toy, context, INFER_PHASE_DECODE, 1, strcmp(how, "crash") == 0 ? die : refuse);
}

static void exit_now(const char *unused)
{
    (void)unused;
    exit(EXIT_SUCCESS);
}

static void be_killed(int number)
{
    (void)number;
    raise(SIGKILL);
}

/* LTTng has reserved the event's room by the time it reads the words. */
static void jam(const char *unused)
{
    (void)unused;
    const uint64_t *unreadable = mmap(NULL, sizeof *unreadable, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    signal(SIGSEGV, be_killed);
    infer_trace_plan(&(struct plan_event){.chunk = {.total = 1, .words = unreadable}});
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
    } actions[] = {
        {"prefill=", prefill},
        {"decode=", decode},
        {"pause", wait_for_line},
        {"cancel", stop_a_run},
        {"crash", stop_a_run},
        {"stats=", write_stats},
        {"label=", set_label},
        {"layers=", set_layers},
        {"context=", new_context},
        {"hop=", hop},
        {"spin", spin},
        {"fork=", fork_child},
        {"exec=", fork_and_exec},
        {"detach", detach},
        {"close=", close_all},
        {"memory", print_memory},
        {"jam", jam},
        {"hold", hold},
        {"exit", exit_now},
        {"cpu=", stay_on_cpu},
    };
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
    infer_device *opened;
    must(infer_device_open(&options, &opened));
    return opened;
}

int main(int argc, char **argv)
{
    if (argc < 3) {
        fputs(help, stderr);
        return 2;
    }
    infer_device *host = open_backend(false);
    device = open_backend(strcmp(argv[1], "cpu") != 0);
    embedder = strcmp(argv[1], "split") == 0 ? host : device;
    const char *model = getenv("WORKLOAD_MODEL");
    const char *plans = getenv("WORKLOAD_PLANS");
    settings.threads = 1;
    settings.plan_capacity = plans ? (uint32_t)strtoul(plans, NULL, 10) : 0;
    settings.statistics = strncmp(argv[argc - 1], "stats=", strlen("stats=")) == 0;
    new_context(model ? model : "toy");
    set_layers(argv[2]);
    bool ok = true;
    for (int i = 3; ok && i < argc; i++)
        ok = act(argv[i]);
    infer_graph_free(toy.graph);
    infer_context_free(context);
    infer_device_close(device);
    infer_device_close(host);
    return ok ? EXIT_SUCCESS : 2;
}
