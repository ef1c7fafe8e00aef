/* infer-analyze doctor: checks what tracing needs, changes nothing, and says how to mend what is amiss. */
#include "analyzer/base/process.h"
#include "analyzer/commands/record/record.h"
#include "analyzer/input/ctf/ctf.h"
#include "version.h"

#include <babeltrace2/babeltrace.h>
#include <dlfcn.h>
#include <errno.h>
#include <lttng/ust-version.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define MEND ". To mend: "
#define INSTALL_LTTNG MEND "install lttng-tools of the same minor version as LTTng-UST "
#define REINSTALL_RUNNER MEND "install infer-run, libinfer and infer-analyze from one build"
#define REINSTALL_LAYER MEND "`make install-layer`, or reinstall the package"

enum { MIB = 1 << 20, RECORDER_MIB_PER_CPU = 5 };

enum verdict { FINE, NOTE, BROKEN };

static struct table findings;
static const char *subject; /* what is being checked */
static unsigned broken;

/* Adds a finding. What is not fine ends with MEND and a remedy. */
PRINTF_LIKE(2) static void tell(enum verdict verdict, const char *format, ...)
{
    static const char *const verdicts[] = {[FINE] = "ok", [NOTE] = "note", [BROKEN] = "FAILED"};
    va_list args;
    va_start(args, format);
    g_autofree char *text = g_strdelimit(g_strdup_vprintf(format, args), "\n", ' ');
    va_end(args);
    table_add_cell(&findings, "%s", subject);
    table_add_cell(&findings, "%s", verdicts[verdict]);
    table_add_cell(&findings, "%s", text);
    broken += verdict == BROKEN;
}

static bool run_tool(const char *path, const char *argument, char **output)
{
    return process_run((const char *[]){path, argument, NULL}, output);
}

/* As major * 100 + minor, from the first number in the text; 0 if there is none. */
static long version_in(const char *text)
{
    char *rest;
    long major = strtol(text + strcspn(text, "0123456789"), &rest, 10);
    return *rest == '.' && major < 100 ? major * 100 + strtol(rest + 1, NULL, 10) % 100 : 0;
}

/* LTTng-UST does not tell its version at run time, so this asks pkg-config. Without that, the one that infer was
 * built with is a guess, since an upgrade needs no rebuild. */
static void check_lttng_tool(void)
{
    g_autofree char *installed = NULL;
    bool sure = process_run((const char *[]){"pkg-config", "--modversion", "lttng-ust", NULL}, &installed);
    const char *tracer = sure ? installed : LTTNG_UST_VERSION;
    g_autofree char *path = g_find_program_in_path(subject);
    g_autofree char *output = NULL;
    long version = path && run_tool(path, "--version", &output) ? version_in(output) : -1;
    g_autofree char *found = g_strdup_printf("version %ld.%ld", version / 100, version % 100);
    if (!path)
        tell(BROKEN, "it is not on PATH" INSTALL_LTTNG "%s", tracer);
    else if (version < 0)
        tell(BROKEN, "%s does not run: %s" INSTALL_LTTNG "%s", path, output, tracer);
    else if (version != version_in(tracer) && sure)
        tell(BROKEN, "%s, but LTTng-UST is %s: they must share a minor version" MEND "install matching versions", found,
             tracer);
    else if (version > 214 && !ctf_reads_version_2())
        tell(BROKEN,
             "%s, whose CTF 2 traces this babeltrace2 does not read" MEND
             "install babeltrace 2.1 or later, or start lttng-sessiond with --default-trace-format=ctf-1.8",
             found);
    else if (version != version_in(tracer))
        tell(NOTE,
             "%s, but infer was built with LTTng-UST %s" MEND
             "see that the daemon and the installed liblttng-ust share a minor version",
             found, tracer);
    else
        tell(FINE, "%s", found);
}

static bool has_plugin(const char *name)
{
    const bt_plugin *plugin = NULL;
    if (bt_plugin_find(name, BT_TRUE, BT_FALSE, BT_TRUE, BT_TRUE, BT_FALSE, &plugin))
        tell(BROKEN, "its plugin '%s' is missing" MEND "install babeltrace2, or set BABELTRACE_PLUGIN_PATH", name);
    bt_current_thread_clear_error();
    bt_plugin_put_ref(plugin);
    return plugin;
}

static void check_babeltrace(void)
{
    if (has_plugin("ctf") && has_plugin("utils"))
        tell(FINE, "version %u.%u.%u, with its plugins", bt_version_get_major(), bt_version_get_minor(),
             bt_version_get_patch());
}

