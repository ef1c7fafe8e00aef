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

static bool print(const struct analysis *analysis, const struct fusions *fusions, enum format_kind format)
{
    if (format == FORMAT_JSON) {
        const struct member phases = {"phases", fusions_to_json(fusions)};
        return json_print(object_with(status_to_json(analysis), &phases, 1), stdout);
    }
    if (format == FORMAT_CSV) {
        report_warnings_aside(analysis);
        return fusions_print_csv(fusions, stdout);
    }
    struct page page = page_for(format, stdout);
    fusions_print(fusions, &page);
    report_warnings(analysis, &page);
    return !page.failed;
}

bool command_fusions(const struct options *options)
{
    struct analysis analysis;
    bool ok = command_begin(options, 1U << BY_OP, &analysis);
    struct fusions *fusions = fusions_create(&analysis);
    analysis.watcher = (struct subscriber){.user = fusions, .run = add_run};
    ok = ok && (fusions || OUT_OF_MEMORY()) && command_read(options->operands, &analysis) &&
         analysis_review(&analysis) && fusions_finish(fusions) &&
         (print(&analysis, fusions, options->format->kind) || OUT_OF_MEMORY());
    fusions_free(fusions);
    analysis_clear(&analysis);
    return ok;
}
