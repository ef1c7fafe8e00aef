#include "analyzer/commands/commands.h"
#include "analyzer/input/inputs.h"

#include <glib.h>

char *choices_text(struct choices choices, const char *last_joint)
{
    GString *text = g_string_new("");
    for (unsigned set = choices.set; set; set &= set - 1) {
        const char *joint = !text->len ? "" : set & (set - 1) ? ", " : last_joint;
        g_string_append_printf(text, "%s%s", joint, choices.names[__builtin_ctz(set)]);
    }
    return g_string_free(text, false);
}

static struct choices groupings(const struct command *command)
{
    return (struct choices){grouping_names, ((1U << GROUPING_COUNT) - 1) & ~command->refused_groupings};
}

static struct choices phases(const struct command *command)
{
    (void)command;
    return (struct choices){phase_names, ALL_PHASES};
}

static struct choices format_names(const struct command *command)
{
    static const char *names[FORMAT_COUNT];
    for (size_t i = 0; i < FORMAT_COUNT; i++)
        names[i] = formats[i].name;
    return (struct choices){names, command->formats};
}

static struct choices sort_keys(const struct command *command)
{
    return (struct choices){sort_key_names, command->sort_keys};
}

static bool parse_choice(const struct option_spec *spec, const char *value, struct options *options)
{
    struct choices choices = spec->choices(options->command);
    for (unsigned rest = choices.set; rest; rest &= rest - 1) {
        unsigned place = (unsigned)__builtin_ctz(rest);
        if (strcmp(value, choices.names[place]) != 0)
            continue;
        options->whole |= spec->choices == groupings;
        if (spec->choices == groupings)
            options->by = place;
        else if (spec->choices == phases)
            options->selection.phases |= 1U << place;
        else if (spec->choices == sort_keys)
            options->rows.sort = place;
        else
            options->format = place;
        return true;
    }
    g_autofree char *names = choices_text(choices, " or ");
    return FAILED("--%s takes %s, not '%s'", spec->name, names, value);
}

bool read_number(const char *text, uint64_t *number)
{
    return g_ascii_string_to_unsigned(text, 10, 0, UINT64_MAX, number, NULL);
}

/* What the option sets: its own variable, or a member of the options. */
static void *target_of(const struct option_spec *spec, struct options *options)
{
    return spec->variable ? spec->variable : (char *)options + spec->member;
}

bool parse_flag(const struct option_spec *spec, const char *value, struct options *options)
{
    (void)value;
    *(bool *)target_of(spec, options) = true;
    return true;
}

bool parse_count(const struct option_spec *spec, const char *value, struct options *options)
{
    uint64_t *count = target_of(spec, options);
    return (read_number(value, count) && *count) || FAILED("--%s takes a number from 1, not '%s'", spec->name, value);
}

bool parse_output(const struct option_spec *spec, const char *value, struct options *options)
{
    options->output = value;
    return *value || FAILED("--%s needs a name", spec->name);
}

bool parse_run(const struct option_spec *spec, const char *value, struct options *options)
{
    struct run_choice *choice = &options->runs;
    size_t digits = strspn(value, "0123456789abcdefABCDEF");
    bool named = value[digits] == ':' && digits < sizeof choice->context;
    *choice = (struct run_choice){.kind = CHOOSE_ONE};
    memcpy(choice->context, value, named ? digits : 0);
    return read_number(value + (named ? digits + 1 : 0), &choice->number) ||
           FAILED("--%s takes a run's number, or a name such as e1297b:12, not '%s'", spec->name, value);
}

static bool parse_filter(const struct option_spec *spec, const char *value, struct options *options)
{
    options_clear(options);
    int error = regcomp(&options->filter, value, REG_EXTENDED | REG_ICASE | REG_NOSUB);
    if (!error) {
        options->rows.filter = &options->filter;
        return true;
    }
    char why[128];
    regerror(error, &options->filter, why, sizeof why);
    return FAILED("--%s takes a regular expression, not '%s': %s", spec->name, value, why);
}

static bool parse_text(const struct option_spec *spec, const char *value, struct options *options)
{
    *(const char **)target_of(spec, options) = value;
    return true;
}

static bool parse_log_phases(const struct option_spec *spec, const char *value, struct options *options)
{
    return parse_text(spec, value, options) && log_phases_check(value);
}

static bool parse_time(const struct option_spec *spec, const char *value, struct options *options)
{
    g_autofree char *name = g_strconcat("--", spec->name, NULL);
    return moment_parse(name, value, target_of(spec, options));
}

