/* A diff for programs. doc/diff.md describes every field. */
#include "analyzer/output/json.h"

#include "analyzer/analysis/diff/diff.h"
#include "analyzer/output/members.h"

static const char *const verdict_names[VERDICT_COUNT] = {"noise", "slower", "faster", "unlike", "unknown"};
static const char *const change_names[CHANGE_COUNT] = {"kept", "added", "removed", "fused", "unfused"};
static const char *const kind_names[] = {"op", "idle", "unattributed", "slow_runs"};

static json_t *names_to_json(const struct names *names)
{
    json_t *array = json_array();
    for (size_t i = 0; i < names->count; i++)
        append(&array, json_string(names->items[i]));
    return array;
}

static json_t *label_to_json(const struct step_label *label, enum grouping by)
{
    const struct member members[] = {
        {"name", json_string(label->name)},
        {"members", members_to_json(label->members)},
        {"backend", text(label->backend)},
        {"type", text(label->type)},
        {"role", text(label->role)},
        {"shape", text(label->shape)},
        {"tensor", text(label->tensor)},
        {"layer", label->layer < 0 ? json_null() : json_integer(label->layer)},
        {"node", by == BY_NODE && *label->members ? json_integer(label->node) : json_null()},
    };
    return object_of(members, LENGTH_OF(members));
}

static json_t *parts_to_json(const struct half *half, enum grouping by)
{
    json_t *array = json_array();
    for (size_t i = 0; i < half->parts.count; i++) {
        const struct part *part = &half->parts.items[i];
        const struct member members[] = {{"count", real(part->count)},
                                         {"time_ns", real(part->ns)},
                                         {"apportioned", json_boolean(part->apportioned)}};
        append(&array, object_with(label_to_json(&part->label, by), members, LENGTH_OF(members)));
    }
    return array;
}

/* All but its parts, which a line of CSV has no place for. */
static json_t *flat_row(const struct diff_row *row, enum grouping by)
{
    const struct half *before = &row->halves[BEFORE];
    const struct half *after = &row->halves[AFTER];
    const struct member members[] = {
        {"kind", json_string(kind_names[row->kind])},
        {"status", json_string(change_names[row->change])},
        {"verdict", json_string(verdict_names[row->verdict])},
        {"before_count", real(before->count)},
        {"after_count", real(after->count)},
        {"before_ns", real(before->ns)},
        {"after_ns", real(after->ns)},
        {"change_ns", real(row_change(row))},
        {"change_share", real(row_change(row) / before->ns)},
        {"margin_ns", real(row->margin_ns)},
        {"threshold_ns", real(row->threshold_ns)},
        {"apportioned", json_boolean(row_is_apportioned(row))},
        {"before_kernels", names_to_json(&before->kernels)},
        {"after_kernels", names_to_json(&after->kernels)},
    };
    return object_with(label_to_json(row_label(row), by), members, LENGTH_OF(members));
}

static json_t *series_to_json(const struct diff *diff, const struct phase_diff *phase, int side)
{
    const struct series *series = phase->series[side];
    const struct phase_profile *profile = &diff->sides[side].summary.profile->phases[phase->phase];
    const struct member members[] = {
        {"runs", figure(series->runs)},
        {"timed_runs", figure(series->timed)},
        {"slow_runs", figure(series->slow_runs)},
        {"mean_tokens", real(series->tokens > 0 ? series_mean(series, series->tokens) : NAN)},
        {"mean_kv", real(series->kv > 0 ? series_mean(series, series->kv) : NAN)},
        {"between_runs_p50_ns", figure(histogram_percentile(&profile->gaps, 50))},
    };
    return object_of(members, LENGTH_OF(members));
}

