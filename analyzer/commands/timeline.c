/* export --format perfetto. It reads the inputs twice. The first reading writes nothing: it finds the size, the
 * earliest time and the processes, so that a refusal leaves no half of a file, and the second can stream. */
#include "analyzer/output/perfetto/timeline.h"
#include "analyzer/base/message.h"
#include "analyzer/commands/commands.h"
#include "analyzer/input/inputs.h"
#include "analyzer/output/json.h"
#include "analyzer/output/values.h"
#include "tracepoints/table/summary.h"

struct reading {
    struct summary summary;
    struct diagnostics diagnostics;
    struct timeline timeline;
};

static bool read_inputs(struct options *options, struct reading *reading, struct events events,
                        const struct summary *known)
{
    struct timeline *timeline = &reading->timeline;
    const struct subscriber subscribers[] = {summary_start(&reading->summary, 0),
                                             timeline_start(timeline, events, known)};
    if (!command_read(options, subscribers, LENGTH_OF(subscribers), &reading->diagnostics))
        return false;
    summary_warn(&reading->summary, &options->selection, &options->peaks, &reading->diagnostics);
    if (!timeline_finish(timeline, &reading->summary))
        return false;
    uint64_t unplaced = timeline->counted_runs - timeline->placed_runs;
    if (unplaced && !timeline->placed_runs)
        return FAILED("the input does not say when its runs took place, so it has no timeline: a llama.cpp log has no "
                      "clock, and a trace needs the event infer:run_timings. `infer-analyze record -o DIR` makes one, "
                      "with --layer for llama.cpp");
    if (!timeline->events.count)
        return diagnostics_give_up(&reading->diagnostics);
    return !unplaced || diagnostics_warn(&reading->diagnostics, "the timeline lacks %s with no infer:run_timings event",
                                         count_text(unplaced, "run").text);
}

static bool write_end(const struct reading *reading)
{
    const struct summary *summary = &reading->summary;
    json_t *contexts = json_array();
    for (size_t i = 0; i < summary->contexts.count; i++)
        append(&contexts, context_to_json(&summary->contexts.items[i]));
    uint64_t zero_ns = reading->timeline.events.zero_ns;
    const struct member members[] = {
        {"zero", json_sprintf("@%" PRIu64 ".%09" PRIu64, zero_ns / 1000000000, zero_ns % 1000000000)},
        {"contexts", contexts},
    };
    json_t *about = object_with(status_to_json(&reading->diagnostics), members, LENGTH_OF(members));
    if (!about)
        return OUT_OF_MEMORY();
    fputs("\n],\n\"otherData\":", stdout);
    json_dumpf(about, stdout, JSON_COMPACT);
    fputs("}\n", stdout);
    json_decref(about);
    warnings_say(&reading->diagnostics);
    return true;
}

static void clear(struct reading *reading)
{
    timeline_clear(&reading->timeline);
    summary_clear(&reading->summary);
    diagnostics_clear(&reading->diagnostics);
}

bool command_perfetto(struct options *options)
{
    options->by = BY_BACKEND; /* a timeline has no rows, so it ignores --by */
    struct reading first = {0};
    struct reading second = {0};
    bool ok = read_inputs(options, &first, (struct events){.zero_ns = UINT64_MAX}, NULL);
    if (ok) {
        fputs("{\"traceEvents\":[", stdout);
        struct events events = {stdout, .zero_ns = first.timeline.events.zero_ns};
        ok = read_inputs(options, &second, events, &first.summary) && write_end(&second);
    }
    clear(&first);
    clear(&second);
    return ok;
}
