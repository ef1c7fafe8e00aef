/* export --format perfetto. It reads the inputs twice. The first reading writes nothing: it finds the size, the
 * earliest time and the processes, so that a refusal leaves no half of a file, and the second can stream. */
#include "analyzer/commands/commands.h"
#include "analyzer/output/perfetto.h"
#include "analyzer/output/warnings.h"

struct reading {
    struct timeline timeline;
    struct summary summary;
    struct diagnostics diagnostics;
};

static bool read_timeline(struct options *options, struct reading *reading)
{
    const struct subscriber subscribers[] = {summary_start(&reading->summary, 1U << BY_BACKEND),
                                             timeline_start(&reading->timeline)};
    bool ok = command_read(options, subscribers, LENGTH_OF(subscribers), &reading->diagnostics);
    if (ok)
        summary_warn(&reading->summary, &options->selection, &options->peaks, &reading->diagnostics);
    ok = ok && timeline_finish(&reading->timeline, &reading->summary, &reading->diagnostics);
    timeline_clear(&reading->timeline);
    return ok;
}

static void clear(struct reading *reading)
{
    summary_clear(&reading->summary);
    diagnostics_clear(&reading->diagnostics);
}

bool command_perfetto(struct options *options)
{
    struct reading first = {0};
    options->by = BY_BACKEND; /* --by is for metrics, and must not refuse a log here for the wrong reason */
    bool ok = read_timeline(options, &first);
    if (ok) {
        struct perfetto *perfetto = perfetto_begin(stdout, &first.summary, first.timeline.earliest_ns);
        struct reading second = {
            .timeline = {perfetto_write, .user = perfetto, .id_digits = summary_id_digits(&first.summary)}};
        ok = read_timeline(options, &second);
        if (ok) {
            perfetto_end(perfetto, &second.summary, &second.diagnostics);
            warnings_say(&second.diagnostics);
        }
        perfetto_free(perfetto);
        clear(&second);
    }
    clear(&first);
    return ok;
}
