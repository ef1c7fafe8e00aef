#include "analyzer/commands/options.h"

#include "analyzer/base/message.h"
#include "analyzer/commands/help.h"
#include "analyzer/input/inputs.h"
#include "version.h"

#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <math.h>
#include <stdlib.h>
#include <unistd.h>

static const char *const command_names[COMMAND_COUNT] = {"summary", "record", "runs",     "diff", "fusions",
                                                         "report",  "export", "snapshot", "top",  "doctor"};

#define IN(command) (1U << COMMAND_##command)
#define ALL_COMMANDS ((1U << COMMAND_COUNT) - 1)
#define SUMMARIES (IN(SUMMARY) | IN(RECORD) | IN(SNAPSHOT))
#define READERS (ALL_COMMANDS & ~(IN(TOP) | IN(DOCTOR)))
#define TABLES (SUMMARIES | IN(DIFF) | IN(FUSIONS))
#define ROOFLINES (SUMMARIES | IN(REPORT))

enum {
    OPTION_BY = 256,
    OPTION_PHASE,
    OPTION_FORMAT,
    OPTION_SORT,
    OPTION_TOP,
    OPTION_FILTER,
    OPTION_PEAKS,
    OPTION_PEAK_GBPS,
    OPTION_PEAK_GFLOPS,
    OPTION_LAUNCH_US,
    OPTION_FAIL_ABOVE,
    OPTION_LOG_PHASES,
    OPTION_VERSION,
    OPTION_DETAIL,
    OPTION_LAYER,
    OPTION_RUN,
    OPTION_COUNT,
    OPTION_SINCE,
    OPTION_UNTIL,
    OPTION_CRITERIA
};

static const struct known_option {
    const char *name;
    int argument;
    int code;
    unsigned commands;
} known_options[] = {
    {"by", required_argument, OPTION_BY, ALL_COMMANDS & ~(IN(FUSIONS) | IN(REPORT) | IN(DOCTOR))},
    {"phase", required_argument, OPTION_PHASE, READERS | IN(TOP)},
    {"format", required_argument, OPTION_FORMAT, READERS & ~IN(REPORT)},
    {"sort", required_argument, OPTION_SORT, TABLES},
    {"top", required_argument, OPTION_TOP, TABLES},
    {"filter", required_argument, OPTION_FILTER, TABLES},
    {"peaks", required_argument, OPTION_PEAKS, ROOFLINES},
    {"peak-gbps", required_argument, OPTION_PEAK_GBPS, ROOFLINES},
    {"peak-gflops", required_argument, OPTION_PEAK_GFLOPS, ROOFLINES},
    {"launch-us", required_argument, OPTION_LAUNCH_US, ROOFLINES},
    {"fail-above", required_argument, OPTION_FAIL_ABOVE, IN(DIFF)},
    {"log-phases", required_argument, OPTION_LOG_PHASES, READERS & ~(IN(RECORD) | IN(SNAPSHOT))},
    {"output", required_argument, 'o', IN(RECORD) | IN(REPORT) | IN(SNAPSHOT)},
    {"detail", no_argument, OPTION_DETAIL, IN(RECORD)},
    {"layer", no_argument, OPTION_LAYER, IN(RECORD)},
    {"help", no_argument, 'h', ALL_COMMANDS},
    {"version", no_argument, OPTION_VERSION, ALL_COMMANDS},
    {"run", required_argument, OPTION_RUN, IN(RUNS) | IN(REPORT)},
    {"count", required_argument, OPTION_COUNT, IN(TOP)},
    {"since", required_argument, OPTION_SINCE, READERS},
    {"until", required_argument, OPTION_UNTIL, READERS},
    {"label", required_argument, OPTION_CRITERIA + CRITERION_LABEL, READERS},
    {"host", required_argument, OPTION_CRITERIA + CRITERION_HOST, READERS},
    {"context", required_argument, OPTION_CRITERIA + CRITERION_CONTEXT, READERS},
    {"pid", required_argument, OPTION_CRITERIA + CRITERION_PID, READERS},
    {"program", required_argument, OPTION_CRITERIA + CRITERION_PROGRAM, READERS},
    {"device", required_argument, OPTION_CRITERIA + CRITERION_DEVICE, READERS},
    {"model", required_argument, OPTION_CRITERIA + CRITERION_MODEL, READERS},
};

