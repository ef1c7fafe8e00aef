/* infer-analyze fusions: what is fused, what was declined, and what could be. */
#include "analyzer/output/fusions.h"
#include "analyzer/commands/commands.h"

static int run(struct options *options)
{
    struct summary summary;
    struct fusions fusions;
    struct diagnostics diagnostics = {0};
    const struct subscriber subscribers[] = {summary_start(&summary, 1U << BY_OP), fusions_start(&fusions, &summary)};
    options->one_set = true;
    options->history = (struct history_readers){&summary, .fusions = &fusions};
    bool ok = command_read(options, subscribers, LENGTH_OF(subscribers), &summary, &diagnostics);
    if (ok) {
        fusions_finish(&fusions, &options->selection, options->rows);
        format_print(options->format, &fusions_printers,
                     &(struct fusions_view){&fusions, &diagnostics, options->rows.top}, stdout);
    }
    fusions_clear(&fusions);
    summary_clear(&summary);
    diagnostics_clear(&diagnostics);
    return exit_status(ok);
}

const struct command fusions_command = {
    .name = "fusions",
    .line = "what is fused, what was declined, and what could be",
    .usage = "[OPTION]... INPUT...",
    .help = "Show which ops are fused, which fusions were declined and why, and what no pattern covers.\n"
            "Example: infer-analyze fusions trace/ --phase decode\n",
    .options = {phase_option, format_option, order_options, filter_option, selection_options, log_phases_option},
    .formats = TABLE_FORMATS,
    .sort_keys = 1 << SORT_TOTAL | 1 << SORT_COUNT | 1 << SORT_NAME | 1 << SORT_BYTES,
    .run = run,
};