static json_t *phase_to_json(const struct diff *diff, const struct phase_diff *phase)
{
    json_t *rows = json_array();
    for (size_t i = 0; i < phase->shown.count; i++) {
        const struct diff_row *row = phase->shown.items[i];
        const struct member parts[] = {{"before", parts_to_json(&row->halves[BEFORE], diff->by)},
                                       {"after", parts_to_json(&row->halves[AFTER], diff->by)}};
        append(&rows, object_with(flat_row(row, diff->by), parts, LENGTH_OF(parts)));
    }
    bool judged = phase_is_judged(phase);
    const struct member members[] = {
        {"phase", json_string(phase_names[phase->phase])},
        {"inferred", json_boolean(phase->inferred)},
        {"verdict", json_string(verdict_names[phase->verdict])},
        {"before", series_to_json(diff, phase, BEFORE)},
        {"after", series_to_json(diff, phase, AFTER)},
        {"before_ns", real(phase->ns[BEFORE])},
        {"after_ns", real(phase->ns[AFTER])},
        {"change_ns", real(phase->ns[AFTER] - phase->ns[BEFORE])},
        {"steady_change_ns", real(phase->steady_change_ns)},
        {"margin_ns", real(phase->margin_ns)},
        {"significant_ns", real(judged ? phase->significant_ns : NAN)},
        {"significant_share", real(judged ? phase_significant_share(phase) : NAN)},
        {"median_row_share", real(phase->drift)},
        {"matched_by", json_string(phase->by_nodes ? "nodes" : "counts")},
        {"row_count", figure(phase->rows.all.count)},
        {"rows", rows},
    };
    return object_of(members, LENGTH_OF(members));
}

static json_t *side_to_json(const struct side *side)
{
    json_t *contexts = json_array();
    for (size_t i = 0; i < side->summary.contexts.count; i++)
        append(&contexts, context_to_json(&side->summary.contexts.items[i]));
    const struct member members[] = {{"input", json_string(side->input)}, {"contexts", contexts}};
    return object_of(members, LENGTH_OF(members));
}

bool diff_json(const struct diff *diff, FILE *out)
{
    json_t *settings = json_array();
    json_t *phases = json_array();
    for (size_t i = 0; i < diff->settings.count; i++) {
        const struct setting *setting = &diff->settings.items[i];
        const struct member members[] = {{"name", json_string(setting->name)},
                                         {"before", names_to_json(&setting->values[BEFORE])},
                                         {"after", names_to_json(&setting->values[AFTER])}};
        append(&settings, object_of(members, LENGTH_OF(members)));
    }
    for (size_t i = 0; i < diff->phase_count; i++)
        append(&phases, phase_to_json(diff, &diff->phases[i]));
    const struct member members[] = {
        {"by", json_string(grouping_names[diff->by])},
        {"before", side_to_json(&diff->sides[BEFORE])},
        {"after", side_to_json(&diff->sides[AFTER])},
        {"differences", settings},
        {"phases", phases},
    };
    return json_print(object_with(status_to_json(&diff->status), members, LENGTH_OF(members)), out);
}

bool diff_csv(const struct diff *diff, FILE *out)
{
    struct part nothing = {.label = {"", "", "", "", "", "", "", "", -1, 0}};
    const struct diff_row blank = {.halves[AFTER].parts.items = &nothing};
    fputs("phase,before_runs,after_runs,complete,", out);
    bool ok = csv_print(flat_row(&blank, diff->by), true, out);
    for (const struct phase_diff *phase = diff->phases; phase < diff->phases + diff->phase_count; phase++) {
        for (size_t i = 0; ok && i < phase->shown.count; i++) {
            fprintf(out, "%s,%" PRIu64 ",%" PRIu64 ",%s,", phase_names[phase->phase], phase->series[BEFORE]->runs,
                    phase->series[AFTER]->runs, diagnostics_are_complete(&diff->status) ? "true" : "false");
            ok = csv_print(flat_row(phase->shown.items[i], diff->by), false, out);
        }
    }
    warnings_say(&diff->status);
    return ok;
}