struct name_list {
    char text[256];
};

/* Bit i of `set` stands for names[i]. */
static struct name_list list_names(const char *const *names, unsigned set, const char *last_joint)
{
    struct name_list list = {""};
    for (; set; set &= set - 1) {
        size_t length = strlen(list.text);
        const char *joint = !length ? "" : set & (set - 1) ? ", " : last_joint;
        snprintf(list.text + length, sizeof list.text - length, "%s%s", joint, names[__builtin_ctz(set)]);
    }
    return list;
}

/* The place of the option's argument among the names in `set`, or -1 after saying what it could have been. */
static int choose(const char *option, const char *const *names, unsigned set)
{
    for (unsigned rest = set; rest; rest &= rest - 1)
        if (strcmp(optarg, names[__builtin_ctz(rest)]) == 0)
            return __builtin_ctz(rest);
    say("%s takes %s, not '%s'", option, list_names(names, set, " or ").text, optarg);
    return -1;
}

static bool choose_format(struct options *options)
{
    const char *names[FORMAT_COUNT];
    for (size_t i = 0; i < FORMAT_COUNT; i++)
        names[i] = formats[i].name;
    unsigned exports = 1U << FORMAT_OPENMETRICS | 1U << FORMAT_PERFETTO;
    int place =
        choose("--format", names, options->command == COMMAND_EXPORT ? exports : (1U << FORMAT_COUNT) - 1 - exports);
    options->format = &formats[place < 0 ? 0 : place];
    return place >= 0;
}

static bool choose_sort(struct options *options)
{
    unsigned keys = 1U << SORT_TOTAL | 1U << SORT_COUNT | 1U << SORT_NAME;
    if (options->command == COMMAND_DIFF)
        keys |= 1U << SORT_CHANGE | 1U << SORT_PERCENT;
    else if (options->command == COMMAND_FUSIONS)
        keys |= 1U << SORT_BYTES;
    else
        keys |= 1U << SORT_MEAN | 1U << SORT_P99 | 1U << SORT_FLOPS | 1U << SORT_BYTES;
    int place = choose("--sort", sort_key_names, keys);
    options->rows.sort = place < 0 ? SORT_DEFAULT : (enum sort_key)place;
    return place >= 0;
}

static bool choose_filter(struct options *options)
{
    options_clear(options);
    int error = regcomp(&options->filter, optarg, REG_EXTENDED | REG_ICASE | REG_NOSUB);
    if (!error) {
        options->rows.filter = &options->filter;
        return true;
    }
    char why[128];
    regerror(error, &options->filter, why, sizeof why);
    return FAILED("--filter takes a regular expression, not '%s': %s", optarg, why);
}

static bool read_number(const char *text, uint64_t *number)
{
    errno = 0;
    *number = strtoull(text, NULL, 10);
    return *text && !text[strspn(text, "0123456789")] && !errno;
}

static bool choose_run(struct run_choice *choice)
{
    size_t digits = strspn(optarg, "0123456789abcdefABCDEF");
    bool named = optarg[digits] == ':' && digits < sizeof choice->context;
    *choice = (struct run_choice){.kind = CHOOSE_ONE};
    memcpy(choice->context, optarg, named ? digits : 0);
    return read_number(optarg + (named ? digits + 1 : 0), &choice->number) ||
           FAILED("--run takes a run's number, or a name such as e1297b:12, not '%s'", optarg);
}

static bool read_count(const char *option, uint64_t *count)
{
    return (read_number(optarg, count) && *count) || FAILED("%s takes a number from 1, not '%s'", option, optarg);
}

static bool read_peak(const char *option, double unit, double *peak)
{
    char *end;
    *peak = strtod(optarg, &end) * unit;
    return (!*end && peak_is_sane(*peak)) ||
           FAILED("%s takes a number above 0 that a device could have, not '%s'", option, optarg);
}

static bool read_percent(const char *option, double *percent)
{
    char *end;
    *percent = strtod(optarg, &end);
    return (end != optarg && !end[*end == '%'] && *percent >= 0 && isfinite(*percent)) ||
           FAILED("%s takes a percentage from 0, not '%s'", option, optarg);
}

