/* The report on fusions, for programs. doc/fusion-report.md describes every field. */
#include "analyzer/output/json.h"

#include "analyzer/analysis/fusions/tally.h"
#include "analyzer/output/members.h"

static json_t *rounded(double value)
{
    return value >= 0 && value < 0x1p62 ? json_integer(llround(value)) : real(value);
}

/* The three kinds have the same fields, so that they fit one table of CSV. */
static json_t *tally_to_json(const struct tally *tally, enum tally_kind kind, uint64_t whole_ns)
{
    const struct member members[] = {
        {"name", json_string(tally->name)},
        {"members", members_to_json(tally->members)},
        {"reason", text(tally->reason)},
        {"tensor", text(tally->tensor)},
        {"layer", tally->layer < 0 ? json_null() : json_integer(tally->layer)},
        {"count", figure(tally->count)},
        {"total_ns", rounded(tally->ns)},
        {"share", real(tally->ns / known_or_nan(whole_ns))},
        {"barriers_saved", rounded(tally->barriers_saved)},
        {"bytes_saved", rounded(tally->bytes_saved)},
        {"estimated_saved_ns", rounded(tally->ns_saved)},
        {"hard", kind == TALLY_CHAIN ? json_boolean(tally->hard) : json_null()},
    };
    return object_of(members, LENGTH_OF(members));
}

static json_t *tallies_to_json(const struct phase_tallies *phase, enum tally_kind kind, uint64_t whole_ns)
{
    if (kind != TALLY_PATTERN && !phase->has_edges && !phase->all[kind].all.count)
        return json_null();
    json_t *array = json_array();
    for (size_t i = 0; i < phase->shown[kind].count; i++)
        append(&array, tally_to_json(phase->shown[kind].items[i], kind, whole_ns));
    return array;
}

json_t *fusions_to_json(const struct fusions *fusions)
{
    json_t *phases = json_array();
    for (enum phase which = 0; which < PHASE_COUNT; which++) {
        if (!fusions_show_phase(fusions, which))
            continue;
        const struct phase_profile *phase = &fusions->profile->phases[which];
        struct phase_figures totals = phase_figures(phase);
        const struct member members[] = {
            {"phase", json_string(phase_names[which])},
            {"inferred", json_boolean(phase->inferred)},
            {"runs", figure(phase->runs)},
            {"span_ns", figure(totals.span_ns)},
            {"patterns", tallies_to_json(&fusions->phases[which], TALLY_PATTERN, totals.whole_ns)},
            {"refusals", tallies_to_json(&fusions->phases[which], TALLY_REFUSAL, totals.whole_ns)},
            {"chains", tallies_to_json(&fusions->phases[which], TALLY_CHAIN, totals.whole_ns)},
        };
        append(&phases, object_of(members, LENGTH_OF(members)));
    }
    return phases;
}

bool fusions_print_csv(const struct fusions *fusions, bool complete, FILE *out)
{
    static const char *const kind_names[TALLY_KINDS] = {"pattern", "refusal", "chain"};
    static const struct tally blank = {0, "", "", "", "", .layer = -1};
    fputs("phase,runs,complete,kind,", out);
    bool ok = csv_print(tally_to_json(&blank, TALLY_PATTERN, 0), true, out);
    for (enum phase which = 0; which < PHASE_COUNT; which++) {
        const struct phase_profile *phase = &fusions->profile->phases[which];
        const struct phase_tallies *tallies = &fusions->phases[which];
        uint64_t whole_ns = phase_figures(phase).whole_ns;
        for (enum tally_kind kind = 0; kind < TALLY_KINDS && fusions_show_phase(fusions, which); kind++) {
            for (size_t i = 0; ok && i < tallies->shown[kind].count; i++) {
                fprintf(out, "%s,%" PRIu64 ",%s,%s,", phase_names[which], phase->runs, complete ? "true" : "false",
                        kind_names[kind]);
                ok = csv_print(tally_to_json(tallies->shown[kind].items[i], kind, whole_ns), false, out);
            }
        }
    }
    return ok;
}
