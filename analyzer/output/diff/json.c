/* Prints a diff as JSON or CSV. doc/tuning.md describes every field. */
#include "analyzer/output/json.h"

#include "analyzer/output/diff/diff.h"

static const char *const status_names[ROW_STATUSES] = {"kept", "added", "removed", "fused", "unfused"};
static const char *const kind_names[] = {"op", "idle", "unattributed", "slow_runs"};

static json_t *names_to_json(const struct names *names)
{
    json_t *array = json_array();
    for (const char *const *name = names->items; *name; name++)
        json_array_append_new(array, json_string(*name));
    return array;
}

static json_t *label_to_json(const struct step_label *label, enum grouping by)
{
    struct label_record record = {*label, by == BY_NODE && *label->members ? label->node : FIGURE_UNKNOWN};
    return json_add_record(json_object(), diff_label_columns, 0, &record);
}

static json_t *parts_to_json(const struct row_side *side, enum grouping by)
{
    json_t *array = json_array();
    for (size_t i = 0; i < side->parts->len; i++) {
        const struct part *part = side->parts->pdata[i];
        json_array_append_new(array, json_add_record(label_to_json(&part->label, by), diff_part_columns, 0, part));
    }
    return array;
}

/* All but its parts, which a line of CSV has no place for. */
static json_t *flat_row(const struct diff_row *row, enum grouping by)
{
    struct diff_record record = {*row, .verdict = verdict_names[row->verdict], kind_names[row->kind],
                                 status_names[row->status]};
    const struct member kernels[] = {{"before_kernels", names_to_json(&row->sides[BEFORE].kernels)},
                                     {"after_kernels", names_to_json(&row->sides[AFTER].kernels)}};
    json_t *object = json_add_record(label_to_json(row->label, by), diff_row_columns, 0, &record);
    return object_with(object, kernels, LENGTH_OF(kernels));
}

static json_t *runs_to_json(const struct phase_side *side)
{
    const struct member members[] = {
        {"runs", figure(side->samples->runs)},
        {"timed_runs", figure(side->samples->timed)},
        {"slow_runs", figure(side->samples->slow_runs)},
        {"mean_tokens", real(side->mean_tokens)},
        {"mean_kv", real(side->mean_kv)},
        {"between_runs_p50_ns", figure(side->gap_p50_ns)},
        {"unit_ns", real(side->wall_ns)},
        {"unit_host_ns", real(side->host_ns)},
    };
    return object_of(members, LENGTH_OF(members));
}

static json_t *phase_to_json(const struct phase_diff *phase, enum grouping by)
{
    static const char *const units[] = {[UNIT_TOKEN] = "token", [UNIT_RUN] = "run", [UNIT_TEST] = "test"};
    json_t *rows = json_array();
    for (size_t i = 0; i < phase->shown->len; i++) {
        const struct diff_row *row = phase->shown->pdata[i];
        const struct member parts[] = {{"before", parts_to_json(&row->sides[BEFORE], by)},
                                       {"after", parts_to_json(&row->sides[AFTER], by)}};
        json_array_append_new(rows, object_with(flat_row(row, by), parts, LENGTH_OF(parts)));
    }
    const struct member members[] = {
        {"phase", json_string(phase_names[phase->phase])},
        {"inferred", json_boolean(phase->inferred)},
        {"verdict", json_string(verdict_names[phase->verdict])},
        {"not_judged", text(phase->not_judged ? phase->not_judged : "")},
        {"before", runs_to_json(&phase->sides[BEFORE])},
        {"after", runs_to_json(&phase->sides[AFTER])},
        {"before_ns", real(phase->span.ns[BEFORE])},
        {"after_ns", real(phase->span.ns[AFTER])},
        {"change_ns", real(phase->span.change_ns)},
        {"steady_change_ns", real(phase->steady_change_ns)},
        {"margin_ns", real(phase->steady_margin_ns)},
        {"unit", json_string(units[phase->unit])},
        {"unit_change_share", real(phase->wall.change_share)},
        {"unit_margin_share", real(phase->margin_share)},
        {"significant_ns", real(phase->significant_ns)},
        {"significant_share", real(phase->significant_share)},
        {"median_row_share", real(phase->median_row_share)},
        {"matched_by", json_string(phase->by_nodes ? "nodes" : "counts")},
        {"row_count", figure(phase->rows->len)},
        {"rows", rows},
    };
    return object_of(members, LENGTH_OF(members));
}

static json_t *input_to_json(const struct diff_input *input)
{
    return json_pack("{ss so}", "input", input->name, "contexts", contexts_to_json(&input->summary));
}

json_t *differences_to_json(const struct differences *differences)
{
    json_t *all = json_array();
    for (const struct difference *each = differences->items; each < differences->items + differences->count; each++)
        json_array_append_new(all, json_pack("{ss so so}", "name", each->name, "before",
                                             names_to_json(&each->values[BEFORE]), "after",
                                             names_to_json(&each->values[AFTER])));
    return all;
}

void diff_json(const void *data, FILE *out)
{
    const struct diff *diff = data;
    json_t *phases = json_array();
    for (size_t i = 0; i < diff->phase_count; i++)
        json_array_append_new(phases, phase_to_json(&diff->phases[i], diff->by));
    const struct member members[] = {
        {"by", json_string(grouping_names[diff->by])},
        {"before", input_to_json(&diff->inputs[BEFORE])},
        {"after", input_to_json(&diff->inputs[AFTER])},
        {"differences", differences_to_json(&diff->differences)},
        {"phases", phases},
    };
    json_print(object_with(status_to_json(&diff->diagnostics), members, LENGTH_OF(members)), out);
}

void diff_csv(const void *data, FILE *out)
{
    const struct diff *diff = data;
    const struct step_label blank = label_named("");
    fputs("phase,before_runs,after_runs,complete,", out);
    csv_print(flat_row(&(struct diff_row){.label = &blank}, diff->by), true, out);
    for (const struct phase_diff *phase = diff->phases; phase < diff->phases + diff->phase_count; phase++) {
        for (size_t i = 0; i < phase->shown->len; i++) {
            fprintf(out, "%s,%" PRIu64 ",%" PRIu64 ",%s,", phase_names[phase->phase],
                    phase->sides[BEFORE].samples->runs, phase->sides[AFTER].samples->runs,
                    csv_complete(&diff->diagnostics));
            csv_print(flat_row(phase->shown->pdata[i], diff->by), false, out);
        }
    }
    diagnostics_say(&diff->diagnostics);
}
