/* infer-analyze doctor: checks what tracing needs, changes nothing, and says how to mend what is amiss. */
#include "analyzer/base/message.h"
#include "analyzer/commands/commands.h"
#include "analyzer/commands/record/layer.h"
#include "analyzer/input/ctf/graph.h"
#include "analyzer/lttng/folders.h"
#include "analyzer/lttng/session.h"
#include "analyzer/lttng/tools.h"
#include "tracepoints/schema/layer.h"
#include "version.h"

#include <babeltrace2/babeltrace.h>
#include <dlfcn.h>
#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/statvfs.h>
#include <unistd.h>

enum { TOOL_LIMIT_MS = 60000, LINE_MAX_BYTES = 512, MIB = 1 << 20, RECORDER_MIB_PER_CPU = 5 };

enum verdict { FINE, NOTE, BROKEN };

struct doctor {
    struct session session;
    char log[PATH_MAX]; /* the latest tool's output */
    struct table table;
    unsigned broken;
};

/* `remedy` is NULL for what is fine. */
PRINTF_LIKE(5)
static void tell(struct doctor *doctor, const char *check, enum verdict verdict, const char *remedy, const char *format,
                 ...)
{
    static const char *const verdicts[] = {[FINE] = "ok", [NOTE] = "note", [BROKEN] = "FAILED"};
    char text[PAGE_LINE_MAX];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    table_add_cell(&doctor->table, "%s", check);
    table_add_cell(&doctor->table, "%s", verdicts[verdict]);
    table_add_cell(&doctor->table, "%s%s%s", text, remedy ? ". To mend: " : "", remedy ? remedy : "");
    doctor->broken += verdict == BROKEN;
}

/* The first executable of that name in the folders, which are parted by colons. */
static bool find_program(const char *folders, const char *name, char path[PATH_MAX])
{
    while (folders && *folders) {
        int length = (int)strcspn(folders, ":");
        if (snprintf(path, PATH_MAX, "%.*s/%s", length, folders, name) < PATH_MAX && access(path, X_OK) == 0)
            return true;
        folders += length + (folders[length] == ':');
    }
    return false;
}

static bool run_tool(struct doctor *doctor, const char *path, const char *option)
{
    pid_t pid = tool_start((const char *const[]){path, option, NULL}, NULL, doctor->log);
    bool succeeded = false;
    if (pid && !tool_wait(pid, TOOL_LIMIT_MS, &succeeded))
        tool_stop(pid);
    return succeeded;
}

/* As major * 100 + minor, from the first number in the text; 0 if there is none. */
static long version_in(const char *text)
{
    char *rest;
    long major = strtol(text + strcspn(text, "0123456789"), &rest, 10);
    return *rest == '.' && major < 100 ? major * 100 + strtol(rest + 1, NULL, 10) % 100 : 0;
}

