#include "tracepoints/profile/choice.h"

#include <math.h>
#include <stdlib.h>

const char *const sort_key_names[SORT_KEY_COUNT] = {"",      "total",  "count",   "name", "mean",   "p99", "flops",
                                                    "bytes", "change", "percent", "time", "excess", "gap", "tokens"};

bool choice_takes_text(const struct row_choice *choice, const char *text)
{
    return !choice->filter || regexec(choice->filter, text, 0, NULL, 0) == 0;
}

bool choice_takes_label(const struct row_choice *choice, const struct step_label *label)
{
    if (!choice->filter)
        return true;
    const char *parts[] = {label->type, label->role, label->shape, label->members, label->kernel, label->tensor};
    char text[2048];
    snprintf(text, sizeof text, "%s", label->name);
    for (size_t i = 0; i < LENGTH_OF(parts); i++)
        if (*parts[i])
            snprintf(text + strlen(text), sizeof text - strlen(text), " %s", parts[i]);
    return choice_takes_text(choice, text);
}

/* What is unknown comes last. */
static double rank(const struct row_figures *row, enum sort_key key)
{
    const double values[SORT_KEY_COUNT] = {
        [SORT_TOTAL] = known_or_nan(row->total_ns),
        [SORT_COUNT] = (double)row->count,
        [SORT_MEAN] = row->mean_ns,
        [SORT_P99] = known_or_nan(row->p99_ns),
        [SORT_FLOPS] = row->flops_per_second,
        [SORT_BYTES] = row->bytes_per_second,
    };
    return isnan(values[key]) ? -1 : values[key];
}

static int compare_rows(const void *a, const void *b, void *user)
{
    enum sort_key key = *(const enum sort_key *)user;
    const struct row_figures *left = a;
    const struct row_figures *right = b;
    int order =
        key == SORT_NAME ? strverscmp(left->label.name, right->label.name) : COMPARE(rank(right, key), rank(left, key));
    return order ? order : COMPARE(left->row->serial, right->row->serial);
}

struct phase_table profile_table(struct profile *profile, enum phase phase, enum grouping by,
                                 const struct row_choice *choice)
{
    const struct phase_profile *sums = &profile->phases[phase];
    struct phase_table table = {phase, by, sums, phase_figures(sums), .all = profile_sort(profile, phase, by)};
    table.rows = calloc(table.all + 1, sizeof *table.rows);
    for (size_t i = 0; table.rows && i < table.all; i++) {
        const struct row *row = sums->rows[by].items[i];
        if (!choice_takes_label(choice, &row->label))
            continue;
        table.rows[table.count] = row_figures(sums, row, table.totals.whole_ns);
        table.rows[table.count++].node = by == BY_NODE ? row->label.node : FIGURE_UNKNOWN;
    }
    enum sort_key key = choice->sort;
    if (key != SORT_DEFAULT && table.count)
        qsort_r(table.rows, table.count, sizeof *table.rows, compare_rows, &key);
    table.count = choice_limit(choice, table.count);
    return table;
}
