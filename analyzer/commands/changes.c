/* infer-analyze changes: when a history's speed shifted, and why. */
#include "analyzer/output/changes.h"
#include "analyzer/commands/commands.h"

static int run(struct options *options)
{
    struct summary summary;
    struct changes changes;
    struct diagnostics diagnostics = {0};
    summary_start(&summary, 0);
    changes_start(&changes, &summary);
    g_autofree char *dir = history_folder(options->operands[0]);
    bool ok = dir ? history_read(dir, &options->selection, &(struct history_readers){&summary, .changes = &changes},
                                 &diagnostics)
                  : FAILED("%s has no history: name the folder that `infer-analyze monitor --dir` was given",
                           options->operands[0]);
    if (ok) {
        changes_warn(&changes, &diagnostics);
        format_print(options->format, &changes_printers, &(struct changes_view){&changes, &diagnostics}, stdout);
    }
    changes_clear(&changes);
    summary_clear(&summary);
    diagnostics_clear(&diagnostics);
    return exit_status(ok);
}

static bool check(const struct options *options)
{
    return (options->operands[0] && !options->operands[1]) || FAILED("changes takes one folder, that of a monitor");
}

const struct command changes_command = {
    .name = "changes",
    .line = "when the speed in a monitor's history shifted, and why",
    .usage = "[OPTION]... DIR",
    .help = "Find when the time of a token shifted for good, at equal batch size and KV length. Name the ops that\n"
            "account for it, and what else differs: driver, build, settings, kernels or clocks.\n"
            "Example: infer-analyze changes /var/lib/infer/monitor --since -7d\n",
    .options = {phase_option, format_option, selection_options},
    .formats = TABLE_FORMATS,
    .check = check,
    .run = run,
};