/* Returns whether it runs at all. */
static bool check_lttng_tool(struct doctor *doctor, const char *name)
{
    static const char install[] = "install lttng-tools 2.13 or later";
    char path[PATH_MAX];
    if (!find_program(getenv("PATH"), name, path)) {
        tell(doctor, name, BROKEN, install, "it is not on PATH");
        return false;
    }
    if (!run_tool(doctor, path, "--version")) {
        tell(doctor, name, BROKEN, install, "%s does not run: %s", path, tool_output(doctor->log));
        return false;
    }
    long version = version_in(tool_output(doctor->log));
    const char *fault = "";
    const char *remedy = NULL;
    if (version < 213) {
        fault = ", which is too old for the tracepoints' library";
        remedy = install;
    } else if (version > 214 && !graph_reads_ctf2()) {
        fault = ", whose CTF 2 traces this babeltrace2 does not read";
        remedy = "install babeltrace 2.1 or later, or start lttng-sessiond with --default-trace-format=ctf-1.8";
    }
    tell(doctor, name, remedy ? BROKEN : FINE, remedy, "version %ld.%ld%s", version / 100, version % 100, fault);
    return true;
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
    const char *answer;
    if (!session_find_daemon(&doctor->session)) {
        tell(doctor, "session daemon", NOTE,
             getuid() ? "`lttng-sessiond --daemonize`" : "`systemctl enable --now lttng-sessiond`",
             "none answers; record and top start one for as long as they run");
        return;
    }
    tell(doctor, "session daemon", FINE, NULL, "it answers");
    bool exists =
        session_ask(&doctor->session, (const char *const[]){"--mi=xml", "list", FLIGHT_SESSION, NULL}, &answer);
    const char *enabled = exists ? strstr(answer, "<enabled>") : NULL;
    if (!enabled)
        tell(doctor, "flight recorder", NOTE,
             "`systemctl enable --now infer-flight-recorder`, and take snapshots as root",
             "this user has no session " FLIGHT_SESSION ", which snapshot needs");
    else if (strncmp(enabled, "<enabled>true", strlen("<enabled>true")) != 0)
        tell(doctor, "flight recorder", NOTE, "`lttng start " FLIGHT_SESSION "`", "it is stopped");
    else
        tell(doctor, "flight recorder", FINE, NULL, "session " FLIGHT_SESSION " is recording");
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
    else if (strncmp(state, "in use", strlen("in use")) == 0)
        tell(doctor, check, FINE, NULL, "%s:%s", device, detail);
    else if (strstr(detail, "no timestamps"))
        tell(doctor, check, BROKEN, "update the driver, or choose another with --device", "%s cannot be timed:%s",
             device, detail);
    else
        tell(doctor, check, NOTE, "update the driver, or raise INFER_TRACE_BUDGET to time more runs",
             "%s is left with timestamp queries on a sample of runs:%s", device, detail);
}

/* Reads what `infer-run --list-devices` printed. */
static void read_devices(struct doctor *doctor)
{
    static const char clock[] = "  device_clock ";
    char device[LINE_MAX_BYTES] = "";
    char line[LINE_MAX_BYTES];
    FILE *file = fopen(doctor->log, "re");
    while (file && fgets(line, sizeof line, file)) {
        line[strcspn(line, "\n")] = '\0';
        bool vulkan = strncmp(line, "vulkan", strlen("vulkan")) == 0;
        if (vulkan && (strstr(line, ": none: ") || strstr(line, ": not usable: ")))
            tell(doctor, "device timing", NOTE, "install or update the GPU's Vulkan driver",
                 "%s; the CPU backend is timed all the same", line);
        else if (vulkan)
            memcpy(device, line, sizeof device);
        else if (strncmp(line, clock, strlen(clock)) == 0)
            tell_clock(doctor, device, line + strlen(clock) + strspn(line + strlen(clock), " "));
    }
    if (file)
        fclose(file);
}

static bool find_runner(char path[PATH_MAX])
{
    char own[PATH_MAX];
    char *slash = realpath("/proc/self/exe", own) ? strrchr(own, '/') : NULL;
    if (slash)
        *slash = '\0';
    return (slash && find_program(own, "infer-run", path)) || find_program(getenv("PATH"), "infer-run", path);
}

static void check_engine(struct doctor *doctor)
{
    static const char reinstall[] = "install infer-run, libinfer and infer-analyze from one build";
    char path[PATH_MAX];
    if (!find_runner(path)) {
        tell(doctor, "infer-run", NOTE, reinstall,
             "it is neither beside infer-analyze nor on PATH, so no device was checked. The layer does not need it");
        return;
    }
    if (!run_tool(doctor, path, "--version")) {
        tell(doctor, "infer-run", BROKEN, reinstall, "%s does not run: %s", path, tool_output(doctor->log));
        return;
    }
    const char *version = tool_output(doctor->log);
    bool same = version_in(version) == version_in(INFER_VERSION);
    tell(doctor, "infer-run", same ? FINE : NOTE, same ? NULL : reinstall, "%s; this analyzer is " INFER_VERSION,
         version);
    if (run_tool(doctor, path, "--list-devices"))
        read_devices(doctor);
    else
        tell(doctor, "device timing", BROKEN, "check the Vulkan driver, with `vulkaninfo --summary`",
             "`infer-run --list-devices` failed: %s", tool_output(doctor->log));
    const char *timing = getenv("INFER_TIMING");
    if (timing && strcmp(timing, "off") == 0)
        tell(doctor, "settings", NOTE, "unset it", "INFER_TIMING is off, so steps are counted and not timed");
}

