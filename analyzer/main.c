/* infer-analyze: read/ turns inputs into an analysis, report/ prints one, and record/ makes a trace. */
#include "analyzer/commands.h"
#include "analyzer/message.h"
#include "analyzer/read/ctf.h"

#include <errno.h>
#include <stdlib.h>

bool command_summary(const struct options *options)
{
    struct analysis analysis;
    bool ok = analysis_init(&analysis, 1U << options->by, options->phases) && ctf_read(options->operands, &analysis) &&
              analysis_review(&analysis) && (options->format->print(&analysis, options->by, stdout) || OUT_OF_MEMORY());
    analysis_clear(&analysis);
    return ok;
}

int main(int argc, char **argv)
{
    static bool (*const commands[COMMAND_COUNT])(const struct options *) = {
        [COMMAND_SUMMARY] = command_summary,
        [COMMAND_RECORD] = command_record,
    };
    struct options options;
    int status;
    if (options_parse(argc, argv, &options, &status))
        status = commands[options.command](&options) ? EXIT_SUCCESS : EXIT_FAILURE;
    if (fflush(stdout) != 0 || ferror(stdout)) {
        say("cannot write the output: %s", strerror(errno));
        return EXIT_FAILURE;
    }
    return status;
}
