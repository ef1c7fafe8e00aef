/* infer-analyze report: one web page. */
#include "analyzer/commands/commands.h"
#include "analyzer/commands/output_file.h"
#include "analyzer/output/html/cards.h"
#include "analyzer/output/summary.h"

static bool write_page(const struct report *report, const char *path)
{
    g_autofree char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);
    need_memory(out);
    draw_document(report, out);
    need_memory(!ferror(out) && fclose(out) == 0);
    diagnostics_say(&report->diagnostics);
    return output_write(path, text, size);
}

static int run(struct options *options)
{
    if (!output_check(options))
        return EXIT_FAILURE;
    options->one_set = true;
    struct subscriber subscribers[REPORT_SUBSCRIBERS];
    struct report *report = report_create(options->peaks, options->runs, subscribers);
    options->history = (struct history_readers){&report->summary, &report->fusions, .report = report};
    bool ok = command_read(options, subscribers, REPORT_SUBSCRIBERS, &report->summary, &report->diagnostics) &&
              report_finish(report, &options->selection) && write_page(report, options->output);
    report_free(report);
    return exit_status(ok);
}

static bool check(const struct options *options)
{
    return options->output ? check_inputs(options) : FAILED("report needs a file to write: -o FILE.html");
}

static const struct option_spec own_options[] = {
    {"output", "FILE", "the file to write", parse_output, .letter = 'o'},
    {"run", "[CONTEXT:]N", "draw that run", .parse = parse_run},
    {0},
};

const struct command report_command = {
    .name = "report",
    .line = "write one self-contained web page",
    .usage = "-o FILE.html [OPTION]... INPUT...",
    .help = "Write the findings, charts and tables as one web page that loads nothing.\n"
            "Example: infer-analyze report -o report.html trace/\n",
    .options = {own_options, phase_option, selection_options, peak_options, log_phases_option},
    .check = check,
    .run = run,
};
