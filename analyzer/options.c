#include "analyzer/options.h"

#include "analyzer/message.h"
#include "version.h"

#include <errno.h>
#include <getopt.h>
#include <stdlib.h>

static const char help[] = "Usage: infer-analyze [summary] [OPTION]... INPUT...\n"
                           "       infer-analyze record [OPTION]... [--] COMMAND [ARGUMENT]...\n"
                           "       infer-analyze runs|export [OPTION]... INPUT...\n"
                           "       infer-analyze snapshot [OPTION]... [SESSION]\n"
                           "       infer-analyze top [OPTION]... [PID]...\n"
                           "       infer-analyze doctor\n"
                           "Show where a model's time went, from an LTTng trace of libinfer.\n"
                           "\n"
                           "  summary          read the traces in and below each INPUT folder\n"
                           "  record           trace COMMAND and its descendants, then print the summary\n"
                           "  runs             list the runs, with their wall-clock times\n"
                           "  export           print counters and histograms for Prometheus\n"
                           "  snapshot         summarise what a flight recorder holds (default SESSION: infer-flight)\n"
                           "  top              watch running programs, or only each PID, second by second\n"
                           "  doctor           check that this host can trace, and say how to mend it\n"
                           "\n"
                           "  --by ROWS        shape (default), op, layer, node, kernel or backend\n"
                           "  --phase PHASE    only warmup, prefill, decode, mixed or unknown; may be repeated\n"
                           "  --format FORMAT  text (default), json, csv or markdown; for export, openmetrics\n"
                           "  -h, --help       print this help\n"
                           "  --version        print the version\n"
                           "\n"
                           "To take only a part of a trace:\n"
                           "  --since TIME, --until TIME  '2030-01-31 14:05', +90s from its start, -5m from its end\n"
                           "  --label, --host, --context, --pid, --program, --device or --model PATTERN\n"
                           "\n"
                           "For some commands:\n"
                           "  -o, --output DIR   record, snapshot: keep the trace in DIR, which must be new or empty\n"
                           "  --detail           record: also record an event for each dispatch and timestamp\n"
                           "  --run [CONTEXT:]N  runs: show that run step by step, against the medians\n"
                           "  --count N          top: stop after N refreshes\n"
                           "\n"
                           "Exit status: 0 on success, 1 on failure (COMMAND's too), 2 on a usage error.\n";

enum { OPTION_BY = 256, OPTION_PHASE, OPTION_FORMAT, OPTION_VERSION, OPTION_DETAIL, OPTION_RUN, OPTION_COUNT };
enum { OPTION_SINCE = 512, OPTION_UNTIL, OPTION_CRITERIA };

static const struct option long_options[] = {
    {"by", required_argument, NULL, OPTION_BY},
    {"phase", required_argument, NULL, OPTION_PHASE},
    {"format", required_argument, NULL, OPTION_FORMAT},
    {"output", required_argument, NULL, 'o'},
    {"detail", no_argument, NULL, OPTION_DETAIL},
    {"help", no_argument, NULL, 'h'},
    {"version", no_argument, NULL, OPTION_VERSION},
    {"run", required_argument, NULL, OPTION_RUN},
    {"count", required_argument, NULL, OPTION_COUNT},
    {"since", required_argument, NULL, OPTION_SINCE},
    {"until", required_argument, NULL, OPTION_UNTIL},
    {"label", required_argument, NULL, OPTION_CRITERIA + CRITERION_LABEL},
    {"host", required_argument, NULL, OPTION_CRITERIA + CRITERION_HOST},
    {"context", required_argument, NULL, OPTION_CRITERIA + CRITERION_CONTEXT},
    {"pid", required_argument, NULL, OPTION_CRITERIA + CRITERION_PID},
    {"program", required_argument, NULL, OPTION_CRITERIA + CRITERION_PROGRAM},
    {"device", required_argument, NULL, OPTION_CRITERIA + CRITERION_DEVICE},
    {"model", required_argument, NULL, OPTION_CRITERIA + CRITERION_MODEL},
    {0},
};

/* The place of the option's argument among `names`, or `count` after saying what it could have been. */
static size_t choose(const char *option, const char *const *names, size_t count)
{
    char list[256] = "";
    for (size_t i = 0; i < count; i++) {
        if (strcmp(optarg, names[i]) == 0)
            return i;
        size_t length = strlen(list);
        snprintf(list + length, sizeof list - length, "%s%s", !i ? "" : i + 1 < count ? ", " : " or ", names[i]);
    }
    say("%s takes %s, not '%s'", option, list, optarg);
    return count;
}

