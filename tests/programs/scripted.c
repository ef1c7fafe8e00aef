/* Writes a script's events through the real provider. */
#include "tests/support/script.h"
#include "tracepoints/emit/provider/provider.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void write_run(const struct run_timings_event *event)
{
    infer_trace_run_timings(event);
    if (event->run.run % 1024 == 1023)
        usleep(2000); /* lets LTTng drain its buffers */
}

int main(int argc, char **argv)
{
    char settings[1024] = "";
    for (int i = 1, length = 0; i < argc && length < (int)sizeof settings; i++)
        length += snprintf(settings + length, sizeof settings - (size_t)length, " %s", argv[i]);
    const struct script_writer writer = {infer_trace_context, infer_trace_plan, write_run, infer_trace_context_end};
    if (!isnan(script_play(settings, &writer)))
        return EXIT_SUCCESS;
    fprintf(stderr, "Usage: scripted [NAME=NUMBER]...\n%s", script_help);
    return 2;
}
