/* infer-analyze record: the order of things. */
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
    if (statvfs(output, &disk) == 0 && disk.f_blocks &&
        (uint64_t)(getuid() ? disk.f_bavail : disk.f_bfree) * disk.f_frsize < ROOM_BYTES)
        return "the trace's disk is full: name a folder with more room, with -o or TMPDIR";
    return session_held ? NULL : "the session failed while it recorded, so events may be missing";
}

static bool summarise(const struct options *options, char *output, const char *fault)
{
    if (fault && !folder_has_files(output))
        return FAILED("%s", fault);
    if (!folder_has_files(output))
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
    return ok;
}

static bool record(const struct options *options, struct child *child, const char *scratch)
{
    char output[PATH_MAX];
    if (!folder_prepare_output(options->output, scratch, output))
        return false;
    struct session session = {.scratch = scratch};
    bool ok = session_create(&session, output) && child_run(child, &session, with_detail);
    ok &= session_close(&session);
    if (!child->started)
        return false;
    const char *fault = find_fault(output, ok);
    ok = summarise(options, output, fault) && !fault;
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

static bool command_record(const struct options *options)
{
    /* Other formats are for programs, which could not tell the command's output from ours. */
    struct child child = {.argv = options->operands, .stdout_to_stderr = options->format->kind != FORMAT_TEXT};
    struct layer_files layer;
    if (with_layer && !find_layer(&layer))
        return false;
    child.layer = with_layer ? &layer : NULL;
    child_hold_signals(&child);
    char scratch[SCRATCH_MAX];
    if (!folder_make_scratch("record", scratch))
        return false;
    bool ok = record(options, &child, scratch);
    folder_remove(scratch);
    return ok;
}

static int run(struct options *options)
{
    return exit_status(command_record(options));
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
    .help = "Trace COMMAND and its descendants, then print the summary. It fails if COMMAND does.\n"
            "Example: infer-analyze record -o trace -- infer-bench -m model.gguf\n",
    .options = {own_options, SUMMARY_OPTIONS},
    .formats = TABLE_FORMATS,
    .sort_keys = SUMMARY_SORT_KEYS,
    .runs_operands = true,
    .check = check,
    .run = run,
};
