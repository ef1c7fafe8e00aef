/* infer-analyze snapshot: has a flight recorder write out what it holds, and summarises that. */
#include "analyzer/commands/record/record.h"
#include "analyzer/lttng/folders.h"

#define HOW_TO_START                                                                                                   \
    "`systemctl start infer-flight-recorder` starts the host's, which is root's and so needs `sudo infer-analyze "     \
    "snapshot`; see infer-analyze(1)"

static bool take_snapshot(const char *name, const char *output)
{
    int state = session_state(name);
    if (state == -LTTNG_ERR_NO_SESSIOND)
        return FAILED("this user can reach no session daemon, and so no flight recorder: " HOW_TO_START);
    if (state == -LTTNG_ERR_SESS_NOT_FOUND)
        return FAILED("this user has no session '%s': " HOW_TO_START, name);
    if (state < 0)
        return FAILED("cannot list the sessions: %s", control_error(state));
    if (!(state & SESSION_IS_FLIGHT_RECORDER))
        return FAILED("session '%s' is no flight recorder: it was created without --snapshot; analyse its folder",
                      name);
    if (!session_snapshot(name, output))
        return false;
    return folder_has_files(output) ||
           FAILED("session '%s' holds nothing: no program that uses libinfer or the layer has run since it started",
                  name);
}

static int run(struct options *options)
{
    hold_signals(); /* so that after Ctrl-C the folder is removed first */
    struct workspace workspace = {0};
    bool ok = workspace_open(&workspace, "snapshot", options->output) &&
              take_snapshot(options->operands[0] ? options->operands[0] : FLIGHT_SESSION, workspace.output) &&
              summarise_workspace(*options, &workspace, "the snapshot");
    workspace_close(&workspace);
    return exit_status(ok);
}

static bool check(const struct options *options)
{
    return !options->operands[0] || !options->operands[1] || FAILED("snapshot takes one session's name");
}

static const struct option_spec own_options[] = {
    {"output", "DIR", "keep the trace in this folder, which must be new or empty", parse_output, .letter = 'o'},
    {0},
};

const struct command snapshot_command = {
    .name = "snapshot",
    .line = "summarise what a flight recorder holds",
    .usage = "[OPTION]... [SESSION]",
    .help = "Summarise what a flight recorder holds. The default SESSION is infer-flight.\n"
            "Example: infer-analyze snapshot --since -30s -o incident\n",
    .options = {own_options, SUMMARY_OPTIONS},
    .formats = TABLE_FORMATS,
    .sort_keys = SUMMARY_SORT_KEYS,
    .check = check,
    .run = run,
};