/* A second one is refused, since it would drop the first in silence. */
static bool parse_pattern(const struct option_spec *spec, const char *value, struct options *options)
{
    if (*(const char **)target_of(spec, options))
        return FAILED("--%s may be given once; a shell pattern can match several", spec->name);
    return parse_text(spec, value, options);
}

bool parse_settings(const struct option_spec *spec, const char *value, struct options *options)
{
    g_auto(GStrv) patterns = g_strsplit(value, ",", -1);
    bool ok = *patterns;
    for (char **pattern = patterns; *pattern; pattern++)
        ok = ok && strchr(*pattern, '=') && **pattern != '=' && !strchr(*pattern, ';');
    if (!ok || *(const char **)target_of(spec, options))
        return FAILED("--%s takes one list such as flash_attention=on,batch=512, not '%s'", spec->name, value);
    return parse_text(spec, value, options);
}

static bool parse_peak(const struct option_spec *spec, const char *value, struct options *options)
{
    double *peak = target_of(spec, options);
    char *end;
    *peak = strtod(value, &end) * (peak == &options->peaks.launch_ns ? 1e3 : 1e9);
    return (!*end && peak_is_sane(*peak)) ||
           FAILED("--%s takes a number above 0 that a device could have, not '%s'", spec->name, value);
}

#define SETS(name) .member = offsetof(struct options, name)
#define PATTERN(criterion) parse_pattern, SETS(selection.patterns[CRITERION_##criterion])

const struct option_spec all_option[] = {
    {"all", NULL, "print the whole summary, not a screenful; so do --by, --sort, --top and --filter", parse_flag,
     SETS(whole)},
    {0},
};

const struct option_spec by_option[] = {
    {"by", "ROWS", "one row for each", parse_choice, .choices = groupings},
    {0},
};

const struct option_spec phase_option[] = {
    {"phase", "PHASE", "take only this phase; may be repeated", parse_choice, .choices = phases},
    {0},
};

const struct option_spec format_option[] = {
    {"format", "FORMAT", "the output, by default the first of", parse_choice, .choices = format_names},
    {0},
};

const struct option_spec log_phases_option[] = {
    {"log-phases", "LIST", "the phases of a log's blocks, such as 1=warmup,2-3=prefill,4-=decode", parse_log_phases,
     SETS(log_phases)},
    {0},
};

const struct option_spec order_options[] = {
    {"sort", "KEY", "order the rows by", parse_choice, .choices = sort_keys},
    {"top", "N", "only the first N rows of each table", parse_count, SETS(rows.top)},
    {0},
};

const struct option_spec filter_option[] = {
    {"filter", "REGEX", "only rows whose name, type, role, shape, members, kernel or tensor match, in any case",
     .parse = parse_filter},
    {0},
};

const struct option_spec selection_options[] = {
    {"since", "TIME", "take runs from this time: '2030-01-31 14:05', +90s from the start, -5m from the end", parse_time,
     SETS(selection.since)},
    {"until", "TIME", "take runs before this time", parse_time, SETS(selection.until)},
    {"label", "PATTERN", "take runs whose label matches this shell pattern", PATTERN(LABEL)},
    {"host", "PATTERN", "the same for the host's name", PATTERN(HOST)},
    {"context", "PATTERN", "the same for the context's id", PATTERN(CONTEXT)},
    {"pid", "PATTERN", "the same for the process id", PATTERN(PID)},
    {"program", "PATTERN", "the same for the program's name", PATTERN(PROGRAM)},
    {"device", "PATTERN", "the same for the device's name", PATTERN(DEVICE)},
    {"model", "PATTERN", "the same for the model's name", PATTERN(MODEL)},
    {"setting", "LIST", "take runs under these settings, such as flash_attention=on,cache_k=q*", parse_settings,
     SETS(selection.patterns[CRITERION_SETTINGS])},
    {0},
};

const struct option_spec peak_options[] = {
    {"peaks", "FILE", "compare each row with the device's limits, from `infer-bench --peaks -o json`", parse_text,
     SETS(peaks_file)},
    {"peak-gbps", "N", "the device's memory bandwidth; overrides --peaks, or stands in for it", parse_peak,
     SETS(peaks.bytes_per_second)},
    {"peak-gflops", "N", "the same for its arithmetic", parse_peak, SETS(peaks.flops_per_second)},
    {"launch-us", "N", "the same for the least that a dispatch costs", parse_peak, SETS(peaks.launch_ns)},
    {0},
};
