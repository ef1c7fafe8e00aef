/* report: findings.c watches the readers, document.c lays out the page, and each card has a file that draws it. */
#include "analyzer/base/message.h"
#include "analyzer/commands/commands.h"
#include "analyzer/input/inputs.h"
#include "analyzer/output/html/cards.h"
#include "analyzer/output/html/output.h"
#include "analyzer/output/warnings.h"

#include <stdlib.h>

enum { GROUPINGS = 1 << BY_SHAPE | 1 << BY_OP | 1 << BY_LAYER | 1 << BY_NODE | 1 << BY_KERNEL };

static bool write_page(const struct findings *findings, const char *path)
{
    char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);
    if (!out)
        return OUT_OF_MEMORY();
    bool ok = draw_document(findings, out) && !ferror(out);
    ok = ((fclose(out) == 0 && ok) || OUT_OF_MEMORY()) && output_write(path, text, size);
    free(text);
    return ok;
}

static bool command_report(struct options *options)
{
    if (!output_check(options))
        return false;
    struct findings *findings = calloc(1, sizeof *findings);
    if (!findings)
        return OUT_OF_MEMORY();
    findings->peaks = options->peaks;
    struct subscriber subscribers[3] = {summary_start(&findings->summary, GROUPINGS),
                                        run_log_start(&findings->log, options->runs)};
    subscribers[2] = findings_start(findings, options->selection.phases);
    bool ok = command_read(options, subscribers, LENGTH_OF(subscribers), &findings->diagnostics);
    if (ok)
        summary_warn(&findings->summary, &options->selection, &options->peaks, &findings->diagnostics);
    ok = ok && findings_finish(findings, &options->selection);
    if (ok) {
        warnings_say(&findings->diagnostics);
        ok = write_page(findings, options->output);
    }
    findings_clear(findings);
    free(findings);
    return ok;
}

static int run(struct options *options)
{
    return exit_status(command_report(options));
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
