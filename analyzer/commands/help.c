/* Prints --help, from the table of commands. */
#include "analyzer/commands/commands.h"

#include <glib.h>

static void print_option(const struct command *command, const struct option_spec *spec)
{
    char letter[] = {'-', spec->letter, ',', ' ', '\0'};
    g_autofree char *flags =
        g_strdup_printf("%s--%s %s", spec->letter ? letter : "", spec->name, spec->value ? spec->value : "");
    g_autofree char *choices = spec->choices ? choices_text(spec->choices(command), " or ") : NULL;
    printf("  %-19s %s%s%s\n", flags, spec->help, choices ? ": " : "", choices ? choices : "");
}

void help_print(const struct command *command, bool overview)
{
    printf(overview ? "Usage: infer-analyze [%s] %s\n" : "Usage: infer-analyze %s %s\n", command->name, command->usage);
    if (overview) {
        puts("       infer-analyze COMMAND [OPTION]... [OPERAND]...\n\nCommands, each with its own --help:");
        for (const struct command *const *each = commands; *each; each++)
            printf("  %-10s %s\n", (*each)->name, (*each)->line);
    }
    printf("\n%s\nOptions:\n", command->help);
    for (const struct option_spec *const *group = command->options; *group; group++)
        for (const struct option_spec *spec = *group; spec->name; spec++)
            print_option(command, spec);
    print_option(command, &(struct option_spec){"help", .help = "print this help", .letter = 'h'});
    print_option(command, &(struct option_spec){"version", .help = "print the version"});
    puts("\nExit status: 0 on success, 1 on failure, 2 on a usage error.");
}
