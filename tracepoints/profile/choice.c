#include "tracepoints/profile/choice.h"

#include "tracepoints/table/page.h"

#include <math.h>
#include <stdlib.h>

const char *const sort_key_names[SORT_KEY_COUNT] = {"",    "total", "count", "name",   "mean",
                                                    "p99", "flops", "bytes", "change", "percent"};

bool choice_takes_text(const struct row_choice *choice, const char *text)
{
    return !choice->filter || regexec(choice->filter, text, 0, NULL, 0) == 0;
}

bool choice_takes_label(const struct row_choice *choice, const struct step_label *label)
{
    if (!choice->filter)
        return true;
    const char *parts[] = {label->type, label->role, label->shape, label->members, label->kernel, label->tensor};
    char text[PAGE_LINE_MAX];
    snprintf(text, sizeof text, "%s", label->name);
    for (size_t i = 0; i < LENGTH_OF(parts); i++)
        if (*parts[i])
            snprintf(text + strlen(text), sizeof text - strlen(text), " %s", parts[i]);
    return choice_takes_text(choice, text);
}

struct sorting {
    const struct phase_profile *phase;
    enum sort_key key;
};

/* What is unknown comes last. */
static double rank(const struct sorting *sorting, const struct row *row)
{
    struct row_figures figures = row_figures(sorting->phase, row, FIGURE_UNKNOWN);
    const double values[SORT_KEY_COUNT] = {
        [SORT_TOTAL] = known_or_nan(figures.total_ns),
        [SORT_COUNT] = (double)row->count,
        [SORT_MEAN] = figures.mean_ns,
        [SORT_P99] = known_or_nan(figures.p99_ns),
        [SORT_FLOPS] = figures.flops_per_second,
        [SORT_BYTES] = figures.bytes_per_second,
    };
    return isnan(values[sorting->key]) ? -1 : values[sorting->key];
}

static int compare_rows(const void *a, const void *b, void *user)
{
    const struct sorting *sorting = user;
    const struct row *left = *(struct row *const *)a;
    const struct row *right = *(struct row *const *)b;
    int order = sorting->key == SORT_NAME
                    ? strverscmp(left->label.name, right->label.name)
                    : (rank(sorting, left) < rank(sorting, right)) - (rank(sorting, left) > rank(sorting, right));
    return order ? order : (left->serial > right->serial) - (left->serial < right->serial);
}

size_t profile_choose(struct profile *profile, enum phase phase, enum grouping by, const struct row_choice *choice)
{
    size_t count = profile_sort(profile, phase, by);
    struct row **rows = profile->phases[phase].rows[by].items;
    size_t taken = 0;
    for (size_t i = 0; i < count; i++) {
        struct row *row = rows[i];
        if (choice_takes_label(choice, &row->label)) {
            rows[i] = rows[taken];
            rows[taken++] = row;
        }
    }
    if (choice->sort != SORT_DEFAULT && taken)
        qsort_r(rows, taken, sizeof *rows, compare_rows, &(struct sorting){&profile->phases[phase], choice->sort});
    return choice_limit(choice, taken);
}
