/* infer-analyze fusions: what is fused, what was declined, and what could be. */
#include "analyzer/output/fusions.h"
#include "analyzer/commands/commands.h"
#include "analyzer/output/summary.h"

static void print(const struct options *options, const struct fusions *fusions, const struct diagnostics *diagnostics)
{
    enum format_kind format = options->format->kind;
    if (format == FORMAT_JSON) {
        fusions_print_json(fusions, diagnostics, stdout);
    } else if (format == FORMAT_CSV) {
        fusions_print_csv(fusions, diagnostics, stdout);
    } else {
        struct page page = page_for(format, stdout);
        fusions_print(fusions, options->rows.top, &page);
        warnings_print(diagnostics, &page);
        need_memory(!page.failed);
    }
}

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
        print(options, &fusions, &diagnostics);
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
