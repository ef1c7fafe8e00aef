#include "analyzer/options.h"

#include "analyzer/message.h"
#include "version.h"

#include <getopt.h>
#include <stdlib.h>

static const char help[] = "Usage: infer-analyze [summary] [OPTION]... INPUT...\n"
                           "       infer-analyze record [OPTION]... [--] COMMAND [ARGUMENT]...\n"
                           "Show where a model's time went, from an LTTng trace of libinfer.\n"
                           "\n"
                           "  summary          read the traces in and below each INPUT folder\n"
                           "  record           trace COMMAND and its descendants, then print the summary\n"
                           "\n"
                           "  --by ROWS        shape (default), op, layer, node, kernel or backend\n"
                           "  --phase PHASE    only warmup, prefill, decode, mixed or unknown; may be repeated\n"
                           "  --format FORMAT  text (default), json, csv or markdown\n"
                           "  -h, --help       print this help\n"
                           "  --version        print the version\n"
                           "\n"
                           "For record:\n"
                           "  -o, --output DIR  keep the trace in DIR, which must be new or empty\n"
                           "  --detail          also record an event for each dispatch and timestamp\n"
                           "\n"
                           "Exit status: 0 on success, 1 on failure (COMMAND's too), 2 on a usage error.\n";

enum { OPTION_BY = 256, OPTION_PHASE, OPTION_FORMAT, OPTION_VERSION, OPTION_DETAIL };

static const struct option long_options[] = {
    {"by", required_argument, NULL, OPTION_BY},         {"phase", required_argument, NULL, OPTION_PHASE},
    {"format", required_argument, NULL, OPTION_FORMAT}, {"output", required_argument, NULL, 'o'},
    {"detail", no_argument, NULL, OPTION_DETAIL},       {"help", no_argument, NULL, 'h'},
    {"version", no_argument, NULL, OPTION_VERSION},     {0},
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
    const char *names[FORMAT_COUNT];
    for (size_t i = 0; i < FORMAT_COUNT; i++)
        names[i] = formats[i].name;
    options->format = &formats[choose("--format", names, FORMAT_COUNT)];
    return options->format < formats + FORMAT_COUNT;
}

static bool apply(int option, const char *word, struct options *options)
{
    switch (option) {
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
    case ':':
        return FAILED("%s needs a value", word);
    default:
        return optopt && optopt < OPTION_BY ? FAILED("unknown option -%c", optopt) : FAILED("unknown option %s", word);
    }
}

static bool check(const struct options *options)
{
    if (options->command == COMMAND_RECORD)
        return options->operands[0] || FAILED("record needs a command to run");
    if (options->output || options->detail)
        return FAILED("%s is an option of record", options->output ? "--output" : "--detail");
    return options->operands[0] || FAILED("name a trace folder, or make one with: infer-analyze record -- COMMAND");
}

bool options_parse(int argc, char **argv, struct options *options, int *status)
{
    static const char *const commands[COMMAND_COUNT] = {[COMMAND_SUMMARY] = "summary", [COMMAND_RECORD] = "record"};
    *options = (struct options){.format = &formats[0]};
    for (enum command command = 0; argc > 1 && command < COMMAND_COUNT; command++) {
        if (strcmp(argv[1], commands[command]) == 0) {
            options->command = command;
            argc--;
            argv++;
            break;
        }
    }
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
