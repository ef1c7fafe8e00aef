/* side.c gathers each input, match*.c and rows.c set them against each other, and steady.c and judge.c tell change
 * from noise. */
#include "analyzer/analysis/diff/diff.h"
#include "analyzer/base/message.h"
#include "analyzer/commands/commands.h"
#include "analyzer/input/inputs.h"

#include <math.h>
#include <stdlib.h>

static double fail_above = NAN; /* percent */

static bool read_side(const struct options *options, struct side *side, char *input)
{
    const struct subscriber subscribers[] = {summary_start(&side->summary, 1U << side_grouping(options->by)),
                                             side_watch(side, options->by)};
    side->input = summary_intern(&side->summary, input);
    struct options own = *options;
    own.operands = (char *[]){input, NULL};
    if (!command_read(&own, subscribers, LENGTH_OF(subscribers), &side->diagnostics))
        return false;
    summary_warn(&side->summary, &own.selection, &own.peaks, &side->diagnostics);
    bool timed = false;
    for (struct series *series = side->phases; series < side->phases + PHASE_COUNT; series++) {
        steady_settle(series);
        timed |= series->runs > 0;
    }
    return timed || diagnostics_give_up(&side->diagnostics) || FAILED("%s has no run with times to compare", input);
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
        phase->inferred |= diff->sides[side].summary.profile->phases[which].inferred;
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
        if ((phase != PHASE_WARMUP || options->selection.phases != ALL_PHASES) && !compare_phase(options, diff, phase))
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

static int run(struct options *options)
{
    char *const *inputs = options->operands;
    if (strcmp(inputs[BEFORE], "-") == 0 && strcmp(inputs[AFTER], "-") == 0) {
        say("only one of BEFORE and AFTER can be the standard input");
        return EXIT_USAGE;
    }
    struct diff diff = {.by = options->by};
    bool ok = read_side(options, &diff.sides[BEFORE], inputs[BEFORE]) &&
              read_side(options, &diff.sides[AFTER], inputs[AFTER]) && compare(options, &diff) &&
              (print(&diff, options->format->kind) || OUT_OF_MEMORY());
    int status = !ok ? EXIT_FAILURE : isnan(fail_above) ? EXIT_SUCCESS : gate(&diff, fail_above);
    for (size_t i = 0; i < diff.phase_count; i++)
        rows_clear(&diff.phases[i]);
    free(diff.settings.items);
    diagnostics_clear(&diff.status);
    side_clear(&diff.sides[BEFORE]);
    side_clear(&diff.sides[AFTER]);
    return status;
}

static bool check(const struct options *options)
{
    char *const *inputs = options->operands;
    return (inputs[0] && inputs[1] && !inputs[2]) || FAILED("diff takes two inputs: BEFORE and AFTER");
}

static bool parse_percent(const struct option_spec *spec, const char *value, struct options *options)
{
    (void)options;
    char *end;
    fail_above = strtod(value, &end);
    return (end != value && !end[*end == '%'] && fail_above >= 0 && isfinite(fail_above)) ||
           FAILED("--%s takes a percentage from 0, not '%s'", spec->name, value);
}

static const struct option_spec own_options[] = {
    {"fail-above", "PCT", "exit with status 3 if a phase became more than PCT percent slower", .parse = parse_percent},
    {0},
};

const struct command diff_command = {
    .name = "diff",
    .line = "what changed from one input to another",
    .usage = "[OPTION]... BEFORE AFTER",
    .help = "Show what changed from BEFORE to AFTER, and whether it is more than noise.\n"
            "Example: infer-analyze diff before/ after/ --fail-above 5\n",
    .options = {own_options, by_option, phase_option, format_option, order_options, filter_option, selection_options,
                log_phases_option},
    .formats = TABLE_FORMATS,
    .sort_keys = 1 << SORT_TOTAL | 1 << SORT_COUNT | 1 << SORT_NAME | 1 << SORT_CHANGE | 1 << SORT_PERCENT,
    .check = check,
    .run = run,
};
