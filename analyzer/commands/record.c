/* infer-analyze record: traces a command, and prints the summary. */
#include "analyzer/commands/record/record.h"
#include "analyzer/lttng/folders.h"

#include <sys/wait.h>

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

bool summarise_workspace(struct options options, const struct workspace *workspace, const char *noun)
{
    options.operands = (char *[]){workspace->output, NULL};
    bool ok = command_summary(&options);
    ok &= flush_output();
    if (options.output)
        say("%s is in %s", noun, options.output);
    return ok;
}

static bool summarise(struct options *options, const struct recording *recording)
{
    if (recording->failed)
        options->fault = "the session failed while it recorded, so events may be missing";
    if (recording->disk_fault)
        options->fault = recording->disk_fault;
    options->damage_fails = true;
    options->if_empty = with_layer ? "nothing was traced: the command gave no work to a Vulkan device, or to a ggml "
                                     "that is linked dynamically"
                                   : "nothing was traced: the command loaded libinfer, and ran no model";
    if (folder_has_files(recording->workspace.output))
        return summarise_workspace(*options, &recording->workspace, "the trace");
    if (options->fault)
        return FAILED("%s", options->fault);
    if (recording->had_member)
        return FAILED("nothing was traced, though the tracepoints were loaded: the session daemon and LTTng's "
                      "libraries must share a minor version; see `infer-analyze doctor`");
    return FAILED("nothing was traced: neither %s nor a process that it started %s", options->operands[0],
                  with_layer ? "used a Vulkan device, libinfer, or a ggml that is linked dynamically"
                             : "used libinfer; for another Vulkan program, add --layer");
}

static bool record(struct options *options, struct recording *recording)
{
    struct workspace *workspace = &recording->workspace;
    /* Other formats are for programs, which could not tell the command's output from ours. */
    struct child child = {options->operands, with_layer, .stdout_to_stderr = options->format != FORMAT_TEXT};
    if (!workspace_open(workspace, "record", options->output) ||
        !session_start(recording->sessions, workspace, workspace->output, recording->flags) ||
        !child_run(&child, recording))
        return false;
    recording->failed |= !sessions_end(workspace);
    recording_check_disk(recording);
    bool ok = summarise(options, recording);
    return check_status(&child) && ok;
}

static bool check_layer(void)
{
    if (layer_missing_file())
        return FAILED("the layer is not installed with this analyzer: %s is missing", layer_missing_file());
    if (!layer_can_preload())
        say("warning: tokens are not counted, as a path with a space or a colon cannot be preloaded: %s",
            installed_path(LAYER_SHIM));
    return true;
}

static int run(struct options *options)
{
    hold_signals();
    g_autoptr(GHashTable) members = g_hash_table_new(NULL, NULL);
    struct recording recording = {.members = members};
    recording.flags = SESSION_TRACKED_ONLY | SESSION_FOR_CHILDREN | (with_detail ? SESSION_DETAIL : 0);
    bool ok = (!with_layer || check_layer()) && record(options, &recording);
    workspace_close(&recording.workspace);
    return exit_status(ok);
}

static bool check(const struct options *options)
{
    return options->operands[0] || FAILED("record needs a command to run");
}

static const struct option_spec own_options[] = {
    {"output", "DIR", "keep the trace in this folder, which must be new or empty", parse_output, .letter = 'o'},
    {"detail", NULL, "also record an event for each dispatch and timestamp", parse_flag, .variable = &with_detail},
    {"layer", NULL, "trace llama.cpp, Ollama, whisper.cpp or any Vulkan program", parse_flag, .variable = &with_layer},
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
