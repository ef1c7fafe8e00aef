/* infer-analyze sensors: writes the cards' state into whichever sessions listen. It is a process of its own for
 * record and the monitor too, since they fork, and both NVML and LTTng's library start threads. */
#include "analyzer/input/sensors/sensors.h"
#include "analyzer/commands/record/record.h"

#include <dlfcn.h>
#include <signal.h>

#define SYSFS "/sys"

typedef void write_fn(const struct gpu_state_event *state);

static void read_cards(const GArray *cards, uint64_t id, GArray *readings)
{
    for (guint i = 0; i < cards->len; i++) {
        struct gpu_state_event state;
        if (!sensors_read(SYSFS, &g_array_index(cards, struct card, i), &state))
            continue;
        state.context = id;
        g_array_append_val(readings, state);
    }
}

static write_fn *load_provider(void)
{
    void *provider = dlopen(installed_path("lib/libinfer-trace.so.0"), RTLD_NOW);
    void *function = provider ? dlsym(provider, "infer_trace_gpu_state") : NULL;
    if (!function)
        say("%s", dlerror());
    return (write_fn *)function;
}

/* The first reading is written with the second. So a command that ends within a second gets no further buffers, which
 * would take longer to make than it runs. */
static int run(G_GNUC_UNUSED struct options *options)
{
    sigset_t ending;
    sigemptyset(&ending);
    sigaddset(&ending, SIGINT);
    sigaddset(&ending, SIGTERM);
    sigprocmask(SIG_BLOCK, &ending, NULL);
    g_autoptr(GArray) cards = sensors_find(SYSFS);
    if (!cards->len)
        return exit_status(FAILED("no card has sensors to read: that takes NVML, or the driver amdgpu, i915 or xe"));
    g_autoptr(GArray) readings = g_array_new(false, false, sizeof(struct gpu_state_event));
    uint64_t id = (uint64_t)g_random_int() << 32 | g_random_int();
    write_fn *write_state = NULL;
    read_cards(cards, id, readings);
    for (bool last = false; !last; g_array_set_size(readings, 0)) {
        last = sigtimedwait(&ending, NULL, &(struct timespec){.tv_sec = 1}) > 0;
        if (last && !write_state)
            break;
        write_state = write_state ? write_state : load_provider();
        if (!write_state)
            return EXIT_FAILURE;
        read_cards(cards, id, readings);
        for (guint i = 0; i < readings->len; i++)
            write_state(&g_array_index(readings, struct gpu_state_event, i));
    }
    return EXIT_SUCCESS;
}

static bool check(const struct options *options)
{
    return !options->operands[0] || FAILED("sensors takes no input");
}

const struct command sensors_command = {
    .name = "sensors",
    .line = "add the GPUs' clocks, power and throttling to a session of your own",
    .usage = "",
    .help =
        "Write each GPU's clocks, power, temperature, memory and reasons for throttling as infer:gpu_state, once a\n"
        "second until it is interrupted. record and monitor run it themselves.\n"
        "Example: infer-analyze sensors &\n",
    .check = check,
    .run = run,
};
