/* infer-analyze runs: lists the runs, or opens one. */
#include "analyzer/output/runs.h"
#include "analyzer/commands/commands.h"

static bool print(const struct runs_view *view, enum format_kind format)
{
    const struct run_analysis *analysis = view->runs;
    if (analysis->blocks.count || analysis->chosen.count || analysis->unfinished.count) {
        format_print(format, &runs_printers, view, stdout);
        return true;
    }
    diagnostics_say(view->diagnostics);
    if (analysis->choice.kind == CHOOSE_ONE)
        return FAILED("there is no such run: `infer-analyze runs` without --run lists those that there are");
    return FAILED("there is no run to list: in a trace, that takes the event infer:run_timings");
}

static int run(struct options *options)
{
    if (options->runs.kind == CHOOSE_NONE)
        options->runs.kind = CHOOSE_ALL;
    struct summary summary;
    struct run_analysis runs;
    struct diagnostics diagnostics = {0};
    const struct subscriber subscribers[] = {summary_start(&summary, 0), run_analysis_start(&runs, options->runs)};
    bool ok = command_read(options, subscribers, LENGTH_OF(subscribers), &summary, &diagnostics);
    if (ok) {
        run_analysis_finish(&runs, &summary, &options->selection, &diagnostics);
        run_analysis_order(&runs, &options->rows);
        ok = print(&(struct runs_view){&runs, &diagnostics}, options->format);
    }
    run_analysis_clear(&runs);
    summary_clear(&summary);
    diagnostics_clear(&diagnostics);
    return exit_status(ok);
}

static const struct option_spec own_options[] = {
    {"run", "[CONTEXT:]N", "show that run step by step, against the medians", .parse = parse_run},
    {0},
};

const struct command runs_command = {
    .name = "runs",
    .line = "list the runs, with their wall-clock times",
    .usage = "[OPTION]... INPUT...",
    .help = "List each run with its time, the median of like runs, and what slowed it. For a log, list its blocks.\n"
            "Example: infer-analyze runs trace/ --sort excess --top 10\n",
    .options = {own_options, by_option, phase_option, format_option, order_options, selection_options,
                log_phases_option},
    .formats = TABLE_FORMATS,
    .sort_keys = 1 << SORT_TOTAL | 1 << SORT_TIME | 1 << SORT_EXCESS | 1 << SORT_GAP | 1 << SORT_TOKENS,
    .run = run,
};
