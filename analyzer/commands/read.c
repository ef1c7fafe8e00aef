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

static bool read_events(struct options *options, const struct subscriber *subscribers, size_t count,
                        struct diagnostics *diagnostics)
{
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

/* Times from the start or the end are those of the first history. */
static bool read_histories(struct options *options, struct diagnostics *diagnostics)
{
    g_autoptr(GHashTable) read = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (char *const *input = options->operands; *input; input++) {
        g_autofree char *dir = history_folder(*input);
        if (!dir)
            return FAILED("%s has no history, and cannot be summed with a monitor's folder", *input);
        if (!options->history.summary || options->runs.kind != CHOOSE_NONE)
            return FAILED(
                "a monitor's history has sums, and no single runs or requests: those are in the traces in %s/captures",
                dir);
        if (g_hash_table_add(read, g_canonicalize_filename(dir, NULL)) &&
            !history_read(dir, &options->selection, &options->history, diagnostics))
            return false;
    }
    return true;
}

bool command_read(struct options *options, const struct subscriber *subscribers, size_t count,
                  const struct summary *summary, struct diagnostics *diagnostics)
{
    if (options->fault)
        diagnostics_damage(diagnostics, "%s", options->fault);
    struct settings_filter one_set = {0};
    options->selection.one_set = options->one_set ? &one_set : NULL;
    bool of_history = false;
    for (char *const *input = options->operands; *input; input++)
        of_history |= is_history(*input);
    bool ok = of_history ? read_histories(options, diagnostics) : read_events(options, subscribers, count, diagnostics);
    options->selection.one_set = NULL;
    settings_filter_finish(&one_set, diagnostics);
    if (!ok || !check_not_empty(options, summary, diagnostics))
        return false;
    summary_warn(summary, &options->selection, &options->peaks, diagnostics);
    return true;
}
