/* Merges, saves and loads profiles. All three follow the tables of sums below.
 *
 * The encoding is a sequence of numbers in unsigned LEB128. A text is its length and its bytes.
 *   profile    the text "infer profile", VERSION, the groupings; each phase; the fusion counts
 *   phase      its sums; for each grouping, how many rows, and each row in the order in which it first came
 *   row        its label's texts, its layer + 1, its node, its sums
 *   histogram  how many values; if any, the least and the greatest, and the count of each bucket between them
 * Any change to it, a new sum included, takes a new VERSION. */
#include "tracepoints/base/plain_text.h"
#include "tracepoints/profile/profile.h"

#include <stdlib.h>

enum { VERSION = 1 };
static const char magic[] = "infer profile";

/* Far more executions than there can be, and few enough that percentiles and merges do not overflow. */
#define MOST_VALUES (UINT64_C(1) << 52)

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

bool profile_merge(struct profile *into, const struct profile *from)
{
    bool ok = !(into->groupings & ~from->groupings);
    for (enum phase phase = 0; ok && phase < PHASE_COUNT; phase++) {
        ok = merge_sums(phase_sums, &into->phases[phase], &from->phases[phase]);
        if (into->phases[phase].uncounted)
            into->phases[phase].tokens = 0;
        for (enum grouping by = 0; ok && by < GROUPING_COUNT; by++) {
            size_t count;
            const struct row **rows = rows_as_they_came(&from->phases[phase], by, &count);
            ok = rows;
            for (size_t i = 0; ok && into->groupings >> by & 1 && i < count; i++)
                ok = add_row(into, phase, by, rows[i]);
            free(rows);
        }
    }
    for (size_t i = 0; ok && i < from->fusions.count; i++)
        ok = add_fusion(into, &from->fusions.items[i]);
    return ok;
}

/* The functions below both save and load, so that the two cannot disagree. Saving, each writes the value that it is
 * given and returns it. Loading, each returns what it reads, which after a failure is 0 or empty. */
struct coder {
    FILE *out; /* NULL when loading */
    struct profile *profile;
    const uint8_t *at;
    size_t left;
    const char *failure;
};

static const char damaged[] = "the profile is damaged or cut short";
static const char no_memory[] = "out of memory";

static bool require(struct coder *coder, bool holds, const char *failure)
{
    if (!holds && !coder->failure)
        coder->failure = failure;
    return !coder->failure;
}

static uint64_t code_number(struct coder *coder, uint64_t value, uint64_t most)
{
    if (coder->out) {
        uint64_t rest = value;
        for (; rest >= 0x80; rest >>= 7)
            fputc((int)(rest & 0x7f) | 0x80, coder->out);
        fputc((int)rest, coder->out);
        return value;
    }
    value = 0;
    for (unsigned shift = 0; require(coder, coder->left && (shift < 63 || *coder->at < 2), damaged); shift += 7) {
        coder->left--;
        value |= (uint64_t)(*coder->at & 0x7f) << shift;
        if (*coder->at++ < 0x80)
            break;
    }
    return require(coder, value <= most, damaged) ? value : 0;
}

static const char *code_text(struct coder *coder, const char *text)
{
    char read[PLAIN_TEXT_MAX];
    size_t length = code_number(coder, text ? strlen(text) : 0, sizeof read - 1);
    if (coder->out) {
        fwrite(text, 1, length, coder->out);
        return text;
    }
    if (!require(coder, length <= coder->left, damaged))
        return "";
    *(char *)mempcpy(read, coder->at, length) = '\0';
    coder->at += length;
    coder->left -= length;
    text = plain_text_add(&coder->profile->strings, read);
    return require(coder, text, no_memory) ? text : "";
}

