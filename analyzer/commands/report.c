/* report: findings.c watches the readers, document.c lays out the page, and each card has a file that draws it. */
#include "analyzer/base/message.h"
#include "analyzer/commands/commands.h"
#include "analyzer/input/inputs.h"
#include "analyzer/output/html/cards.h"
#include "analyzer/output/html/output.h"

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

bool command_report(const struct options *options)
{
    if (!output_check(options))
        return false;
    struct findings *findings = calloc(1, sizeof *findings);
    if (!findings)
        return OUT_OF_MEMORY();
    struct analysis *analysis = &findings->analysis;
    bool ok = command_begin(options, GROUPINGS, analysis) && findings_start(findings, options->runs) &&
              command_read(options->operands, analysis) && analysis_review(analysis) && findings_finish(findings);
    if (ok) {
        analysis->rows.top = TABLE_ROWS_MAX;
        report_warnings_aside(analysis);
        ok = write_page(findings, options->output);
    }
    findings_clear(findings);
    free(findings);
    return ok;
}