static void check_recorder(int state)
{
    tell(FINE, "it answers");
    subject = "flight recorder";
    if (state < 0)
        tell(NOTE, "this user has no session " FLIGHT_SESSION ", which snapshot needs" MEND
                   "`systemctl enable --now infer-flight-recorder`, and take snapshots as root");
    else if (!(state & SESSION_IS_STARTED))
        tell(NOTE, "it is stopped" MEND "`lttng start " FLIGHT_SESSION "`");
    else
        tell(FINE, "session " FLIGHT_SESSION " is recording");
}

static void check_daemon(void)
{
    int state = session_state(FLIGHT_SESSION);
    if (state == -LTTNG_ERR_NO_SESSIOND)
        tell(NOTE, "none answers; record and top start one for as long as they run" MEND "%s",
             getuid() ? "`lttng-sessiond --daemonize`" : "`systemctl enable --now lttng-sessiond`");
    else if (state < 0 && state != -LTTNG_ERR_SESS_NOT_FOUND)
        tell(BROKEN,
             "it runs, but lists no sessions: %s" MEND
             "restart it; it must share a minor version with LTTng's libraries",
             control_error(state));
    else
        check_recorder(state);
}

static void check_permissions(void)
{
    const char *home = getenv("LTTNG_HOME") ? getenv("LTTNG_HOME") : getenv("HOME");
    if (!getuid())
        tell(FINE, "root may trace every user's programs");
    else if (access("/var/run/lttng/client-lttng-sessiond", W_OK) == 0)
        tell(FINE, "this user may use the host's daemon");
    else if (!home || access(home, W_OK) != 0)
        tell(BROKEN, "a daemon of this user's has no home to put its sockets in" MEND
                     "set LTTNG_HOME to a writable folder, here and for the traced program");
    else
        tell(NOTE, "this user may trace only their own programs" MEND
                   "to trace other users', run the host's daemon and `usermod -aG tracing $USER`");
}

static void check_buffers(void)
{
    struct statvfs shm;
    if (access("/dev/shm", W_OK) != 0 || statvfs("/dev/shm", &shm) != 0) {
        tell(BROKEN, "/dev/shm: %s" MEND "mount a tmpfs there, with mode 1777", strerror(errno));
        return;
    }
    long free_mib = (long)((uint64_t)shm.f_bavail * shm.f_frsize / MIB);
    long needed = RECORDER_MIB_PER_CPU * sysconf(_SC_NPROCESSORS_CONF);
    tell(free_mib < needed ? BROKEN : FINE,
         "/dev/shm has %ld MiB free, and a flight recorder takes %ld for each user%s", free_mib, needed,
         free_mib < needed ? MEND "enlarge it; for a container, with --shm-size" : "");
}

static void check_clock(const char *device, const char *state)
{
    const char *detail = strchr(state, ':') ? strchr(state, ':') + 1 : "";
    if (strstr(device, "(software)"))
        tell(NOTE,
             "%s runs on the CPU;%s" MEND
             "for a GPU, install its Vulkan driver and join the group of /dev/dri/renderD*",
             device, detail);
    else if (g_str_has_prefix(state, "in use"))
        tell(FINE, "%s:%s", device, detail);
    else if (strstr(detail, "no timestamps"))
        tell(BROKEN, "%s cannot be timed:%s" MEND "update the driver, or choose another with --device", device, detail);
    else
        tell(NOTE,
             "%s is left with timestamp queries on a sample of runs:%s" MEND
             "update the driver, or raise INFER_TRACE_BUDGET to time more runs",
             device, detail);
}

static void check_devices(const char *runner)
{
    static const char clock[] = "  device_clock ";
    subject = "device timing";
    g_autofree char *output = NULL;
    if (!run_tool(runner, "--list-devices", &output)) {
        tell(BROKEN,
             "`infer-run --list-devices` failed: %s" MEND "check the Vulkan driver, with `vulkaninfo --summary`",
             output);
        return;
    }
    g_auto(GStrv) lines = g_strsplit(output, "\n", 0);
    const char *device = "";
    for (char **line = lines; *line; line++) {
        bool vulkan = g_str_has_prefix(*line, "vulkan");
        if (vulkan && (strstr(*line, ": none: ") || strstr(*line, ": not usable: ")))
            tell(NOTE, "%s; the CPU backend is timed all the same" MEND "install or update the GPU's Vulkan driver",
                 *line);
        else if (vulkan)
            device = *line;
        else if (g_str_has_prefix(*line, clock))
            check_clock(device, g_strchug(*line + strlen(clock)));
    }
}

static void check_runner(void)
{
    g_autofree char *self = g_file_read_link("/proc/self/exe", NULL);
    g_autofree char *beside = g_canonicalize_filename("../infer-run", self);
    g_autofree char *path = g_find_program_in_path(access(beside, X_OK) == 0 ? beside : "infer-run");
    g_autofree char *version = NULL;
    if (!path) {
        tell(NOTE, "it is neither beside infer-analyze nor on PATH, so no device was checked. The layer does not "
                   "need it" REINSTALL_RUNNER);
    } else if (!run_tool(path, "--version", &version)) {
        tell(BROKEN, "%s does not run: %s" REINSTALL_RUNNER, path, version);
    } else {
        bool same = version_in(version) == version_in(INFER_VERSION);
        tell(same ? FINE : NOTE, "%s; this analyzer is " INFER_VERSION "%s", version, same ? "" : REINSTALL_RUNNER);
        check_devices(path);
    }
}

