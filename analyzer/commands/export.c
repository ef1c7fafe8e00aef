/* export --format perfetto. It reads the inputs twice. The first reading writes nothing: it finds the size, the
 * earliest time and the processes, so that a refusal leaves no half of a file, and the second can stream. */
#include "analyzer/base/message.h"
#include "analyzer/commands/commands.h"
#include "analyzer/input/inputs.h"
#include "analyzer/output/json.h"
#include "analyzer/output/perfetto/timeline.h"
#include "analyzer/output/values.h"
#include "tracepoints/table/summary.h"

struct reading {
    struct analysis analysis;
    struct timeline timeline;
};

static bool read_inputs(const struct options *options, struct reading *reading, struct events events,
                        const struct analysis *known)
{
    struct analysis *analysis = &reading->analysis;
    struct timeline *timeline = &reading->timeline;
    if (!command_begin(options, 1U << BY_BACKEND, analysis))
        return false;
    if (known)
        analysis->selection = known->selection; /* a trace that grows must not move --since */
    timeline_start(timeline, events, analysis, known);
    if (!command_read(options->operands, analysis) || !analysis_review(analysis) ||
        !timeline_finish(timeline, analysis))
        return false;
    uint64_t unplaced = timeline->counted_runs - timeline->placed_runs;
    if (unplaced && !timeline->placed_runs)
        return FAILED("the input does not say when its runs took place, so it has no timeline: a llama.cpp log has no "
                      "clock, and a trace needs the event infer:run_timings. `infer-analyze record -o DIR` makes one, "
                      "with --layer for llama.cpp");
    if (!timeline->events.count)
        return diagnostics_give_up(&analysis->diagnostics);
    return !unplaced ||
           diagnostics_warn(&analysis->diagnostics, "the timeline lacks %s with no infer:run_timings event",
                            count_text(unplaced, "run").text);
}

static bool write_end(const struct reading *reading)
{
    const struct analysis *analysis = &reading->analysis;
    json_t *contexts = json_array();
    for (size_t i = 0; i < analysis->contexts.count; i++)
        append(&contexts, context_to_json(&analysis->contexts.items[i]));
    uint64_t zero_ns = reading->timeline.events.zero_ns;
    const struct member members[] = {
        {"zero", json_sprintf("@%" PRIu64 ".%09" PRIu64, zero_ns / 1000000000, zero_ns % 1000000000)},
        {"contexts", contexts},
    };
    json_t *about = object_with(status_to_json(analysis), members, LENGTH_OF(members));
    if (!about)
        return OUT_OF_MEMORY();
    fputs("\n],\n\"otherData\":", stdout);
    json_dumpf(about, stdout, JSON_COMPACT);
    fputs("}\n", stdout);
    json_decref(about);
    report_warnings_aside(analysis);
    return true;
}

static void clear(struct reading *reading)
{
    timeline_clear(&reading->timeline);
    analysis_clear(&reading->analysis);
}

bool command_perfetto(const struct options *options)
{
    struct reading first = {0};
    struct reading second = {0};
    bool ok = read_inputs(options, &first, (struct events){.zero_ns = UINT64_MAX}, NULL);
    if (ok) {
        fputs("{\"traceEvents\":[", stdout);
        struct events events = {stdout, .zero_ns = first.timeline.events.zero_ns};
        ok = read_inputs(options, &second, events, &first.analysis) && write_end(&second);
    }
    clear(&first);
    clear(&second);
    return ok;
}
