#include "analyzer/analysis/fold.h"

#include "analyzer/base/message.h"
#include "tracepoints/table/units.h"

#include <glib.h>

static const double LEAST_SHARE = 0.01;

char *fold_shape(const char *shape)
{
    g_auto(GStrv) words = g_strsplit(shape, " ", -1);
    GString *kept = g_string_new("");
    for (char **word = words; *word; word++)
        if (strchr(*word, '=') && !g_str_has_prefix(*word, "n=") && !g_str_has_prefix(*word, "batch=") &&
            !g_str_has_prefix(*word, "groups=") && !g_str_has_prefix(*word, "tokens="))
            g_string_append_printf(kept, "%s%s", kept->len ? " " : "", *word);
    return g_string_free(kept, false);
}

struct profile *profile_fold(struct profile *profile)
{
    struct profile *folded = profile_create(0);
    need_memory(folded && profile_merge(folded, profile));
    folded->groupings = 1U << BY_SHAPE | 1U << BY_OP;
    for (enum phase phase = 0; phase < PHASE_COUNT; phase++) {
        size_t count = profile_sort(profile, phase, BY_SHAPE);
        for (size_t i = 0; i < count; i++) {
            const struct row *row = profile->phases[phase].rows[BY_SHAPE].items[i];
            g_autofree char *shape = fold_shape(row->label.shape);
            struct step_label label = row->label;
            label.shape = shape;
            need_memory(label_keep(&folded->strings, &label));
            for (enum grouping by = BY_SHAPE; row->dispatches && by <= BY_OP; by++) {
                struct row *into = profile_row(folded, phase, by, &label, false);
                need_memory(into && row_merge(into, row));
            }
        }
    }
    return folded;
}

bool phase_matters(const struct profile *profile, enum phase phase)
{
    for (enum phase other = PHASE_WARMUP + 1; phase == PHASE_WARMUP && other < PHASE_COUNT; other++)
        if (profile->phases[other].runs)
            return false;
    return profile->phases[phase].runs;
}

struct phase_table fold_table(struct profile *folded, enum phase phase, size_t most, struct row *rest)
{
    struct phase_table table = profile_table(folded, phase, BY_SHAPE, &(struct row_choice){0});
    need_memory(table.rows);
    size_t shown = MIN(table.count, 1);
    while (shown < MIN(table.count, most) && !(table.rows[shown].share < LEAST_SHARE))
        shown++;
    *rest = (struct row){.label = label_named("")};
    if (table.count <= shown + 1)
        return table;
    rest->label.name = string_pool_add(&folded->strings, count_text(table.count - shown, "other row").text);
    need_memory(rest->label.name);
    for (size_t i = shown; i < table.count; i++)
        need_memory(row_merge(rest, table.rows[i].row));
    table.rows[shown] = row_figures(table.sums, rest, table.totals.whole_ns);
    table.count = table.all = shown + 1;
    return table;
}
