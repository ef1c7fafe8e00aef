/* doc/json.md describes every field. */
#include "analyzer/output/json.h"

#include "analyzer/output/members.h"
#include "analyzer/output/roofline.h"
#include "analyzer/output/runs.h"
#include "analyzer/output/values.h"

enum { JSON_SCHEMA = 1, REAL_DIGITS = 15 };

json_t *row_to_json(const struct phase_profile *phase, const struct row *row, uint64_t whole_ns, enum grouping by)
{
    const struct step_label *label = &row->label;
    struct row_figures figures = row_figures(phase, row, whole_ns);
    const struct member members[] = {
        {"name", json_string(label->name)},
        {"members", members_to_json(label->members)},
        {"backend", text(label->backend)},
        {"kernel", text(label->kernel)},
        {"type", text(label->type)},
        {"role", text(label->role)},
        {"shape", text(label->shape)},
        {"tensor", text(label->tensor)},
        {"layer", label->layer < 0 ? json_null() : json_integer(label->layer)},
        {"node", by == BY_NODE ? json_integer(label->node) : json_null()},
        {"count", figure(row->count)},
        {"timed", figure(figures.timed)},
        {"dispatches", figure(figures.dispatches)},
        {"total_ns", figure(figures.total_ns)},
        {"mean_ns", real(figures.mean_ns)},
        {"p50_ns", figure(figures.p50_ns)},
        {"p99_ns", figure(figures.p99_ns)},
        {"share", real(figures.share)},
        {"flops", figure(row->flops)},
        {"bytes", figure(row->bytes)},
        {"flops_per_second", real(figures.flops_per_second)},
        {"bytes_per_second", real(figures.bytes_per_second)},
        {"overlapping", figure(row->overlapping)},
        {"approximate", figure(row->approximate)},
        {"estimated", json_boolean(figures.marks & MARK_ESTIMATED)},
        {"flops_bound", json_boolean(figures.marks & MARK_FLOPS_BOUND)},
        {"bytes_bound", json_boolean(figures.marks & MARK_BYTES_BOUND)},
    };
    return object_of(members, LENGTH_OF(members));
}

static json_t *phase_to_json(const struct summary_view *view, enum phase which, enum grouping by)
{
    struct profile *profile = view->summary->profile;
    const struct phase_profile *phase = &profile->phases[which];
    struct phase_figures totals = phase_figures(phase);
    size_t count = profile_choose(profile, which, by, &view->rows);
    json_t *rows = json_array();
    for (size_t i = 0; i < count; i++) {
        const struct row *row = phase->rows[by].items[i];
        append(&rows, row_with_limit(row_to_json(phase, row, totals.whole_ns, by), &view->peaks, phase, row));
    }
    const struct member members[] = {
        {"phase", json_string(phase_names[which])},
        {"inferred", json_boolean(phase->inferred)},
        {"runs", figure(phase->runs)},
        {"timed_runs", figure(phase->stepwise_runs)},
        {"tokens", tokens(phase->tokens)},
        {"span_ns", figure(totals.span_ns)},
        {"compute_ns", figure(totals.steps_ns)},
        {"idle_ns", figure(totals.idle_ns)},
        {"unattributed_ns", figure(totals.unattributed_ns)},
        {"span_p50_ns", figure(totals.span_p50_ns)},
        {"span_p99_ns", figure(totals.span_p99_ns)},
        {"submit_to_fence_ns", figure(totals.wall_ns)},
        {"between_runs_ns", figure(totals.gap_ns)},
        {"between_runs_p50_ns", figure(histogram_percentile(&phase->gaps, 50))},
        {"overruns", figure(phase->overruns)},
        {"worst_overrun_ns", figure(phase->worst_overrun_ns)},
        {"ops", rows},
    };
    return object_of(members, LENGTH_OF(members));
}

static json_t *pattern_to_json(const struct profile *profile, const char *pattern)
{
    uint64_t applied = 0;
    const char *ops = "";
    json_t *declined = json_object();
    json_t *examples = json_object();
    bool ok = true;
    for (size_t i = 0; i < profile->fusions.count; i++) {
        const struct fusion_count *fusion = &profile->fusions.items[i];
        if (fusion->pattern != pattern)
            continue;
        if (*fusion->reason) {
            ok &= json_object_set_new(declined, fusion->reason, figure(fusion->count)) == 0;
            ok &= json_object_set_new(examples, fusion->reason, json_string(fusion->example)) == 0;
        } else {
            applied = fusion->count;
            ops = fusion->example;
        }
    }
    const struct member members[] = {
        {"pattern", ok ? json_string(pattern) : NULL},
        {"members", members_to_json(ops)},
        {"applied", figure(applied)},
        {"declined", declined},
        {"examples", examples},
    };
    return object_of(members, LENGTH_OF(members));
}

