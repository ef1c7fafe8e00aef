/* infer-analyze: read/ turns inputs into an analysis, report/ prints one, and record/ makes a trace. */
#include "analyzer/base/message.h"
#include "analyzer/commands/commands.h"
#include "analyzer/input/inputs.h"
#include "analyzer/output/blocks.h"

#include <stdlib.h>

static bool print(const struct options *options, const struct analysis *analysis)
{
    const struct run_log *log = analysis->run_log;
    if (options->command != COMMAND_RUNS)
        return options->format->print(analysis, options->by, stdout) || OUT_OF_MEMORY();
    if (log->blocks.count)
        return blocks_print(analysis, options->format->kind, stdout) || OUT_OF_MEMORY();
    if (log->chosen.count || log->unfinished.count)
        return options->format->print_runs(analysis, stdout) || OUT_OF_MEMORY();
    report_warnings_aside(analysis);
    if (log->choice.kind == CHOOSE_ONE)
        return FAILED("there is no such run: `infer-analyze runs` without --run lists those that there are");
    return FAILED("there is no run to list: in a trace, that takes the event infer:run_timings");
}

bool command_begin(const struct options *options, unsigned groupings, struct analysis *analysis)
{
    bool ok = analysis_init(analysis, groupings, options->phases);
    analysis->selection = options->selection;
    analysis->rows = options->rows;
    analysis->peaks = options->peaks;
    analysis->log_phases = options->log_phases;
    return ok && (!options->fault || diagnostics_damage(&analysis->diagnostics, "%s", options->fault));
}

static bool read_inputs(const struct options *options, struct analysis *analysis)
{
    analysis->may_be_empty = options->if_empty;
    if (!command_read(options->operands, analysis))
        return false;
    if (!options->if_empty || analysis->contexts.count || analysis->stalls.count || analysis->missed.count ||
        analysis->error_count || selection_is_narrow(&analysis->selection))
        return true;
    return analysis->diagnostics.damaged ? diagnostics_give_up(&analysis->diagnostics)
                                         : FAILED("%s", options->if_empty);
}

bool command_summary(const struct options *options)
{
    struct analysis analysis;
    struct run_log log = {0};
    bool ok = command_begin(options, 1U << options->by, &analysis) && run_log_start(&log, &analysis, options->runs) &&
              read_inputs(options, &analysis) && analysis_review(&analysis) && run_log_finish(&log) &&
              print(options, &analysis);
    run_log_clear(&log);
    analysis_clear(&analysis);
    return ok;
}

static bool command_export(const struct options *options)
{
    return (options->format->kind == FORMAT_PERFETTO ? command_perfetto : command_summary)(options);
}

static int run_command(const struct options *options)
{
    static bool (*const commands[COMMAND_COUNT])(const struct options *) = {
        [COMMAND_SUMMARY] = command_summary,   [COMMAND_RECORD] = command_record, [COMMAND_RUNS] = command_summary,
        [COMMAND_FUSIONS] = command_fusions,   [COMMAND_REPORT] = command_report, [COMMAND_EXPORT] = command_export,
        [COMMAND_SNAPSHOT] = command_snapshot, [COMMAND_TOP] = command_top,       [COMMAND_DOCTOR] = command_doctor,
    };
    if (options->command == COMMAND_DIFF)
        return command_diff(options);
    return commands[options->command](options) ? EXIT_SUCCESS : EXIT_FAILURE;
}

int main(int argc, char **argv)
{
    struct options options;
    int status;
    if (options_parse(argc, argv, &options, &status))
        status = run_command(&options);
    options_clear(&options);
    return flush_output() ? status : EXIT_FAILURE;
}
