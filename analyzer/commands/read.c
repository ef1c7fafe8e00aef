/* Wires the inputs to a join, and the join to the analyses. */
#include "analyzer/commands/commands.h"
#include "analyzer/input/inputs.h"
#include "analyzer/join/join.h"

static bool check_not_empty(const struct options *options, const struct summary *summary,
                            const struct diagnostics *diagnostics)
{
    if (!options->if_empty || summary->contexts.count || summary->stalls.count || summary->missed.count ||
        summary->error_count || selection_is_narrow(&options->selection))
        return true;
    return diagnostics->damaged ? diagnostics_give_up(diagnostics) : FAILED("%s", options->if_empty);
}

bool command_read(struct options *options, const struct subscriber *subscribers, size_t count,
                  const struct summary *summary, struct diagnostics *diagnostics)
{
    if (options->fault)
        diagnostics_damage(diagnostics, "%s", options->fault);
    struct settings_filter one_set = {0};
    options->selection.one_set = options->one_set ? &one_set : NULL;
    struct join *join = join_create(&options->selection, diagnostics);
    for (size_t i = 0; i < count; i++)
        join_subscribe(join, subscribers[i]);
    struct reader reader = {join_sink(join),
                            diagnostics,
                            &options->selection,
                            options->log_phases,
                            .needs_plans = !(SUMMED_GROUPINGS >> options->by & 1),
                            .may_be_empty = options->if_empty};
    bool ok = inputs_read(options->operands, &reader) && join_finish(join);
    join_free(join);
    options->selection.one_set = NULL;
    settings_filter_finish(&one_set, diagnostics);
    if (!ok || !check_not_empty(options, summary, diagnostics))
        return false;
    summary_warn(summary, &options->selection, &options->peaks, diagnostics);
    return true;
}