static bool choose_format(struct options *options)
{
    const struct format *table = options->command == COMMAND_EXPORT ? export_formats : formats;
    size_t count = options->command == COMMAND_EXPORT ? EXPORT_FORMAT_COUNT : FORMAT_COUNT;
    const char *names[FORMAT_COUNT + EXPORT_FORMAT_COUNT];
    for (size_t i = 0; i < count; i++)
        names[i] = table[i].name;
    options->format = &table[choose("--format", names, count)];
    return options->format < table + count;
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

static bool apply(int option, const char *word, struct options *options)
{
    if (option >= OPTION_CRITERIA) {
        options->selection.patterns[option - OPTION_CRITERIA] = optarg;
        return true;
    }
    switch (option) {
    case OPTION_SINCE:
        return moment_parse("--since", optarg, &options->selection.since);
    case OPTION_UNTIL:
        return moment_parse("--until", optarg, &options->selection.until);
    case OPTION_BY:
        options->by = choose("--by", grouping_names, GROUPING_COUNT);
        return options->by < GROUPING_COUNT;
    case OPTION_PHASE:
        options->phases |= 1U << choose("--phase", phase_names, PHASE_COUNT);
        return options->phases <= ALL_PHASES;
    case OPTION_FORMAT:
        return choose_format(options);
    case 'o':
        options->output = optarg;
        return *optarg || FAILED("--output needs a folder's name");
    case OPTION_DETAIL:
        options->detail = true;
        return true;
    case OPTION_RUN:
        return options->command == COMMAND_RUNS ? choose_run(&options->runs) : FAILED("--run is an option of runs");
    case OPTION_COUNT:
        if (options->command != COMMAND_TOP)
            return FAILED("--count is an option of top");
        return (read_number(optarg, &options->count) && options->count) ||
               FAILED("--count takes a number from 1, not '%s'", optarg);
    case ':':
        return FAILED("%s needs a value", word);
    default:
        return optopt && optopt < OPTION_BY ? FAILED("unknown option -%c", optopt) : FAILED("unknown option %s", word);
    }
}

static bool check_pids(char *const *pids)
{
    for (uint64_t pid; *pids; pids++)
        if (!read_number(*pids, &pid) || !pid || pid > INT32_MAX)
            return FAILED("top takes process ids, not '%s'", *pids);
    return true;
}

static bool check(const struct options *options)
{
    if (options->command == COMMAND_RECORD)
        return options->operands[0] || FAILED("record needs a command to run");
    if (options->detail)
        return FAILED("--detail is an option of record");
    if (options->command == COMMAND_SNAPSHOT)
        return !options->operands[0] || !options->operands[1] || FAILED("snapshot takes one session's name");
    if (options->output)
        return FAILED("--output is an option of record and snapshot");
    if (options->command == COMMAND_TOP || options->command == COMMAND_DOCTOR) {
        if (options->format != formats)
            return FAILED("top and doctor print only text");
        if (selection_is_narrow(&options->selection))
            return FAILED("top and doctor read no trace to take a part of");
        return options->command == COMMAND_TOP ? check_pids(options->operands)
                                               : !options->operands[0] || FAILED("doctor takes no operand");
    }
    return options->operands[0] || FAILED("name a trace folder, or make one with: infer-analyze record -- COMMAND");
}

bool options_parse(int argc, char **argv, struct options *options, int *status)
{
    static const char *const commands[COMMAND_COUNT] = {
        [COMMAND_SUMMARY] = "summary", [COMMAND_RECORD] = "record",     [COMMAND_RUNS] = "runs",
        [COMMAND_EXPORT] = "export",   [COMMAND_SNAPSHOT] = "snapshot", [COMMAND_TOP] = "top",
        [COMMAND_DOCTOR] = "doctor",
    };
    *options = (struct options){0};
    for (enum command command = 0; argc > 1 && command < COMMAND_COUNT; command++) {
        if (strcmp(argv[1], commands[command]) == 0) {
            options->command = command;
            argc--;
            argv++;
            break;
        }
    }
    options->format = options->command == COMMAND_EXPORT ? export_formats : formats;
    options->runs.kind = options->command == COMMAND_RUNS ? CHOOSE_ALL : CHOOSE_NONE;
    /* What follows the recorded command's name is its own. */
    const char *letters = options->command == COMMAND_RECORD ? "+:ho:" : ":ho:";
    bool ok = true;
    for (int option; ok && (option = getopt_long(argc, argv, letters, long_options, NULL)) != -1;) {
        if (option == 'h' || option == OPTION_VERSION) {
            fputs(option == 'h' ? help : "infer-analyze " INFER_VERSION " (" INFER_BUILD ")\n", stdout);
            *status = EXIT_SUCCESS;
            return false;
        }
        ok = apply(option, argv[optind - 1], options);
    }
    options->operands = argv + optind;
    options->phases = options->phases ? options->phases : ALL_PHASES;
    if (ok && check(options))
        return true;
    fputs("Try 'infer-analyze --help'.\n", stderr);
    *status = EXIT_USAGE;
    return false;
}
