/* infer-analyze diff: reads two inputs, prints what changed, and may fail on a slowdown. */
#include "analyzer/output/diff/diff.h"

#include "analyzer/analysis/diff/intervals.h"
#include "analyzer/commands/commands.h"

static double fail_above = NAN; /* percent */
static const char *side_settings[SIDES];
static struct moment at;
static uint64_t window_ns;

/* Without --window, a side has this time, or so many intervals where that is more. */
#define WINDOW_NS (600 * SECOND_NS)
enum { WINDOW_INTERVALS = 10 };

/* The caller frees it. */
static char *list_phases(const struct diff_input *input)
{
    struct names names = {0};
    for (enum phase phase = 0; phase < PHASE_COUNT; phase++)
        names_add(&names, input->phases[phase].runs ? phase_names[phase] : "");
    return names_text(&names);
}

/* The interval that holds the time has runs from both sides of it, so it is left out. */
static bool find_windows(struct options sides[SIDES], char *names[SIDES])
{
    g_autofree char *dir = history_folder(*sides->operands);
    struct range gap;
    if (!dir)
        return FAILED("--at is for a monitor's folder, and %s has no history", *sides->operands);
    if (!history_interval_at(dir, sides->selection, &at, &gap))
        return false;
    uint64_t ns = window_ns ? window_ns : MAX(WINDOW_NS, WINDOW_INTERVALS * (gap.end - gap.first));
    const struct range windows[SIDES] = {{gap.first - MIN(ns, gap.first), gap.first},
                                         {gap.end, figure_add(gap.end, ns)}};
    for (enum side side = 0; side < SIDES; side++) {
        sides[side].selection.since = (struct moment){MOMENT_ABSOLUTE, windows[side].first};
        sides[side].selection.until = (struct moment){MOMENT_ABSOLUTE, windows[side].end};
        g_free(names[side]);
        names[side] = g_strdup_printf("%.19s to %.19s UTC", clock_text(windows[side].first).text,
                                      clock_text(windows[side].end).text);
    }
    return true;
}

static bool has_runs(struct diff_input *input)
{
    g_autofree char *phases = list_phases(input);
    return *phases ||
           (at.kind ? FAILED("the history has no run from %s", input->name) : diagnostics_give_up(&input->diagnostics));
}

static bool read_sides(struct options sides[SIDES], char *names[SIDES], struct diff *diff)
{
    bool of_history = is_history(*sides[BEFORE].operands);
    if (at.kind && !find_windows(sides, names))
        return false;
    if (of_history != is_history(*sides[AFTER].operands))
        return FAILED("a monitor's history compares only with a history: its captures compare with a trace");
    if (of_history && (sides->by == BY_LAYER || sides->by == BY_NODE))
        return FAILED("a history compares by shape, op, kernel or backend");
    struct diff_intervals intervals[SIDES] = {[AFTER].is_after = true};
    bool ok = true;
    for (enum side side = 0; ok && side < SIDES; side++) {
        struct diff_input *input = &diff->inputs[side];
        struct options own = sides[side];
        struct subscriber subscribers[2] = {summary_start(&input->summary, 0)};
        subscribers[1] = samples_start(input, names[side], own.by);
        own.history = (struct history_readers){&input->summary, .diff = &intervals[side]};
        ok = command_read(&own, subscribers, LENGTH_OF(subscribers), &input->summary, &input->diagnostics) &&
             (of_history || has_runs(input));
    }
    diff_intervals_finish(intervals, diff->inputs);
    return ok && has_runs(&diff->inputs[BEFORE]) && has_runs(&diff->inputs[AFTER]);
}

static bool read_inputs(const struct options *options, struct diff *diff)
{
    struct options sides[SIDES] = {*options, *options};
    char *operands[SIDES][2] = {{options->operands[BEFORE]},
                                {options->operands[options->operands[AFTER] ? AFTER : BEFORE]}};
    char *names[SIDES];
    char *settings[SIDES];
    for (enum side side = 0; side < SIDES; side++) {
        const char **pattern = &sides[side].selection.patterns[CRITERION_SETTINGS];
        sides[side].operands = operands[side];
        sides[side].one_set = true;
        names[side] = g_strdup(*operands[side]);
        settings[side] = g_strjoin(",", side_settings[side], *pattern, NULL);
        *pattern = side_settings[side] ? settings[side] : *pattern;
    }
    bool ok = read_sides(sides, names, diff);
    for (enum side side = 0; side < SIDES; side++) {
        g_free(names[side]);
        g_free(settings[side]);
    }
    return ok;
}

static bool compare(const struct options *options, struct diff *diff)
{
    if (!read_inputs(options, diff))
        return false;
    /* Warm-up measures compilers and caches, so it is compared only when asked for. */
    unsigned phases = options->selection.phases;
    diff_compare(diff, phases == ALL_PHASES ? phases & ~(1U << PHASE_WARMUP) : phases, &options->rows);
    g_autofree char *before = list_phases(&diff->inputs[BEFORE]);
    g_autofree char *after = list_phases(&diff->inputs[AFTER]);
    return diff->phase_count || FAILED("there is no phase to compare: %s has %s, and %s has %s",
                                       diff->inputs[BEFORE].name, before, diff->inputs[AFTER].name, after);
}

