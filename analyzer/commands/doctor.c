/* infer-analyze doctor: checks what tracing needs, changes nothing, and says how to mend what is amiss. */
#include "analyzer/base/process.h"
#include "analyzer/commands/commands.h"
#include "analyzer/commands/record/layer.h"
#include "analyzer/input/ctf/graph.h"
#include "analyzer/lttng/session.h"
#include "tracepoints/schema/layer.h"
#include "version.h"

#include <babeltrace2/babeltrace.h>
#include <dlfcn.h>
#include <errno.h>
#include <lttng/ust-version.h>
#include <sys/statvfs.h>
#include <unistd.h>

enum { MIB = 1 << 20, RECORDER_MIB_PER_CPU = 5 };

enum verdict { FINE, NOTE, BROKEN };

struct doctor {
    struct table table;
    unsigned broken;
};

/* `remedy` is NULL for what is fine. */
PRINTF_LIKE(5)
static void tell(struct doctor *doctor, const char *check, enum verdict verdict, const char *remedy, const char *format,
                 ...)
{
    static const char *const verdicts[] = {[FINE] = "ok", [NOTE] = "note", [BROKEN] = "FAILED"};
    va_list args;
    va_start(args, format);
    g_autofree char *text = g_strdelimit(g_strdup_vprintf(format, args), "\n", ' ');
    va_end(args);
    table_add_cell(&doctor->table, "%s", check);
    table_add_cell(&doctor->table, "%s", verdicts[verdict]);
    table_add_cell(&doctor->table, "%s%s%s", text, remedy ? ". To mend: " : "", remedy ? remedy : "");
    doctor->broken += verdict == BROKEN;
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

/* LTTng-UST does not tell its version at run time, so this takes the one that infer was built with. */
static void check_lttng_tool(struct doctor *doctor, const char *name)
{
    static const char install[] = "install lttng-tools of the same minor version as LTTng-UST " LTTNG_UST_VERSION;
    g_autofree char *path = g_find_program_in_path(name);
    g_autofree char *output = NULL;
    long version = path && run_tool(path, "--version", &output) ? version_in(output) : -1;
    long major = version / 100;
    long minor = version % 100;
    if (!path)
        tell(doctor, name, BROKEN, install, "it is not on PATH");
    else if (version < 0)
        tell(doctor, name, BROKEN, install, "%s does not run: %s", path, output);
    else if (version != version_in(LTTNG_UST_VERSION))
        tell(doctor, name, BROKEN, "install matching versions, and rebuild infer if LTTng-UST changes",
             "version %ld.%ld, but infer was built with LTTng-UST " LTTNG_UST_VERSION
             ": they must share a minor version",
             major, minor);
    else if (version > 214 && !graph_reads_ctf2())
        tell(doctor, name, BROKEN,
             "install babeltrace 2.1 or later, or start lttng-sessiond with --default-trace-format=ctf-1.8",
             "version %ld.%ld, whose CTF 2 traces this babeltrace2 does not read", major, minor);
    else
        tell(doctor, name, FINE, NULL, "version %ld.%ld", major, minor);
}

static void check_babeltrace(struct doctor *doctor)
{
    static const char *const plugins[] = {"ctf", "utils"};
    for (size_t i = 0; i < LENGTH_OF(plugins); i++) {
        const bt_plugin *plugin;
        if (bt_plugin_find(plugins[i], BT_TRUE, BT_FALSE, BT_TRUE, BT_TRUE, BT_FALSE, &plugin)) {
            bt_current_thread_clear_error();
            tell(doctor, "babeltrace2", BROKEN, "install babeltrace2, or set BABELTRACE_PLUGIN_PATH",
                 "its plugin '%s' is missing", plugins[i]);
            return;
        }
        bt_plugin_put_ref(plugin);
    }
    tell(doctor, "babeltrace2", FINE, NULL, "version %u.%u.%u, with its plugins", bt_version_get_major(),
         bt_version_get_minor(), bt_version_get_patch());
}

static void check_daemon(struct doctor *doctor)
{
    static const char daemon[] = "session daemon";
    static const char recorder[] = "flight recorder";
    int state = session_state(FLIGHT_SESSION);
    if (state == -LTTNG_ERR_NO_SESSIOND) {
        tell(doctor, daemon, NOTE,
             getuid() ? "`lttng-sessiond --daemonize`" : "`systemctl enable --now lttng-sessiond`",
             "none answers; record and top start one for as long as they run");
        return;
    }
    if (state < 0 && state != -LTTNG_ERR_SESS_NOT_FOUND) {
        tell(doctor, daemon, BROKEN, "restart it; it must share a minor version with LTTng's libraries",
             "it runs, but lists no sessions: %s", control_error(state));
        return;
    }
    tell(doctor, daemon, FINE, NULL, "it answers");
    if (state < 0)
        tell(doctor, recorder, NOTE, "`systemctl enable --now infer-flight-recorder`, and take snapshots as root",
             "this user has no session " FLIGHT_SESSION ", which snapshot needs");
    else if (!(state & SESSION_IS_STARTED))
        tell(doctor, recorder, NOTE, "`lttng start " FLIGHT_SESSION "`", "it is stopped");
    else
        tell(doctor, recorder, FINE, NULL, "session " FLIGHT_SESSION " is recording");
}

static void check_permissions(struct doctor *doctor)
{
    static const char check[] = "permissions";
    const char *home = getenv("LTTNG_HOME") ? getenv("LTTNG_HOME") : getenv("HOME");
    if (!getuid())
        tell(doctor, check, FINE, NULL, "root may trace every user's programs");
    else if (access("/var/run/lttng/client-lttng-sessiond", W_OK) == 0)
        tell(doctor, check, FINE, NULL, "this user may use the host's daemon");
    else if (!home || access(home, W_OK) != 0)
        tell(doctor, check, BROKEN, "set LTTNG_HOME to a writable folder, here and for the traced program",
             "a daemon of this user's has no home to put its sockets in");
    else
        tell(doctor, check, NOTE, "to trace other users', run the host's daemon and `usermod -aG tracing $USER`",
             "this user may trace only their own programs");
}

static void check_buffers(struct doctor *doctor)
{
    static const char check[] = "shared memory";
    struct statvfs shm;
    if (access("/dev/shm", W_OK) != 0 || statvfs("/dev/shm", &shm) != 0) {
        tell(doctor, check, BROKEN, "mount a tmpfs there, with mode 1777", "/dev/shm: %s", strerror(errno));
        return;
    }
    long free_mib = (long)((uint64_t)shm.f_bavail * shm.f_frsize / MIB);
    long needed = RECORDER_MIB_PER_CPU * sysconf(_SC_NPROCESSORS_CONF);
    bool enough = free_mib >= needed;
    tell(doctor, check, enough ? FINE : BROKEN, enough ? NULL : "enlarge it; for a container, with --shm-size",
         "/dev/shm has %ld MiB free, and a flight recorder takes %ld for each user", free_mib, needed);
}

static void tell_clock(struct doctor *doctor, const char *device, const char *state)
{
    static const char check[] = "device timing";
    const char *detail = strchr(state, ':') ? strchr(state, ':') + 1 : "";
    if (strstr(device, "(software)"))
        tell(doctor, check, NOTE, "for a GPU, install its Vulkan driver and join the group of /dev/dri/renderD*",
             "%s runs on the CPU;%s", device, detail);
    else if (g_str_has_prefix(state, "in use"))
        tell(doctor, check, FINE, NULL, "%s:%s", device, detail);
    else if (strstr(detail, "no timestamps"))
        tell(doctor, check, BROKEN, "update the driver, or choose another with --device", "%s cannot be timed:%s",
             device, detail);
    else
        tell(doctor, check, NOTE, "update the driver, or raise INFER_TRACE_BUDGET to time more runs",
             "%s is left with timestamp queries on a sample of runs:%s", device, detail);
}

static void check_devices(struct doctor *doctor, const char *runner)
{
    static const char clock[] = "  device_clock ";
    g_autofree char *output = NULL;
    if (!run_tool(runner, "--list-devices", &output)) {
        tell(doctor, "device timing", BROKEN, "check the Vulkan driver, with `vulkaninfo --summary`",
             "`infer-run --list-devices` failed: %s", output);
        return;
    }
    g_auto(GStrv) lines = g_strsplit(output, "\n", 0);
    const char *device = "";
    for (char **line = lines; *line; line++) {
        bool vulkan = g_str_has_prefix(*line, "vulkan");
        if (vulkan && (strstr(*line, ": none: ") || strstr(*line, ": not usable: ")))
            tell(doctor, "device timing", NOTE, "install or update the GPU's Vulkan driver",
                 "%s; the CPU backend is timed all the same", *line);
        else if (vulkan)
            device = *line;
        else if (g_str_has_prefix(*line, clock))
            tell_clock(doctor, device, g_strchug(*line + strlen(clock)));
    }
}

static char *find_runner(void)
{
    g_autofree char *self = g_file_read_link("/proc/self/exe", NULL);
    g_autofree char *folder = g_path_get_dirname(self ? self : "/");
    g_autofree char *beside = g_build_filename(folder, "infer-run", NULL);
    return g_find_program_in_path(access(beside, X_OK) == 0 ? beside : "infer-run");
}

static void check_engine(struct doctor *doctor)
{
    static const char reinstall[] = "install infer-run, libinfer and infer-analyze from one build";
    g_autofree char *path = find_runner();
    g_autofree char *version = NULL;
    if (!path) {
        tell(doctor, "infer-run", NOTE, reinstall,
             "it is neither beside infer-analyze nor on PATH, so no device was checked. The layer does not need it");
        return;
    }
    if (!run_tool(path, "--version", &version)) {
        tell(doctor, "infer-run", BROKEN, reinstall, "%s does not run: %s", path, version);
        return;
    }
    bool same = version_in(version) == version_in(INFER_VERSION);
    tell(doctor, "infer-run", same ? FINE : NOTE, same ? NULL : reinstall, "%s; this analyzer is " INFER_VERSION,
         version);
    check_devices(doctor, path);
    if (g_strcmp0(getenv("INFER_TIMING"), "off") == 0)
        tell(doctor, "settings", NOTE, "unset it", "INFER_TIMING is off, so steps are counted and not timed");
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

/* It comes last, since it leaves the environment as `record --layer` would. */
static void check_layer(struct doctor *doctor)
{
    static const char check[] = "Vulkan layer";
    static const char reinstall[] = "`make install-layer`, or reinstall the package";
    struct layer_files files;
    const char *missing = layer_find(&files);
    if (missing) {
        tell(doctor, check, NOTE, reinstall, "%s is missing, which record --layer needs", missing);
        return;
    }
    g_autofree char *unloadable = find_missing_library(files.library);
    if (unloadable) {
        tell(doctor, check, BROKEN, reinstall, "%s cannot be loaded: %s", files.library, unloadable);
        return;
    }
    void *loader = dlopen("libvulkan.so.1", RTLD_LAZY | RTLD_NODELETE);
    if (!loader) {
        tell(doctor, check, NOTE, "install libvulkan1",
             "it is installed, but there is no Vulkan loader to check it with");
        return;
    }
    bool listed = loader_lists_layer(loader);
    layer_enable(&files);
    if (listed)
        tell(doctor, check, FINE, NULL, "any program finds " LAYER_NAME);
    else if (loader_lists_layer(loader))
        tell(doctor, check, FINE, NULL, "record --layer finds it; a service needs VK_ADD_LAYER_PATH=%s", files.folder);
    else
        tell(doctor, check, BROKEN, "update the Vulkan loader, or install under /usr or /usr/local",
             "the Vulkan loader does not accept %s", files.manifest);
    dlclose(loader);
}

static int run(G_GNUC_UNUSED struct options *options)
{
    signal(SIGCHLD, SIG_DFL); /* if it were ignored, no tool's status would be kept */
    struct doctor doctor = {0};
    table_add_column(&doctor.table, "check", false);
    table_add_column(&doctor.table, "result", false);
    table_add_column(&doctor.table, "what was found", false);
    check_lttng_tool(&doctor, "lttng");
    check_lttng_tool(&doctor, "lttng-sessiond");
    check_babeltrace(&doctor);
    check_daemon(&doctor);
    check_permissions(&doctor);
    check_buffers(&doctor);
    check_engine(&doctor);
    check_layer(&doctor);
    struct page page = {.style = &terminal_style, .out = stdout, .width = TERMINAL_COLUMNS};
    page_table(&page, &doctor.table);
    fflush(stdout);
    need_memory(!page.failed);
    return exit_status(!doctor.broken || FAILED("%u of the checks failed", doctor.broken));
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
