/* export --format perfetto. It reads the inputs twice. The first reading writes nothing: it finds the size, the
 * earliest time and the processes, so that a refusal leaves no half of a file, and the second can stream. */
#include "analyzer/commands/commands.h"
#include "analyzer/output/perfetto.h"

static bool read_timeline(struct options *options, struct timeline *timeline)
{
    const struct subscriber subscribers[] = {summary_start(&timeline->summary, 1U << BY_BACKEND),
                                             timeline_start(timeline)};
    return command_read(options, subscribers, LENGTH_OF(subscribers), &timeline->summary, &timeline->diagnostics) &&
           timeline_finish(timeline);
}

bool command_perfetto(struct options *options)
{
    struct timeline first = {0};
    options->by = BY_BACKEND; /* --by is for metrics, and must not refuse a log here for the wrong reason */
    bool ok = read_timeline(options, &first);
    if (ok) {
        struct perfetto perfetto = perfetto_begin(stdout, &first);
        struct timeline second = {perfetto_write, &perfetto, .id_digits = perfetto.id_digits};
        ok = read_timeline(options, &second);
        if (ok)
            perfetto_end(&perfetto, &second);
        perfetto_clear(&perfetto);
        timeline_clear(&second);
    }
    timeline_clear(&first);
    return ok;
}
