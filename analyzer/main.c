/* infer-analyze: the table of commands. Each has a file in commands/. */
#include "analyzer/commands/commands.h"

#include <jansson.h>

const struct command *const commands[] = {
    &summary_command, &record_command,  &runs_command,    &requests_command, &diff_command,
    &changes_command, &fusions_command, &report_command,  &export_command,   &snapshot_command,
    &top_command,     &monitor_command, &sensors_command, &doctor_command,   NULL,
};

int main(int argc, char **argv)
{
    json_set_alloc_funcs(g_malloc, g_free);
    struct options options;
    int status;
    if (options_parse(argc, argv, &options, &status))
        status = options.command->run(&options);
    options_clear(&options);
    return flush_output() ? status : EXIT_FAILURE;
}
