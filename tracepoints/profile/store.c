/* Merges, saves and loads profiles. All three follow the tables of sums below.
 *
 * The encoding is made of coder.h's numbers, texts and histograms.
 *   profile    the text "infer profile", VERSION, the groupings; each phase; the fusion counts
 *   phase      its sums; for each grouping, how many rows, and each row in the order in which it first came
 *   row        its label's texts, its layer + 1, its node, its sums
 * Histories hold it. Any change to it, a new sum included, takes a new VERSION, and the old ones must still load. */
#include "tracepoints/profile/profile.h"

#include <stdlib.h>

enum { VERSION = 1 };
static const char magic[] = "infer profile";

struct sum {
    enum { END, TOTAL, MAXIMUM, FLAG, BITS, HISTOGRAM } kind;
    size_t offset;
};

#define ROW(kind, member)                                                                                              \
    {                                                                                                                  \
        kind, offsetof(struct row, member)                                                                             \
    }
#define PHASE(kind, member)                                                                                            \
    {                                                                                                                  \
        kind, offsetof(struct phase_profile, member)                                                                   \
    }

/* clang-format off */
static const struct sum row_sums[] = {
    ROW(TOTAL, count), ROW(TOTAL, dispatches), ROW(TOTAL, flops), ROW(TOTAL, bytes), ROW(TOTAL, overlapping),
    ROW(TOTAL, approximate), ROW(BITS, marks), ROW(TOTAL, charged.count), ROW(TOTAL, charged.ns),
    ROW(TOTAL, charged.flops), ROW(TOTAL, charged.bytes), ROW(HISTOGRAM, measured), ROW(TOTAL, runs),
    ROW(TOTAL, tokens), ROW(TOTAL, elapsed_ns), ROW(TOTAL, query_ns), {END, 0},
};

static const struct sum phase_sums[] = {
    PHASE(TOTAL, runs), PHASE(TOTAL, tokens), PHASE(TOTAL, stepwise_runs), PHASE(TOTAL, span_ns), PHASE(TOTAL, idle_ns),
    PHASE(TOTAL, unattributed_ns), PHASE(HISTOGRAM, spans), PHASE(TOTAL, wall_runs), PHASE(TOTAL, wall_ns),
    PHASE(TOTAL, gap_ns), PHASE(TOTAL, wait_ns), PHASE(HISTOGRAM, gaps), PHASE(TOTAL, overruns),
    PHASE(MAXIMUM, worst_overrun_ns), PHASE(FLAG, logged), PHASE(FLAG, inferred), PHASE(FLAG, averaged),
    PHASE(FLAG, uncounted), PHASE(FLAG, has_vulkan_steps), {END, 0},
};
/* clang-format on */

static uint64_t value_of(const struct sum *sum, const void *owner)
{
    const void *at = (const char *)owner + sum->offset;
    return sum->kind == FLAG || sum->kind == BITS ? *(const uint8_t *)at : *(const uint64_t *)at;
}

static void add_value(const struct sum *sum, void *owner, uint64_t value)
{
    void *at = (char *)owner + sum->offset;
    if (sum->kind == FLAG || sum->kind == BITS)
        *(uint8_t *)at |= sum->kind == FLAG ? value != 0 : (uint8_t)value;
    else
        *(uint64_t *)at = (sum->kind == TOTAL ? figure_add : max_u64)(*(uint64_t *)at, value);
}

static struct histogram *histogram_of(const struct sum *sum, const void *owner)
{
    return (struct histogram *)((const char *)owner + sum->offset);
}

static bool merge_sums(const struct sum *sum, void *into, const void *from)
{
    for (; sum->kind; sum++) {
        if (sum->kind != HISTOGRAM)
            add_value(sum, into, value_of(sum, from));
        else if (!histogram_merge(histogram_of(sum, into), histogram_of(sum, from)))
            return false;
    }
    return true;
}