static void check_settings(void)
{
    if (g_strcmp0(getenv("INFER_TIMING"), "off") == 0)
        tell(NOTE, "INFER_TIMING is off, so steps are counted and not timed" MEND "unset it");
}

/* ldd lists the layer's libraries, and runs none of their code. Returns its line on a missing one, to g_free(). */
static char *find_missing_library(const char *library)
{
    g_autofree char *ldd = g_find_program_in_path("ldd");
    g_autofree char *output = NULL;
    if (!ldd || !run_tool(ldd, library, &output))
        return g_steal_pointer(&output);
    g_auto(GStrv) lines = g_strsplit(output, "\n", 0);
    for (char **line = lines; *line; line++)
        if (strstr(*line, "not found"))
            return g_strdup(g_strchug(*line));
    return NULL;
}

/* Whether Vulkan's loader lists the layer, with the environment as it is. The analyzer links no Vulkan. */
static bool loader_lists_layer(void *loader)
{
    struct layer_properties {
        char name[256];
        uint32_t versions[2];
        char description[256];
    } layers[128];
    int (*enumerate)(uint32_t *, struct layer_properties *) = dlsym(loader, "vkEnumerateInstanceLayerProperties");
    uint32_t count = LENGTH_OF(layers);
    if (!enumerate || enumerate(&count, layers) < 0)
        return false;
    for (uint32_t i = 0; i < count; i++)
        if (strcmp(layers[i].name, LAYER_NAME) == 0)
            return true;
    return false;
}

static void check_layer(void)
{
    const char *missing = layer_missing_file();
    g_autofree char *unloadable = find_missing_library(installed_path(LAYER_LIBRARY));
    void *loader = dlopen("libvulkan.so.1", RTLD_LAZY);
    bool listed = loader && loader_lists_layer(loader);
    layer_enable();
    if (missing)
        tell(NOTE, "%s is missing, which record --layer needs" REINSTALL_LAYER, missing);
    else if (unloadable)
        tell(BROKEN, "%s cannot be loaded: %s" REINSTALL_LAYER, installed_path(LAYER_LIBRARY), unloadable);
    else if (!loader)
        tell(NOTE, "it is installed, but there is no Vulkan loader to check it with" MEND "install libvulkan1");
    else if (listed)
        tell(FINE, "any program finds " LAYER_NAME);
    else if (loader_lists_layer(loader))
        tell(FINE, "record --layer finds it; a service needs VK_ADD_LAYER_PATH=%s",
             installed_path(LAYER_MANIFEST_FOLDER));
    else
        tell(BROKEN,
             "the Vulkan loader does not accept %s" MEND
             "update the Vulkan loader, or install under /usr or /usr/local",
             installed_path(LAYER_MANIFEST));
}

static const struct {
    const char *subject;
    void (*run)(void);
} checks[] = {
    {"lttng", check_lttng_tool},        {"lttng-sessiond", check_lttng_tool},
    {"babeltrace2", check_babeltrace},  {"session daemon", check_daemon},
    {"permissions", check_permissions}, {"shared memory", check_buffers},
    {"infer-run", check_runner},        {"settings", check_settings},
    {"Vulkan layer", check_layer}, /* last, since it leaves the environment as `record --layer` would */
};

static int run(G_GNUC_UNUSED struct options *options)
{
    signal(SIGCHLD, SIG_DFL); /* if it were ignored, no tool's status would be kept */
    table_add_column(&findings, "check", false);
    table_add_column(&findings, "result", false);
    table_add_column(&findings, "what was found", false);
    for (size_t i = 0; i < LENGTH_OF(checks); i++) {
        subject = checks[i].subject;
        checks[i].run();
    }
    struct page page = {.style = &terminal_style, .out = stdout, .width = TERMINAL_COLUMNS};
    page_table(&page, &findings);
    fflush(stdout);
    need_memory(!page.failed);
    return exit_status(!broken || FAILED("%u of the checks failed", broken));
}

static bool check(const struct options *options)
{
    return !options->operands[0] || FAILED("doctor takes no operand");
}

const struct command doctor_command = {
    .name = "doctor",
    .line = "check that this host can trace, and say how to mend it",
    .usage = "[OPTION]...",
    .help = "Check that this host can trace, and say how to mend it. It fails if a check does.\n"
            "Example: infer-analyze doctor\n",
    .check = check,
    .run = run,
};
