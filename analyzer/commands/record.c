/* infer-analyze record: traces a command, and prints the summary. */
#include "analyzer/base/message.h"
#include "analyzer/commands/commands.h"
#include "analyzer/commands/record/child.h"
#include "analyzer/lttng/folders.h"

#include <sys/statvfs.h>
#include <sys/wait.h>
#include <unistd.h>

static bool with_detail;
static bool with_layer;

static bool check_status(const struct child *child)
{
    if (WIFSIGNALED(child->status))
        return FAILED("%s was ended by signal %d (%s)", child->argv[0], WTERMSIG(child->status),
                      strsignal(WTERMSIG(child->status)));
    return !WEXITSTATUS(child->status) ||
           FAILED("%s exited with status %d", child->argv[0], WEXITSTATUS(child->status));
}

/* LTTng tells nobody of a write that failed. */
static const char *find_fault(const char *output, bool session_held)
{
    enum { ROOM_BYTES = 1 << 16 };
    struct statvfs disk;
    if (statvfs(output, &disk) != 0)
        return "the trace's folder was removed while it recorded";
    if (disk.f_blocks && (uint64_t)(getuid() ? disk.f_bavail : disk.f_bfree) * disk.f_frsize < ROOM_BYTES)
        return "the trace's disk is full: name a folder with more room, with -o or TMPDIR";
    return session_held ? NULL : "the session failed while it recorded, so events may be missing";
}

static bool summarise(const struct options *options, char *output, const struct recording *recording)
{
    const char *fault = find_fault(output, !recording->failed);
    bool written = folder_has_files(output);
    if (!written && fault)
        return FAILED("%s", fault);
    if (!written && recording->had_member)
        return FAILED("nothing was traced, though the tracepoints were loaded: " VERSION_HINT);
    if (!written)
        return FAILED("nothing was traced: neither %s nor a process that it started %s", options->operands[0],
                      with_layer ? "used a Vulkan device, or libinfer"
                                 : "used libinfer; for another Vulkan program, add --layer");
    struct options summary = *options;
    summary.operands = (char *[]){output, NULL};
    summary.fault = fault;
    summary.if_empty = with_layer ? "nothing was traced: the command gave no work to a Vulkan device. llama.cpp "
                                    "uses the CPU where it finds no GPU: see its --list-devices"
                                  : "nothing was traced: the command loaded libinfer, and ran no model";
    bool ok = command_summary(&summary);
    ok &= flush_output();
    if (options->output)
        say("the trace is in %s", options->output);
    return ok && !fault;
}

static bool record(const struct options *options, struct child *child, struct workspace *workspace)
{
    g_autofree char *output = workspace_output(workspace, options->output);
    if (!output)
        return false;
    struct recording recording;
    bool ran = recording_start(&recording, workspace, output, with_detail) && child_run(child, &recording);
    recording_stop(&recording);
    if (!ran)
        return false;
    bool ok = summarise(options, output, &recording);
    return check_status(child) && ok;
}

static bool find_layer(struct layer_files *files)
{
    const char *missing = layer_find(files);
    if (missing)
        return FAILED("the layer is not installed with this analyzer: %s is missing", missing);
    if (!layer_can_preload(files))
        say("warning: tokens are not counted, as a path with a space or a colon cannot be preloaded: %s", files->shim);
    return true;
}

static int run(struct options *options)
{
    /* Other formats are for programs, which could not tell the command's output from ours. */
    struct child child = {.argv = options->operands, .stdout_to_stderr = options->format->kind != FORMAT_TEXT};
    struct layer_files layer;
    if (with_layer && !find_layer(&layer))
        return EXIT_FAILURE;
    child.layer = with_layer ? &layer : NULL;
    child_hold_signals(&child);
    struct workspace workspace = {0};
    bool ok = workspace_open(&workspace, "record") && record(options, &child, &workspace);
    workspace_close(&workspace);
    return exit_status(ok);
}

static bool check(const struct options *options)
{
    return options->operands[0] || FAILED("record needs a command to run");
}

static const struct option_spec own_options[] = {
    {"output", "DIR", "keep the trace in this folder, which must be new or empty", parse_output, .letter = 'o'},
    {"detail", NULL, "also record an event for each dispatch and timestamp", parse_flag, .variable = &with_detail},
    {"layer", NULL, "trace any Vulkan program, such as llama.cpp, through the layer", parse_flag,
     .variable = &with_layer},
    {0},
};

const struct command record_command = {
    .name = "record",
    .line = "trace a program and its descendants, then print the summary",
    .usage = "[OPTION]... [--] COMMAND [ARGUMENT]...",
    .help = "Trace COMMAND and its descendants, then print the summary. It waits for traced descendants, and passes\n"
            "signals on to all. It fails if COMMAND does, or if the daemon dies or the disk fills.\n"
            "Example: infer-analyze record -o trace -- infer-bench -m model.gguf\n",
    .options = {own_options, SUMMARY_OPTIONS},
    .formats = TABLE_FORMATS,
    .sort_keys = SUMMARY_SORT_KEYS,
    .runs_operands = true,
    .check = check,
    .run = run,
};
