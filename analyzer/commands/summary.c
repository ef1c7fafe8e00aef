/* infer-analyze summary, which is also what record and snapshot end with. */
#include "analyzer/output/summary.h"
#include "analyzer/commands/commands.h"

/* Whoever asks about rows gets them as they are. Markdown is pasted and parsed, so it is always whole. */
static bool wants_brief(const struct options *options)
{
    const struct row_choice *rows = &options->rows;
    return options->format == FORMAT_TEXT && !options->whole && !rows->sort && !rows->top && !rows->filter;
}

bool command_summary(struct options *options)
{
    struct summary summary;
    struct run_analysis runs;
    struct diagnostics diagnostics = {0};
    const struct subscriber subscribers[] = {summary_start(&summary, 1U << options->by),
                                             run_analysis_start(&runs, options->runs)};
    summary.splits = true;
    options->history = (struct history_readers){.summary = &summary};
    bool ok = command_read(options, subscribers, LENGTH_OF(subscribers), &summary, &diagnostics);
    if (ok) {
        summary_name_parts(&summary);
        run_analysis_finish(&runs, &summary, &options->selection, &diagnostics);
        struct summary_view view = {&summary,    &runs,         &diagnostics,   options->peaks,
                                    options->by, options->rows, options->format};
        if (wants_brief(options))
            summary_brief(&view, stdout);
        else
            format_print(view.format, &summary_printers, &view, stdout);
        ok = !(options->damage_fails && diagnostics.damaged);
    }
    run_analysis_clear(&runs);
    summary_clear(&summary);
    diagnostics_clear(&diagnostics);
    return ok;
}

static int run(struct options *options)
{
    return exit_status(command_summary(options));
}

const struct command summary_command = {
    .name = "summary",
    .line = "time, FLOPs and bytes of each op; with peaks, what bounds it",
    .usage = "[OPTION]... INPUT...",
    .help = "Show where a model's time went. An INPUT is a folder with LTTng traces in or below it,\n"
            "or a file (- for stdin) with the output of llama.cpp's GGML_VK_PERF_LOGGER.\n"
            "Example: infer-analyze trace/ --phase decode --by op\n",
    .options = {SUMMARY_OPTIONS, log_phases_option},
    .formats = TABLE_FORMATS,
    .sort_keys = SUMMARY_SORT_KEYS,
    .run = run,
};
