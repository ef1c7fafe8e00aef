/* Parses the command line, by the table of commands. */
#include "analyzer/commands/commands.h"
#include "version.h"

#include <ctype.h>
#include <getopt.h>
#include <glib.h>
#include <unistd.h>

/* getopt returns an option's letter, or else this plus the option's place in its list. */
enum { FIRST_CODE = 256, VERSION_CODE = FIRST_CODE + 1 };

static const struct command *find_command(const char *name)
{
    const struct command *const *command = commands;
    while (*command && strcmp((*command)->name, name) != 0)
        command++;
    return *command;
}

static const struct option_spec *find_option(const struct command *command, const char *name)
{
    for (const struct option_spec *const *group = command->options; *group; group++)
        for (const struct option_spec *spec = *group; spec->name; spec++)
            if (strcmp(spec->name, name) == 0)
                return spec;
    return NULL;
}

static void list_option(GArray *list, const struct option_spec *spec)
{
    for (size_t i = 0; i < list->len; i++)
        if (strcmp(g_array_index(list, struct option, i).name, spec->name) == 0)
            return;
    struct option option = {spec->name, spec->value ? required_argument : no_argument, NULL,
                            spec->letter ? spec->letter : FIRST_CODE + (int)list->len};
    g_array_append_val(list, option);
}

/* getopt gets the options of all commands, so that we can say whose a misplaced one is. */
static GArray *list_options(void)
{
    GArray *list = g_array_new(true, true, sizeof(struct option));
    list_option(list, &(struct option_spec){"help", .letter = 'h'});
    list_option(list, &(struct option_spec){.name = "version"});
    for (const struct command *const *command = commands; *command; command++)
        for (const struct option_spec *const *group = (*command)->options; *group; group++)
            for (const struct option_spec *spec = *group; spec->name; spec++)
                list_option(list, spec);
    return list;
}

/* `word` is the argument in which getopt found the option. */
static bool take_option(const struct option *known, int code, const char *word, struct options *options)
{
    while (known->name && known->val != code)
        known++;
    if (code == ':')
        return FAILED("%s needs a value", word);
    if (!known->name)
        return optopt && optopt < FIRST_CODE ? FAILED("unknown option -%c", optopt) : FAILED("unknown option %s", word);
    const struct option_spec *spec = find_option(options->command, known->name);
    if (spec)
        return spec->parse(spec, optarg, options);
    const char *names[CHAR_BIT * sizeof(unsigned)];
    unsigned takers = 0;
    for (unsigned i = 0; commands[i]; i++) {
        names[i] = commands[i]->name;
        takers |= find_option(commands[i], known->name) ? 1U << i : 0;
    }
    g_autofree char *text = choices_text((struct choices){names, takers}, " and ");
    return FAILED("--%s is an option of %s", known->name, text);
}

bool check_inputs(const struct options *options)
{
    return options->operands[0] ||
           FAILED("name a trace folder or a log, or make a trace with: infer-analyze record -- COMMAND");
}

static bool check(const struct options *options)
{
    const struct peaks *peaks = &options->peaks;
    if (!options->peaks_file && !peaks_are_known(peaks) &&
        (peaks->bytes_per_second > 0 || peaks->flops_per_second > 0 || peaks->launch_ns > 0))
        return FAILED("give both --peak-gbps and --peak-gflops, or --peaks");
    const char *word = options->operands[0];
    if (options->command == commands[0] && word && find_command(word) && access(word, F_OK) != 0)
        return FAILED("the command comes before the options: infer-analyze %s [OPTION]...", word);
    return (options->command->check ? options->command->check : check_inputs)(options);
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
    for (const struct command *const *command = commands; *word != '-' && access(word, F_OK) != 0 && *command;
         command++) {
        const char *name = (*command)->name;
        if (is_near(word, name) || (strlen(word) > 3 && strncasecmp(word, name, strlen(word)) == 0))
            return FAILED("'%s' is neither a command nor a file: did you mean '%s'?", word, name);
    }
    return true;
}

bool options_parse(int argc, char **argv, struct options *options, int *status)
{
    const struct command *named = argc > 1 ? find_command(argv[1]) : NULL;
    const struct command *command = named ? named : commands[0];
    *options = (struct options){command, .format = command->formats ? __builtin_ctz(command->formats) : 0};
    bool ok = named || argc == 1 || check_first_word(argv[1]);
    argc -= named != NULL;
    argv += named != NULL;
    g_autoptr(GArray) list = list_options();
    const struct option *known = &g_array_index(list, struct option, 0);
    const char *letters = command->runs_operands ? "+:ho:" : ":ho:";
    for (int code; ok && (code = getopt_long(argc, argv, letters, known, NULL)) != -1;) {
        if (code == 'h' || code == VERSION_CODE) {
            if (code == 'h')
                help_print(command, !named);
            else
                puts("infer-analyze " INFER_VERSION " (" INFER_BUILD ")");
            *status = EXIT_SUCCESS;
            return false;
        }
        ok = take_option(known, code, argv[optind - 1], options);
    }
    options->operands = argv + optind;
    if (!options->selection.phases)
        options->selection.phases = ALL_PHASES;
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