bool row_merge(struct row *into, const struct row *from)
{
    return merge_sums(row_sums, into, from);
}

/* Reports sort the rows in place, and break ties by the order in which they came. This gives that order, without the
 * rows that a reset emptied. The caller frees it. */
static const struct row **rows_as_they_came(const struct phase_profile *phase, enum grouping by, size_t *count)
{
    const struct row **rows = calloc(phase->rows[by].count + 1, sizeof *rows);
    for (size_t i = 0; rows && i < phase->rows[by].count; i++)
        rows[phase->rows[by].items[i]->serial] = phase->rows[by].items[i];
    *count = 0;
    for (size_t i = 0; rows && i < phase->rows[by].count; i++)
        if (rows[i] && (rows[i]->count || rows[i]->runs))
            rows[(*count)++] = rows[i];
    return rows;
}

static bool add_row(struct profile *profile, enum phase phase, enum grouping by, const struct row *from)
{
    struct step_label label = from->label;
    struct row *row = NULL;
    if (by == BY_LABEL)
        row = profile_label_row(profile, phase, label.name);
    else if (label_keep(&profile->strings, &label))
        row = profile_row(profile, phase, by, &label, !from->dispatches);
    return row && row_merge(row, from);
}

static bool add_fusion(struct profile *profile, const struct fusion_count *from)
{
    struct fusion_count *fusion = profile_fusion(profile, from->pattern, from->reason, from->example);
    if (fusion)
        fusion->count = figure_add(fusion->count, from->count);
    return fusion;
}

enum grouping finer_grouping(enum grouping by)
{
    return by == BY_OP || by == BY_BACKEND ? BY_SHAPE : by == BY_LAYER ? BY_NODE : by;
}

static bool merge_rows(struct profile *into, const struct profile *from, enum phase phase, enum grouping by)
{
    enum grouping source = from->groupings >> by & 1 ? by : finer_grouping(by);
    size_t count;
    const struct row **rows = rows_as_they_came(&from->phases[phase], source, &count);
    bool ok = rows && from->groupings >> source & 1;
    for (size_t i = 0; ok && i < count; i++)
        if (source == by || rows[i]->dispatches || rows_are_ops(by))
            ok = add_row(into, phase, by, rows[i]);
    free(rows);
    return ok;
}

bool profile_merge(struct profile *into, const struct profile *from)
{
    bool ok = true;
    for (enum phase phase = 0; ok && phase < PHASE_COUNT; phase++) {
        ok = merge_sums(phase_sums, &into->phases[phase], &from->phases[phase]);
        if (into->phases[phase].uncounted)
            into->phases[phase].tokens = 0;
        for (enum grouping by = 0; ok && by < GROUPING_COUNT; by++)
            ok = !(into->groupings >> by & 1) || merge_rows(into, from, phase, by);
    }
    for (size_t i = 0; ok && i < from->fusions.count; i++)
        ok = add_fusion(into, &from->fusions.items[i]);
    return ok;
}

void code_label(struct coder *coder, struct step_label *label)
{
    for (size_t text = 0; text < LABEL_TEXTS; text++)
        *label_text(label, text) = code_text(coder, *label_text(label, text));
    label->layer = (int32_t)(code_number(coder, (uint32_t)label->layer + 1, UINT32_MAX) - 1);
    label->node = (uint32_t)code_number(coder, label->node, UINT32_MAX);
}

/* Loading adds to the owner's sums, or with no owner passes over them. */
static void code_sums(struct coder *coder, const struct sum *sum, void *owner)
{
    for (; sum->kind; sum++) {
        if (sum->kind == HISTOGRAM) {
            code_histogram(coder, owner ? histogram_of(sum, owner) : NULL);
            continue;
        }
        uint64_t value = code_number(coder, owner ? value_of(sum, owner) : 0, UINT64_MAX);
        if (owner && !coder->out)
            add_value(sum, owner, value);
    }
}