json_t *context_to_json(const struct context_summary *context)
{
    const struct context_event *event = &context->event;
    const struct member members[] = {
        {"id", id(event->context)},
        {"host", text(context->host)},
        {"pid", context->described && event->pid ? json_integer(event->pid) : json_null()},
        {"program", text(event->program)},
        {"writer", text(event->writer)},
        {"build", text(event->build)},
        {"backend", text(event->backend)},
        {"device", text(event->device)},
        {"driver", text(event->driver)},
        {"features", text(event->features)},
        {"model", text(event->model)},
        {"fusion", text(event->fusion)},
        {"timing", text(event->clock)},
        {"runs", figure(context->runs)},
        {"in_flight", figure(context->in_flight)},
    };
    return object_of(members, LENGTH_OF(members));
}

static json_t *stall_to_json(const struct stall_summary *stall)
{
    const struct member members[] = {
        {"kind", json_string(stall->kind)},        {"count", figure(stall->count)},
        {"total_ns", figure(stall->total_ns)},     {"bytes", figure(stall->bytes)},
        {"longest_ns", figure(stall->longest_ns)}, {"longest", text(stall->longest)},
    };
    return object_of(members, LENGTH_OF(members));
}

static json_t *error_to_json(const struct error_event *error)
{
    const struct member members[] = {
        {"context", id(error->context)},
        {"run", figure(error->run)},
        {"status", json_string(error->status)},
        {"message", json_string(error->message)},
    };
    return object_of(members, LENGTH_OF(members));
}

static json_t *loss_to_json(const struct loss *loss)
{
    const struct member members[] = {
        {"runs", figure(loss->runs)},
        {"events", figure(loss->events)},
        {"packets", figure(loss->packets)},
        {"undefined_runs", figure(loss->undefined_runs)},
        {"partial_runs", figure(loss->partial_runs)},
    };
    return object_of(members, LENGTH_OF(members));
}

static json_t *missed_to_json(const struct summary_view *view)
{
    json_t *object = json_object();
    for (size_t i = 0; i < view->summary->missed.count; i++) {
        const struct missed_summary *missed = &view->summary->missed.items[i];
        object = object_with(object, &(struct member){missed->reason, figure(missed->count)}, 1);
    }
    return object;
}

json_t *status_to_json(const struct diagnostics *diagnostics)
{
    json_t *warnings = json_array();
    for (size_t i = 0; i < diagnostics->warnings.count; i++)
        append(&warnings, json_string(diagnostics->warnings.items[i]));
    const struct member members[] = {
        {"schema", json_integer(JSON_SCHEMA)},
        {"complete", json_boolean(diagnostics_are_complete(diagnostics))},
        {"warnings", warnings},
        {"loss", loss_to_json(&diagnostics->loss)},
    };
    return object_of(members, LENGTH_OF(members));
}

static json_t *summary_to_json(const struct summary_view *view, enum grouping by)
{
    struct profile *profile = view->summary->profile;
    json_t *contexts = json_array();
    json_t *phases = json_array();
    json_t *fusions = json_array();
    json_t *stalls = json_array();
    json_t *errors = json_array();
    for (size_t i = 0; i < view->summary->contexts.count; i++)
        append(&contexts, context_to_json(&view->summary->contexts.items[i]));
    for (enum phase phase = 0; phase < PHASE_COUNT; phase++)
        if (profile->phases[phase].runs)
            append(&phases, phase_to_json(view, phase, by));
    for (size_t i = 0; i < profile->fusions.count; i++)
        if (profile_starts_pattern(profile, i))
            append(&fusions, pattern_to_json(profile, profile->fusions.items[i].pattern));
    for (size_t i = 0; i < view->summary->stalls.count; i++)
        append(&stalls, stall_to_json(&view->summary->stalls.items[i]));
    for (size_t i = 0; i < view->summary->errors.count; i++)
        append(&errors, error_to_json(&view->summary->errors.items[i]));
    const struct member members[] = {
        {"by", json_string(grouping_names[by])},
        {"contexts", contexts},
        {"phases", phases},
        {"fusions", fusions},
        {"stalls", stalls},
        {"missed", missed_to_json(view)},
        {"error_count", figure(view->summary->error_count)},
        {"errors", errors},
        {"slowest_runs", slowest_runs_to_json(view->runs)},
        {"unfinished_runs", unfinished_runs_to_json(view->runs)},
    };
    return summary_with_gains(object_with(status_to_json(view->diagnostics), members, LENGTH_OF(members)), view, by);
}

void summary_json(const struct summary_view *view, FILE *out)
{
    need_memory(json_print(summary_to_json(view, view->by), out));
}

bool json_print(json_t *root, FILE *out)
{
    if (!root)
        return false;
    json_dumpf(root, out, JSON_INDENT(2) | JSON_REAL_PRECISION(REAL_DIGITS)); /* main() checks the stream */
    fputc('\n', out);
    json_decref(root);
    return true;
}
