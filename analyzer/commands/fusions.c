#include "analyzer/analysis/fusions/fusions.h"
#include "analyzer/base/message.h"
#include "analyzer/commands/commands.h"
#include "analyzer/input/inputs.h"
#include "analyzer/output/json.h"
#include "analyzer/output/values.h"

static bool add_run(void *fusions, const struct joined_run *run)
{
    return fusions_add_run(fusions, run->figures);
}

static bool print(const struct diagnostics *diagnostics, const struct fusions *fusions, enum format_kind format)
{
    if (format == FORMAT_JSON) {
        const struct member phases = {"phases", fusions_to_json(fusions)};
        return json_print(object_with(status_to_json(diagnostics), &phases, 1), stdout);
    }
    if (format == FORMAT_CSV) {
        warnings_say(diagnostics);
        return fusions_print_csv(fusions, diagnostics_are_complete(diagnostics), stdout);
    }
    struct page page = page_for(format, stdout);
    fusions_print(fusions, &page);
    warnings_print(diagnostics, &page);
    return !page.failed;
}

static int run(struct options *options)
{
    struct summary summary;
    struct diagnostics diagnostics = {0};
    struct subscriber subscribers[] = {summary_start(&summary, 1U << BY_OP), {.run = add_run}};
    struct fusions *fusions = fusions_create(summary.profile, options->selection.phases, options->rows);
    need_memory(fusions);
    subscribers[1].user = fusions;
    bool ok = command_read(options, subscribers, LENGTH_OF(subscribers), &diagnostics);
    if (ok)
        summary_warn(&summary, &options->selection, &options->peaks, &diagnostics);
    ok = ok && fusions_finish(fusions) && (print(&diagnostics, fusions, options->format->kind) || OUT_OF_MEMORY());
    fusions_free(fusions);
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
