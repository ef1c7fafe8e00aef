/* Wires the inputs to a join, and the join to the analyses. */
#include "analyzer/commands/commands.h"
#include "analyzer/input/inputs.h"
#include "analyzer/join/join.h"

bool command_read(char *const *inputs, struct analysis *analysis)
{
    unsigned groupings = analysis->profile->groupings;
    analysis->selection.phases = analysis->phases;
    struct join *join = join_create(&analysis->selection, &analysis->diagnostics);
    join_subscribe(join, analysis_subscriber(analysis));
    join_subscribe(join, analysis->watcher);
    struct reader reader = {join_sink(join),
                            &analysis->diagnostics,
                            &analysis->selection,
                            analysis->log_phases,
                            .needs_plans = groupings && !(groupings & SUMMED_GROUPINGS),
                            .may_be_empty = analysis->may_be_empty};
    bool ok = inputs_read(inputs, &reader) && join_finish(join);
    join_free(join);
    return ok;
}