/* The loader itself lists the layer's libraries, and runs none of their code. Returns the line of a missing one. */
static const char *find_missing_library(struct doctor *doctor, const char *library, char line[LINE_MAX_BYTES])
{
    char ldd[PATH_MAX];
    if (!find_program(getenv("PATH"), "ldd", ldd))
        return NULL;
    bool listed = run_tool(doctor, ldd, library);
    FILE *file = fopen(doctor->log, "re");
    bool missing = false;
    while (file && !missing && fgets(line, LINE_MAX_BYTES, file))
        missing = !listed || strstr(line, "not found");
    if (file)
        fclose(file);
    line[missing ? strcspn(line, "\n") : 0] = '\0';
    return missing ? line + strspn(line, " \t") : NULL;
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
    char line[LINE_MAX_BYTES];
    const char *missing = layer_find(&files);
    if (missing) {
        tell(doctor, check, NOTE, reinstall, "%s is missing, which record --layer needs", missing);
        return;
    }
    missing = find_missing_library(doctor, files.library, line);
    if (missing) {
        tell(doctor, check, BROKEN, reinstall, "%s cannot be loaded: %s", files.library, missing);
        return;
    }
    void *loader = dlopen("libvulkan.so.1", RTLD_LAZY | RTLD_NODELETE);
    if (!loader) {
        tell(doctor, check, NOTE, "install libvulkan1",
             "it is installed, but there is no Vulkan loader to check it with");
        return;
    }
    if (loader_lists_layer(loader))
        tell(doctor, check, FINE, NULL, "any program finds " LAYER_NAME);
    else if (layer_enable(&files) && loader_lists_layer(loader))
        tell(doctor, check, FINE, NULL, "record --layer finds it; a service needs VK_ADD_LAYER_PATH=%s", files.folder);
    else
        tell(doctor, check, BROKEN, "update the Vulkan loader, or install under /usr or /usr/local",
             "the Vulkan loader does not accept %s", files.manifest);
    dlclose(loader);
}

static bool command_doctor(const struct options *options)
{
    (void)options;
    char scratch[SCRATCH_MAX];
    if (!folder_make_scratch("doctor", scratch))
        return false;
    struct doctor doctor = {.session.scratch = scratch};
    snprintf(doctor.log, sizeof doctor.log, "%s/tool.log", scratch);
    table_add_column(&doctor.table, "check", false);
    table_add_column(&doctor.table, "result", false);
    table_add_column(&doctor.table, "what was found", false);
    bool has_client = check_lttng_tool(&doctor, "lttng");
    check_lttng_tool(&doctor, "lttng-sessiond");
    check_babeltrace(&doctor);
    if (has_client)
        check_daemon(&doctor);
    check_permissions(&doctor);
    check_buffers(&doctor);
    check_engine(&doctor);
    check_layer(&doctor);
    folder_remove(scratch);
    struct page page = {.style = &terminal_style, .out = stdout, .width = TERMINAL_COLUMNS};
    page_table(&page, &doctor.table);
    fflush(stdout);
    if (page.failed)
        return OUT_OF_MEMORY();
    return !doctor.broken || FAILED("%u of the checks failed", doctor.broken);
}

static int run(struct options *options)
{
    return exit_status(command_doctor(options));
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