/* A second one would drop the first in silence, where a second --phase adds to it. */
static bool read_pattern(const char *name, const char **pattern)
{
    if (*pattern)
        return FAILED("--%s may be given once; a shell pattern can match several", name);
    *pattern = optarg;
    return true;
}

static bool apply(const struct known_option *known, struct options *options)
{
    int place;
    switch (known->code) {
    case OPTION_SINCE:
        return moment_parse("--since", optarg, &options->selection.since);
    case OPTION_UNTIL:
        return moment_parse("--until", optarg, &options->selection.until);
    case OPTION_BY:
        place = choose("--by", grouping_names, (1U << GROUPING_COUNT) - 1);
        options->by = place < 0 ? BY_SHAPE : (enum grouping)place;
        return place >= 0;
    case OPTION_PHASE:
        place = choose("--phase", phase_names, ALL_PHASES);
        options->phases |= place < 0 ? 0 : 1U << place;
        return place >= 0;
    case OPTION_FORMAT:
        return choose_format(options);
    case OPTION_SORT:
        return choose_sort(options);
    case OPTION_TOP:
        return read_count("--top", &options->rows.top);
    case OPTION_FILTER:
        return choose_filter(options);
    case OPTION_PEAKS:
        options->peaks_file = optarg;
        return true;
    case OPTION_PEAK_GBPS:
        return read_peak("--peak-gbps", 1e9, &options->peaks.bytes_per_second);
    case OPTION_PEAK_GFLOPS:
        return read_peak("--peak-gflops", 1e9, &options->peaks.flops_per_second);
    case OPTION_LAUNCH_US:
        return read_peak("--launch-us", 1e3, &options->peaks.launch_ns);
    case OPTION_FAIL_ABOVE:
        return read_percent("--fail-above", &options->fail_above);
    case OPTION_LOG_PHASES:
        options->log_phases = optarg;
        return log_phases_check(optarg);
    case 'o':
        options->output = optarg;
        return *optarg || FAILED("--output needs a name");
    case OPTION_DETAIL:
        options->detail = true;
        return true;
    case OPTION_LAYER:
        options->layer = true;
        return true;
    case OPTION_RUN:
        return choose_run(&options->runs);
    case OPTION_COUNT:
        return read_count("--count", &options->count);
    default:
        return read_pattern(known->name, &options->selection.patterns[known->code - OPTION_CRITERIA]);
    }
}

/* `word` is the argument in which getopt found the option. */
static bool take(int option, const char *word, struct options *options)
{
    for (const struct known_option *known = known_options; known < known_options + LENGTH_OF(known_options); known++) {
        if (known->code != option)
            continue;
        if (known->commands >> options->command & 1)
            return apply(known, options);
        return FAILED("--%s is an option of %s", known->name, list_names(command_names, known->commands, " and ").text);
    }
    if (option == ':')
        return FAILED("%s needs a value", word);
    return optopt && optopt < OPTION_BY ? FAILED("unknown option -%c", optopt) : FAILED("unknown option %s", word);
}

static bool check_pids(char *const *pids)
{
    for (uint64_t pid; *pids; pids++)
        if (!read_number(*pids, &pid) || !pid || pid > INT32_MAX)
            return FAILED("top takes process ids, not '%s'", *pids);
    return true;
}

static bool check_operands(const struct options *options)
{
    char *const *operands = options->operands;
    switch (options->command) {
    case COMMAND_RECORD:
        return operands[0] || FAILED("record needs a command to run");
    case COMMAND_SNAPSHOT:
        return !operands[0] || !operands[1] || FAILED("snapshot takes one session's name");
    case COMMAND_TOP:
        return check_pids(operands);
    case COMMAND_DOCTOR:
        return !operands[0] || FAILED("doctor takes no operand");
    case COMMAND_DIFF:
        return (operands[0] && operands[1] && !operands[2]) || FAILED("diff takes two inputs: BEFORE and AFTER");
    default:
        return operands[0] ||
               FAILED("name a trace folder or a log, or make a trace with: infer-analyze record -- COMMAND");
    }
}

