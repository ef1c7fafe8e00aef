/* infer-analyze export: metrics are a format of the summary, and timeline.c writes the timeline. */
#include "analyzer/commands/commands.h"

static int run(struct options *options)
{
    return exit_status(options->format->print_summary ? command_summary(options) : command_perfetto(options));
}

const struct command export_command = {
    .name = "export",
    .line = "print metrics for Prometheus, or a timeline for Perfetto",
    .usage = "[OPTION]... INPUT...",
    .help = "Print the figures as metrics, or every run and step as a timeline for ui.perfetto.dev.\n"
            "Example: infer-analyze export --format perfetto trace/ >timeline.json\n",
    .options = {format_option, by_option, phase_option, selection_options, log_phases_option},
    .formats = 1 << FORMAT_OPENMETRICS | 1 << FORMAT_PROMETHEUS | 1 << FORMAT_PERFETTO,
    .run = run,
};
