/* side.c gathers each input, match*.c and rows.c set them against each other, and steady.c and judge.c tell change
 * from noise. */
#include "analyzer/analysis/diff/diff.h"
#include "analyzer/base/message.h"
#include "analyzer/commands/commands.h"
#include "analyzer/input/inputs.h"

#include <math.h>
#include <stdlib.h>

static bool read_side(const struct options *options, struct side *side, char *input)
{
    if (!command_begin(options, 1U << side_grouping(options->by), &side->analysis))
        return false;
    side->input = input;
    side_watch(side, options->by);
    if (!analysis_keep(&side->analysis, &side->input) || !command_read((char *[]){input, NULL}, &side->analysis) ||
        !analysis_review(&side->analysis))
        return false;
    bool timed = false;
    for (struct series *series = side->phases; series < side->phases + PHASE_COUNT; series++) {
        steady_settle(series);
        timed |= series->runs > 0;
    }
    return timed || diagnostics_give_up(&side->analysis.diagnostics) ||
           FAILED("%s has no run with times to compare", input);
}

static bool compare_phase(const struct options *options, struct diff *diff, enum phase which)
{
    const struct series *before = &diff->sides[BEFORE].phases[which];
    const struct series *after = &diff->sides[AFTER].phases[which];
    if (!before->runs || !after->runs)
        return true;
    struct phase_diff *phase = &diff->phases[diff->phase_count++];
    *phase = (struct phase_diff){.phase = which, .series = {before, after}, .by = diff->by};
    for (int side = 0; side < SIDES; side++)
        phase->inferred |= diff->sides[side].analysis.profile->phases[which].inferred;
    /* The verdict comes from rows by shape, so that it does not depend on --by. */
    struct phase_diff shapes = *phase;
    shapes.by = BY_SHAPE;
    bool ok = rows_build(diff, &shapes) && judge_phase(&shapes) && rows_build(diff, phase);
    if (ok)
        judge_regrouped(phase, &shapes);
    rows_clear(&shapes);
    return (ok && rows_choose(phase, &options->rows)) || OUT_OF_MEMORY();
}

static struct line list_phases(const struct side *side)
{
    struct names names = {0};
    for (enum phase phase = 0; phase < PHASE_COUNT; phase++)
        names_add(&names, side->phases[phase].runs ? phase_names[phase] : "");
    return names_text(&names);
}

/* Those that changed come first, and those that cannot be judged last. */
static int compare_phases(const void *a, const void *b)
{
    static const int ranks[VERDICT_COUNT] = {[VERDICT_NOISE] = 1, [VERDICT_UNLIKE] = 2, [VERDICT_UNKNOWN] = 3};
    const struct phase_diff *left = a;
    const struct phase_diff *right = b;
    int order = ranks[left->verdict] - ranks[right->verdict];
    return order ? order : (int)left->phase - (int)right->phase;
}

/* Warm-up measures compilers and caches, so it is compared only when asked for. */
static bool compare(const struct options *options, struct diff *diff)
{
    for (enum phase phase = 0; phase < PHASE_COUNT; phase++)
        if ((phase != PHASE_WARMUP || options->phases != ALL_PHASES) && !compare_phase(options, diff, phase))
            return false;
    if (!diff->phase_count)
        return FAILED("there is no phase to compare: %s has %s, and %s has %s", diff->sides[BEFORE].input,
                      list_phases(&diff->sides[BEFORE]).text, diff->sides[AFTER].input,
                      list_phases(&diff->sides[AFTER]).text);
    qsort(diff->phases, diff->phase_count, sizeof *diff->phases, compare_phases);
    return diff_review(diff);
}

static bool print(const struct diff *diff, enum format_kind format)
{
    if (format == FORMAT_JSON || format == FORMAT_CSV)
        return (format == FORMAT_JSON ? diff_json : diff_csv)(diff, stdout);
    struct page page = page_for(format, stdout);
    return diff_page(diff, &page);
}

/* A gate that could judge nothing must not pass. */
static int gate(const struct diff *diff, double percent)
{
    bool judged = false;
    bool slower = false;
    fflush(stdout);
    for (const struct phase_diff *phase = diff->phases; phase < diff->phases + diff->phase_count; phase++) {
        const char *name = phase_names[phase->phase];
        if (phase->verdict == VERDICT_UNKNOWN) {
            say("--fail-above cannot judge %s: that takes %d steady runs on each side", name, FEWEST_RUNS);
        } else if (!phase_is_judged(phase)) {
            say("--fail-above cannot judge %s: its runs differ in length", name);
        } else {
            judged = true;
            if (phase_significant_share(phase) * 100 > percent) {
                say("%s is %.2f%% slower, which is above %g%%", name, phase_significant_share(phase) * 100, percent);
                slower = true;
            }
        }
    }
    for (enum phase which = PHASE_WARMUP + 1; which < PHASE_COUNT; which++)
        for (int side = 0; side < SIDES; side++)
            if (diff->sides[side].phases[which].runs && !diff->sides[!side].phases[which].runs)
                say("--fail-above cannot judge %s: %s has no such run", phase_names[which], diff->sides[!side].input);
    return slower ? EXIT_SLOWER : judged ? EXIT_SUCCESS : EXIT_FAILURE;
}

int command_diff(const struct options *options)
{
    char *const *inputs = options->operands;
    if (strcmp(inputs[BEFORE], "-") == 0 && strcmp(inputs[AFTER], "-") == 0) {
        say("only one of BEFORE and AFTER can be the standard input");
        return EXIT_USAGE;
    }
    struct diff diff = {.by = options->by};
    bool ok = analysis_init(&diff.status, 0, options->phases) &&
              read_side(options, &diff.sides[BEFORE], inputs[BEFORE]) &&
              read_side(options, &diff.sides[AFTER], inputs[AFTER]) && compare(options, &diff) &&
              (print(&diff, options->format->kind) || OUT_OF_MEMORY());
    int status = !ok ? EXIT_FAILURE : isnan(options->fail_above) ? EXIT_SUCCESS : gate(&diff, options->fail_above);
    for (size_t i = 0; i < diff.phase_count; i++)
        rows_clear(&diff.phases[i]);
    free(diff.settings.items);
    analysis_clear(&diff.status);
    side_clear(&diff.sides[BEFORE]);
    side_clear(&diff.sides[AFTER]);
    return status;
}