/* A gate must not pass where it could judge nothing, or where a phase was slower but too uneven to judge. */
static int gate(const struct diff *diff)
{
    bool judged = false;
    bool slower = false;
    bool in_doubt = false;
    fflush(stdout);
    for (const struct phase_diff *phase = diff->phases; phase < diff->phases + diff->phase_count; phase++) {
        const char *name = phase_names[phase->phase];
        double percent = phase->significant_share * 100;
        if (phase->not_judged)
            say("--fail-above cannot judge %s: %s", name, phase->not_judged);
        if (percent > fail_above)
            say("%s is %.2f%% slower, which is above %g%%", name, percent, fail_above);
        judged |= !phase->not_judged;
        slower |= percent > fail_above;
        in_doubt |= phase->uneven_share * 100 > fail_above;
    }
    for (enum phase phase = PHASE_WARMUP + 1; phase < PHASE_COUNT; phase++)
        for (enum side side = 0; side < SIDES; side++)
            if (diff->inputs[side].phases[phase].runs && !diff->inputs[!side].phases[phase].runs)
                say("--fail-above cannot judge %s: %s has no such run", phase_names[phase], diff->inputs[!side].name);
    for (enum side side = 0; side < SIDES; side++) {
        if (diff->inputs[side].diagnostics.has_other_settings) {
            say("--fail-above cannot judge all of %s: choose its settings with --setting", diff->inputs[side].name);
            in_doubt = true;
        }
    }
    return slower ? EXIT_SLOWER : exit_status(judged && !in_doubt);
}

static int run(struct options *options)
{
    g_autofree struct diff *diff = g_new0(struct diff, 1);
    bool ok = compare(options, diff);
    if (ok)
        format_print(options->format, &diff_printers, diff, stdout);
    int status = ok && !isnan(fail_above) ? gate(diff) : exit_status(ok);
    diff_clear(diff);
    return status;
}

static bool check(const struct options *options)
{
    char *const *inputs = options->operands;
    if (window_ns && !at.kind)
        return FAILED("--window needs --at");
    if (at.kind && (options->selection.since.kind || options->selection.until.kind))
        return FAILED("--at and --window choose the times, so --since and --until cannot");
    if (at.kind)
        return (inputs[0] && !inputs[1]) || FAILED("with --at, diff takes one input: a monitor's folder");
    if (inputs[0] && !inputs[1] && side_settings[BEFORE] && side_settings[AFTER])
        return strcmp(inputs[0], "-") != 0 || FAILED("the standard input cannot be both BEFORE and AFTER");
    if (!inputs[0] || !inputs[1] || inputs[2])
        return FAILED("diff takes two inputs: BEFORE and AFTER");
    return strcmp(inputs[BEFORE], "-") != 0 || strcmp(inputs[AFTER], "-") != 0 ||
           FAILED("only one of BEFORE and AFTER can be the standard input");
}

static bool parse_percent(const struct option_spec *spec, const char *value, struct options *options)
{
    (void)options;
    char *end;
    fail_above = strtod(value, &end);
    return (end != value && !end[*end == '%'] && fail_above >= 0 && isfinite(fail_above)) ||
           FAILED("--%s takes a percentage from 0, not '%s'", spec->name, value);
}

static bool parse_at(G_GNUC_UNUSED const struct option_spec *spec, const char *value,
                     G_GNUC_UNUSED struct options *options)
{
    return moment_parse("--at", value, &at);
}

static bool parse_window(const struct option_spec *spec, const char *value, G_GNUC_UNUSED struct options *options)
{
    return (duration_parse(value, &window_ns) && window_ns) ||
           FAILED("--%s takes a duration such as 90s, 10m or 2h, not '%s'", spec->name, value);
}

static const struct option_spec own_options[] = {
    {"fail-above", "PCT", "exit 3 if a phase became over PCT percent slower, or 1 if that cannot be judged",
     .parse = parse_percent},
    {"before", "LIST", "as --setting, for BEFORE alone", parse_settings, .variable = &side_settings[BEFORE]},
    {"after", "LIST", "the same for AFTER; with both, one input may be both sides", parse_settings,
     .variable = &side_settings[AFTER]},
    {"at", "TIME", "with a monitor's folder as the one input, compare before this time with after it",
     .parse = parse_at},
    {"window", "DURATION", "how much to take on each side of it; by default 10m, or 10 intervals",
     .parse = parse_window},
    {0},
};

const struct command diff_command = {
    .name = "diff",
    .line = "what changed from one input to another",
    .usage = "[OPTION]... BEFORE AFTER",
    .help =
        "Show what changed from BEFORE to AFTER, and whether it is more than noise. Each is a trace, a log,\n"
        "or a monitor's folder. A phase's verdict is about wall time per token, for equal work. The rows are per run.\n"
        "Example: infer-analyze diff before/ after/ --fail-above 5\n",
    .options = {own_options, by_option, phase_option, format_option, order_options, filter_option, selection_options,
                log_phases_option},
    .formats = TABLE_FORMATS | 1 << FORMAT_HTML,
    .sort_keys = 1 << SORT_TOTAL | 1 << SORT_COUNT | 1 << SORT_NAME | 1 << SORT_CHANGE | 1 << SORT_PERCENT,
    .refused_groupings = 1 << BY_LABEL,
    .check = check,
    .run = run,
};