static void save_rows(struct coder *coder, const struct phase_profile *phase, enum grouping by)
{
    size_t count;
    const struct row **rows = rows_as_they_came(phase, by, &count);
    code_number(coder, count, count);
    for (size_t i = 0; coder_require(coder, rows, coder_no_memory) && i < count; i++) {
        struct row row = *rows[i];
        code_label(coder, &row.label);
        code_sums(coder, row_sums, &row);
    }
    free(rows);
}

/* A row's sums begin with its executions and its dispatches. */
static bool next_is_view(struct coder ahead)
{
    code_number(&ahead, 0, UINT64_MAX);
    return !code_number(&ahead, 0, UINT64_MAX);
}

static void load_rows(struct coder *coder, struct profile *profile, enum phase phase, enum grouping by)
{
    bool wanted = profile->groupings >> by & 1;
    coder->strings = wanted ? &profile->strings : NULL;
    for (size_t count = code_number(coder, 0, coder->left); count && !coder->failure; count--) {
        struct step_label label = {0};
        struct row *row = NULL;
        code_label(coder, &label);
        if (wanted && !coder->failure) {
            row = by == BY_LABEL ? profile_label_row(profile, phase, label.name)
                                 : profile_row(profile, phase, by, &label, next_is_view(*coder));
            coder_require(coder, row, coder_no_memory);
        }
        code_sums(coder, row_sums, row);
    }
    coder->strings = &profile->strings;
}

static unsigned code_header(struct coder *coder, unsigned groupings)
{
    if (strcmp(code_text(coder, magic), magic) != 0)
        coder->failure = "it is not a profile";
    coder_require(coder, code_number(coder, VERSION, UINT64_MAX) == VERSION,
                  "the profile was saved by a later release");
    return (unsigned)code_number(coder, groupings, (1U << GROUPING_COUNT) - 1);
}

void code_profile(struct coder *coder, struct profile *profile)
{
    coder->strings = &profile->strings;
    unsigned groupings = code_header(coder, profile->groupings);
    coder_require(coder, !(profile->groupings & ~groupings), "the profile lacks rows that were asked for");
    for (enum phase phase = 0; phase < PHASE_COUNT; phase++) {
        code_sums(coder, phase_sums, &profile->phases[phase]);
        for (enum grouping by = 0; by < GROUPING_COUNT; by++) {
            if (groupings >> by & 1 && coder->out)
                save_rows(coder, &profile->phases[phase], by);
            else if (groupings >> by & 1)
                load_rows(coder, profile, phase, by);
        }
    }
    for (size_t i = 0, count = code_number(coder, profile->fusions.count, coder->left); i < count; i++) {
        struct fusion_count fusion = coder->out ? profile->fusions.items[i] : (struct fusion_count){0};
        fusion.pattern = code_text(coder, fusion.pattern);
        fusion.reason = code_text(coder, fusion.reason);
        fusion.example = code_text(coder, fusion.example);
        fusion.count = code_number(coder, fusion.count, UINT64_MAX);
        coder_require(coder, coder->out || add_fusion(profile, &fusion), coder_no_memory);
    }
}

bool profile_save(const struct profile *profile, FILE *out)
{
    struct coder coder = {.out = out};
    code_profile(&coder, (struct profile *)profile);
    return !coder.failure;
}

struct profile *profile_load(const void *bytes, size_t size, const char **why)
{
    struct profile *profile = profile_create(0);
    struct coder coder = {.at = bytes, .left = size};
    if (coder_require(&coder, profile, coder_no_memory)) {
        coder.strings = &profile->strings;
        struct coder ahead = coder;
        profile->groupings = code_header(&ahead, 0);
        code_profile(&coder, profile);
    }
    bool ok = coder_require(&coder, !coder.left, coder_damaged);
    *why = coder.failure;
    if (!ok)
        profile_free(profile);
    return ok ? profile : NULL;
}