/* Without a command, an option before it would make it an input. */
static bool check_command_is_first(const struct options *options)
{
    const char *word = options->command == COMMAND_SUMMARY ? options->operands[0] : NULL;
    for (enum command command = 0; word && command < COMMAND_COUNT; command++)
        if (strcmp(word, command_names[command]) == 0 && access(word, F_OK) != 0)
            return FAILED("the command comes before the options: infer-analyze %s [OPTION]...", word);
    return true;
}

static bool check(const struct options *options)
{
    const struct peaks *peaks = &options->peaks;
    if (options->command == COMMAND_REPORT && !options->output)
        return FAILED("report needs a file to write: -o FILE.html");
    if (!options->peaks_file && !peaks_are_known(peaks) &&
        (peaks->bytes_per_second > 0 || peaks->flops_per_second > 0 || peaks->launch_ns > 0))
        return FAILED("give both --peak-gbps and --peak-gflops, or --peaks");
    return check_command_is_first(options) && check_operands(options);
}

/* Whether one letter added, dropped, changed or swapped with the next makes them the same, in any case. */
static bool is_near(const char *a, const char *b)
{
    for (; *a && tolower((unsigned char)*a) == *b; a++)
        b++;
    bool both = *a && *b;
    return strcasecmp(a + (*a != 0), b) == 0 || strcasecmp(a, b + (*b != 0)) == 0 ||
           (both && strcasecmp(a + 1, b + 1) == 0) ||
           (both && a[0] == b[1] && a[1] == b[0] && strcasecmp(a + 2, b + 2) == 0);
}

/* A first word that is no command is an input, unless there is no such file and it looks like a command. */
static bool check_first_word(const char *word)
{
    for (enum command command = 0; *word != '-' && access(word, F_OK) != 0 && command < COMMAND_COUNT; command++) {
        const char *name = command_names[command];
        if (is_near(word, name) || (strlen(word) > 3 && strncasecmp(word, name, strlen(word)) == 0))
            return FAILED("'%s' is neither a command nor a file: did you mean '%s'?", word, name);
    }
    return true;
}

bool options_parse(int argc, char **argv, struct options *options, int *status)
{
    *options = (struct options){.fail_above = NAN};
    const char *unknown_word = argc > 1 ? argv[1] : NULL;
    for (enum command command = 0; argc > 1 && command < COMMAND_COUNT; command++) {
        if (strcmp(argv[1], command_names[command]) == 0) {
            unknown_word = NULL;
            options->command = command;
            argc--;
            argv++;
            break;
        }
    }
    options->format = &formats[options->command == COMMAND_EXPORT ? FORMAT_OPENMETRICS : FORMAT_TEXT];
    options->runs.kind = options->command == COMMAND_RUNS ? CHOOSE_ALL : CHOOSE_NONE;
    struct option long_options[LENGTH_OF(known_options) + 1] = {0};
    for (size_t i = 0; i < LENGTH_OF(known_options); i++)
        long_options[i] =
            (struct option){known_options[i].name, known_options[i].argument, NULL, known_options[i].code};
    /* What follows the recorded command's name is its own. */
    const char *letters = options->command == COMMAND_RECORD ? "+:ho:" : ":ho:";
    bool ok = !unknown_word || check_first_word(unknown_word);
    for (int option; ok && (option = getopt_long(argc, argv, letters, long_options, NULL)) != -1;) {
        if (option == 'h' || option == OPTION_VERSION) {
            fputs(option == 'h' ? help_text : "infer-analyze " INFER_VERSION " (" INFER_BUILD ")\n", stdout);
            *status = EXIT_SUCCESS;
            return false;
        }
        ok = take(option, argv[optind - 1], options);
    }
    options->operands = argv + optind;
    options->phases = options->phases ? options->phases : ALL_PHASES;
    if (!ok || !check(options)) {
        fputs("Try 'infer-analyze --help'.\n", stderr);
        *status = EXIT_USAGE;
        return false;
    }
    *status = EXIT_FAILURE;
    return !options->peaks_file || peaks_read(options->peaks_file, &options->peaks);
}

void options_clear(struct options *options)
{
    if (options->rows.filter)
        regfree(&options->filter);
    options->rows.filter = NULL;
}
