/* The report on fusions, for programs. doc/tuning.md describes every field. */
#include "analyzer/output/json.h"

#include "analyzer/output/fusions.h"

static json_t *rounded(double value)
{
    return value >= 0 && value < 0x1p62 ? json_integer(llround(value)) : real(value);
}

/* The three kinds have the same fields, so that they fit one table of CSV. */
static json_t *fusion_to_json(const struct fusion_row *row, enum fusion_kind kind)
{
    const struct member members[] = {
        {"name", json_string(row->name)},
        {"members", members_to_json(row->members)},
        {"reason", text(row->reason)},
        {"tensor", text(row->tensor)},
        {"layer", row->layer < 0 ? json_null() : json_integer(row->layer)},
        {"count", rounded(row->total.count)},
        {"total_ns", rounded(row->total.ns)},
        {"share", real(row->share)},
        {"barriers_saved", rounded(row->total.barriers_saved)},
        {"bytes_saved", rounded(row->total.bytes_saved)},
        {"estimated_saved_ns", rounded(row->total.ns_saved)},
        {"hard", kind == FUSION_CHAIN ? json_boolean(row->hard) : json_null()},
    };
    return object_of(members, LENGTH_OF(members));
}

static json_t *rows_to_json(const struct phase_fusions *phase, enum fusion_kind kind)
{
    if (kind != FUSION_PATTERN && !phase->has_edges && !g_hash_table_size(phase->all[kind]))
        return json_null();
    json_t *array = json_array();
    for (size_t i = 0; i < phase->chosen[kind]->len; i++)
        json_array_append_new(array, fusion_to_json(phase->chosen[kind]->pdata[i], kind));
    return array;
}

void fusions_print_json(const struct fusions *fusions, const struct diagnostics *diagnostics, FILE *out)
{
    json_t *phases = json_array();
    for (enum phase which = 0; which < PHASE_COUNT; which++) {
        if (!fusions->phases[which].shown)
            continue;
        const struct phase_profile *phase = &fusions->summary->profile->phases[which];
        struct phase_figures totals = phase_figures(phase);
        const struct member members[] = {
            {"phase", json_string(phase_names[which])},
            {"inferred", json_boolean(phase->inferred)},
            {"runs", figure(phase->runs)},
            {"span_ns", figure(totals.span_ns)},
            {"patterns", rows_to_json(&fusions->phases[which], FUSION_PATTERN)},
            {"refusals", rows_to_json(&fusions->phases[which], FUSION_REFUSAL)},
            {"chains", rows_to_json(&fusions->phases[which], FUSION_CHAIN)},
        };
        json_array_append_new(phases, object_of(members, LENGTH_OF(members)));
    }
    json_print(object_with(status_to_json(diagnostics), &(struct member){"phases", phases}, 1), out);
}

void fusions_print_csv(const struct fusions *fusions, const struct diagnostics *diagnostics, FILE *out)
{
    static const char *const kind_names[FUSION_KINDS] = {"pattern", "refusal", "chain"};
    fputs("phase,runs,complete,kind,", out);
    csv_print(fusion_to_json(&(struct fusion_row){"", "", "", "", .layer = -1}, FUSION_PATTERN), true, out);
    for (enum phase which = 0; which < PHASE_COUNT; which++) {
        const struct phase_fusions *phase = &fusions->phases[which];
        for (enum fusion_kind kind = 0; kind < FUSION_KINDS && phase->shown; kind++) {
            for (size_t i = 0; i < phase->chosen[kind]->len; i++) {
                fprintf(out, "%s,%" PRIu64 ",%s,%s,", phase_names[which], fusions->summary->profile->phases[which].runs,
                        diagnostics_are_complete(diagnostics) ? "true" : "false", kind_names[kind]);
                csv_print(fusion_to_json(phase->chosen[kind]->pdata[i], kind), false, out);
            }
        }
    }
}
