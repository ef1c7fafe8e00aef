/* Wires the inputs to a join, and the join to the analyses. */
#include "analyzer/commands/commands.h"
#include "analyzer/input/inputs.h"
#include "analyzer/join/join.h"

bool command_read(struct options *options, const struct subscriber *subscribers, size_t count,
                  struct diagnostics *diagnostics)
{
    if (options->fault)
        diagnostics_damage(diagnostics, "%s", options->fault);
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
    return ok;
}