static void code_histogram(struct coder *coder, struct histogram *histogram)
{
    struct histogram coded = {.count = code_number(coder, histogram->count, MOST_VALUES)};
    if (!coded.count)
        return;
    coded.min = code_number(coder, histogram->min, UINT64_MAX);
    coded.max = code_number(coder, histogram->max, UINT64_MAX);
    uint32_t first = histogram_bucket(coded.min);
    uint32_t end = histogram_bucket(coded.max) + 1;
    if (!coder->out && require(coder, coded.min <= coded.max, damaged) &&
        require(coder, histogram_widen(histogram, first, end), no_memory))
        histogram_extend(histogram, coded.min, coded.max, coded.count);
    for (uint32_t i = first; !coder->failure && i < end; i++) {
        uint64_t *bucket = &histogram->buckets[i - histogram->first];
        uint64_t count = code_number(coder, *bucket, coded.count);
        coded.count -= count;
        if (!coder->out)
            *bucket = count;
    }
    require(coder, !coded.count, damaged);
}

static void code_sums(struct coder *coder, const struct sum *sum, void *owner)
{
    for (; sum->kind; sum++) {
        if (sum->kind == HISTOGRAM)
            code_histogram(coder, histogram_of(sum, owner));
        else if (coder->out)
            code_number(coder, value_of(sum, owner), UINT64_MAX);
        else
            add_value(sum, owner, code_number(coder, 0, UINT64_MAX));
    }
}

static void code_rows(struct coder *coder, enum phase phase, enum grouping by)
{
    size_t count;
    const struct row **rows = rows_as_they_came(&coder->profile->phases[phase], by, &count);
    size_t coded = code_number(coder, count, coder->left);
    for (size_t i = 0; require(coder, rows, no_memory) && i < coded; i++) {
        struct row row = i < count ? *rows[i] : (struct row){0};
        for (size_t text = 0; text < LABEL_TEXTS; text++)
            *label_text(&row.label, text) = code_text(coder, *label_text(&row.label, text));
        row.label.layer = (int32_t)(code_number(coder, (uint32_t)row.label.layer + 1, UINT32_MAX) - 1);
        row.label.node = (uint32_t)code_number(coder, row.label.node, UINT32_MAX);
        code_sums(coder, row_sums, &row);
        if (!coder->out) {
            require(coder, coder->failure || add_row(coder->profile, phase, by, &row), no_memory);
            histogram_clear(&row.measured);
        }
    }
    free(rows);
}

static void code_profile(struct coder *coder)
{
    struct profile *profile = coder->profile;
    if (strcmp(code_text(coder, magic), magic) != 0)
        coder->failure = "it is not a profile";
    require(coder, code_number(coder, VERSION, UINT64_MAX) == VERSION, "the profile was saved by a later release");
    unsigned groupings = (unsigned)code_number(coder, profile->groupings, (1U << GROUPING_COUNT) - 1);
    if (!coder->out)
        profile->groupings = groupings;
    for (enum phase phase = 0; phase < PHASE_COUNT; phase++) {
        code_sums(coder, phase_sums, &profile->phases[phase]);
        for (enum grouping by = 0; by < GROUPING_COUNT; by++)
            if (groupings >> by & 1)
                code_rows(coder, phase, by);
    }
    for (size_t i = 0, count = code_number(coder, profile->fusions.count, coder->left); i < count; i++) {
        struct fusion_count fusion = coder->out ? profile->fusions.items[i] : (struct fusion_count){0};
        fusion.pattern = code_text(coder, fusion.pattern);
        fusion.reason = code_text(coder, fusion.reason);
        fusion.example = code_text(coder, fusion.example);
        fusion.count = code_number(coder, fusion.count, UINT64_MAX);
        require(coder, coder->out || add_fusion(profile, &fusion), no_memory);
    }
}

bool profile_save(const struct profile *profile, FILE *out)
{
    struct coder coder = {out, .profile = (struct profile *)profile};
    code_profile(&coder);
    return !coder.failure;
}

struct profile *profile_load(const void *bytes, size_t size, const char **why)
{
    struct coder coder = {.profile = profile_create(0), .at = bytes, .left = size};
    if (require(&coder, coder.profile, no_memory))
        code_profile(&coder);
    bool ok = require(&coder, !coder.left, damaged);
    *why = coder.failure;
    if (!ok)
        profile_free(coder.profile);
    return ok ? coder.profile : NULL;
}
