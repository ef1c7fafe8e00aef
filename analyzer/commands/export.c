/* infer-analyze export: metrics are a format of the summary, and export_timeline.c writes the timeline. */
#include "analyzer/commands/commands.h"
#include "analyzer/commands/output_file.h"
#include "analyzer/output/sqlite.h"
#include "analyzer/output/stacks.h"
#include "analyzer/output/summary.h"

#include <unistd.h>

static bool is_metrics(const struct options *options)
{
    return summary_printers.others[options->format] == summary_metrics;
}

static bool print_stacks(struct options *options)
{
    struct summary summary;
    struct stacks stacks;
    struct diagnostics diagnostics = {0};
    const struct subscriber subscribers[] = {summary_start(&summary, 0), stacks_start(&stacks, &summary)};
    options->one_set = true;
    options->history = (struct history_readers){&summary, .stacks = &stacks};
    bool ok = command_read(options, subscribers, LENGTH_OF(subscribers), &summary, &diagnostics) &&
              (stacks.all->len || diagnostics_give_up(&diagnostics));
    if (ok && options->format == FORMAT_PPROF)
        stacks_pprof(&stacks, &diagnostics, stdout);
    else if (ok)
        stacks_folded(&stacks, stdout);
    if (ok)
        diagnostics_say(&diagnostics);
    stacks_clear(&stacks);
    summary_clear(&summary);
    diagnostics_clear(&diagnostics);
    return ok;
}

static bool print(struct options *options)
{
    if (is_metrics(options))
        return command_summary(options);
    return options->format == FORMAT_PERFETTO ? command_perfetto(options) : print_stacks(options);
}

static bool write_sqlite(struct options *options, const char *scratch)
{
    struct summary summary;
    struct sqlite_export export;
    struct diagnostics diagnostics = {0};
    const struct subscriber subscribers[] = {summary_start(&summary, 0), sqlite_export_start(&export, scratch)};
    unlink(scratch);
    bool ok = command_read(options, subscribers, LENGTH_OF(subscribers), &summary, &diagnostics);
    ok = sqlite_export_finish(&export, &diagnostics) && ok;
    if (ok)
        diagnostics_say(&diagnostics);
    summary_clear(&summary);
    diagnostics_clear(&diagnostics);
    return ok;
}

static bool print_into(struct options *options, const char *scratch, int file)
{
    unlink(scratch);
    int original = dup(STDOUT_FILENO);
    dup2(file, STDOUT_FILENO);
    bool ok = print(options) && flush_output();
    fflush(stdout);
    dup2(original, STDOUT_FILENO);
    close(original);
    return ok;
}

/* An export can be gigabytes, and its file is replaced whole or not at all. So it is first made in a scratch file,
 * which has no name, so that nothing can leave it behind. */
static bool write_file(struct options *options)
{
    g_autoptr(GError) error = NULL;
    g_autofree char *scratch = NULL;
    int file = g_file_open_tmp("infer-export-XXXXXX", &scratch, &error);
    if (file < 0)
        return FAILED("%s", error->message);
    bool ok = options->format == FORMAT_SQLITE ? write_sqlite(options, scratch) : print_into(options, scratch, file);
    g_autoptr(GMappedFile) made = ok ? g_mapped_file_new_from_fd(file, false, &error) : NULL;
    close(file);
    return ok && (made ? output_write(options->output, g_mapped_file_get_contents(made), g_mapped_file_get_length(made))
                       : FAILED("%s", error->message));
}

static int run(struct options *options)
{
    if (!is_metrics(options))
        options->by = BY_SHAPE; /* --by is for metrics, and must not refuse a log for the wrong reason */
    return exit_status(options->output ? output_check(options) && write_file(options) : print(options));
}

static bool check(const struct options *options)
{
    if (!options->output && (options->format == FORMAT_SQLITE || options->format == FORMAT_PPROF))
        return FAILED("--format %s is not text, and needs a file to write: -o FILE", formats[options->format].name);
    return check_inputs(options);
}

static const struct option_spec own_options[] = {
    {"output", "FILE", "the file to write, in place of stdout", parse_output, .letter = 'o'},
    {0},
};

const struct command export_command = {
    .name = "export",
    .line = "write metrics, a timeline, tables for SQL, or a flame graph's stacks",
    .usage = "[OPTION]... INPUT...",
    .help =
        "Write the figures as metrics; every run and step as a timeline for ui.perfetto.dev, or as SQLite's tables;\n"
        "or the time by model, phase, layer, role, op and kernel, for pprof and flame graphs.\n"
        "Example: infer-analyze export --format sqlite -o trace.db trace/\n",
    .options = {own_options, format_option, by_option, phase_option, selection_options, log_phases_option},
    .formats = 1 << FORMAT_OPENMETRICS | 1 << FORMAT_PROMETHEUS | 1 << FORMAT_PERFETTO | 1 << FORMAT_SQLITE |
               1 << FORMAT_PPROF | 1 << FORMAT_FOLDED,
    .check = check,
    .run = run,
};
