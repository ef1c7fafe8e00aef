/* Merges, saves and loads profiles. All three follow the tables of sums below.
 *
 * The encoding is a sequence of numbers in unsigned LEB128. A text is its length and its bytes.
 *   profile    the text "infer profile", VERSION, the groupings; each phase; the fusion counts
 *   phase      its sums; for each grouping, how many rows, and each row in the order in which it first came
 *   row        its label's texts, its layer + 1, its node, its sums
 *   histogram  how many buckets; if any, the place of the first, the least and greatest value, and each bucket's count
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

static void put_number(FILE *out, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        fputc((int)(value & 0x7f) | 0x80, out);
    fputc((int)value, out);
}

static void put_text(FILE *out, const char *text)
{
    put_number(out, strlen(text));
    fputs(text, out);
}

static void put_histogram(FILE *out, const struct histogram *histogram)
{
    uint32_t first = 0;
    uint32_t end = histogram->size;
    while (end && !histogram->buckets[end - 1])
        end--;
    while (first < end && !histogram->buckets[first])
        first++;
    put_number(out, end - first);
    if (!end)
        return;
    put_number(out, histogram->first + first);
    put_number(out, histogram->min);
    put_number(out, histogram->max);
    for (uint32_t i = first; i < end; i++)
        put_number(out, histogram->buckets[i]);
}

static void put_sums(FILE *out, const struct sum *sum, const void *owner)
{
    for (; sum->kind; sum++) {
        if (sum->kind == HISTOGRAM)
            put_histogram(out, histogram_of(sum, owner));
        else
            put_number(out, value_of(sum, owner));
    }
}

static bool put_rows(FILE *out, const struct phase_profile *phase, enum grouping by)
{
    size_t count;
    const struct row **rows = rows_as_they_came(phase, by, &count);
    if (!rows)
        return false;
    put_number(out, count);
    for (size_t i = 0; i < count; i++) {
        struct step_label label = rows[i]->label;
        for (size_t text = 0; text < LABEL_TEXTS; text++)
            put_text(out, *label_text(&label, text));
        put_number(out, (uint32_t)label.layer + 1);
        put_number(out, label.node);
        put_sums(out, row_sums, rows[i]);
    }
    free(rows);
    return true;
}

bool profile_save(const struct profile *profile, FILE *out)
{
    put_text(out, magic);
    put_number(out, VERSION);
    put_number(out, profile->groupings);
    for (enum phase phase = 0; phase < PHASE_COUNT; phase++) {
        put_sums(out, phase_sums, &profile->phases[phase]);
        for (enum grouping by = 0; by < GROUPING_COUNT; by++)
            if (profile->groupings >> by & 1 && !put_rows(out, &profile->phases[phase], by))
                return false;
    }
    put_number(out, profile->fusions.count);
    for (size_t i = 0; i < profile->fusions.count; i++) {
        const struct fusion_count *fusion = &profile->fusions.items[i];
        put_text(out, fusion->pattern);
        put_text(out, fusion->reason);
        put_text(out, fusion->example);
        put_number(out, fusion->count);
    }
    return true;
}

/* After a failure, every number reads as 0 and every text as empty. */
struct input {
    const uint8_t *at;
    size_t left;
    const char *failure;
    struct profile *profile;
};

static const char damaged[] = "the profile is damaged or cut short";
static const char no_memory[] = "out of memory";

static bool require(struct input *in, bool holds, const char *failure)
{
    if (!holds && !in->failure)
        in->failure = failure;
    return !in->failure;
}

static uint64_t get_number(struct input *in, uint64_t most)
{
    uint64_t value = 0;
    for (unsigned shift = 0; require(in, in->left && (shift < 63 || *in->at < 2), damaged); shift += 7) {
        in->left--;
        value |= (uint64_t)(*in->at & 0x7f) << shift;
        if (*in->at++ < 0x80)
            break;
    }
    return require(in, value <= most, damaged) ? value : 0;
}

static const char *get_text(struct input *in)
{
    char text[PLAIN_TEXT_MAX];
    size_t length = get_number(in, sizeof text - 1);
    if (!require(in, length <= in->left, damaged))
        return "";
    memcpy(text, in->at, length);
    text[length] = '\0';
    in->at += length;
    in->left -= length;
    const char *kept = plain_text_add(&in->profile->strings, text);
    return require(in, kept, no_memory) ? kept : "";
}

static void get_histogram(struct input *in, struct histogram *histogram)
{
    uint32_t size = (uint32_t)get_number(in, min_u64(in->left, HISTOGRAM_BUCKETS));
    if (!size)
        return;
    uint32_t first = (uint32_t)get_number(in, HISTOGRAM_BUCKETS - size);
    histogram->min = get_number(in, UINT64_MAX);
    histogram->max = get_number(in, UINT64_MAX);
    require(in, histogram->min <= histogram->max, damaged);
    require(in, histogram_widen(histogram, first, first + size), no_memory);
    for (uint32_t i = first; !in->failure && i < first + size; i++) {
        histogram->buckets[i - histogram->first] = get_number(in, MOST_VALUES - histogram->count);
        histogram->count += histogram->buckets[i - histogram->first];
    }
}

static void get_sums(struct input *in, const struct sum *sum, void *owner)
{
    for (; sum->kind; sum++) {
        if (sum->kind == HISTOGRAM)
            get_histogram(in, histogram_of(sum, owner));
        else
            add_value(sum, owner, get_number(in, UINT64_MAX));
    }
}

static void get_rows(struct input *in, enum phase phase, enum grouping by)
{
    for (uint64_t count = get_number(in, in->left); count && !in->failure; count--) {
        struct row row = {0};
        for (size_t text = 0; text < LABEL_TEXTS; text++)
            *label_text(&row.label, text) = get_text(in);
        row.label.layer = (int32_t)(get_number(in, UINT32_MAX) - 1);
        row.label.node = (uint32_t)get_number(in, UINT32_MAX);
        get_sums(in, row_sums, &row);
        require(in, add_row(in->profile, phase, by, &row), no_memory);
        histogram_clear(&row.measured);
    }
}

struct profile *profile_load(const void *bytes, size_t size, const char **why)
{
    struct input in = {bytes, size, .profile = profile_create(0)};
    *why = no_memory;
    if (!in.profile)
        return NULL;
    if (strcmp(get_text(&in), magic) != 0)
        in.failure = "it is not a profile";
    require(&in, get_number(&in, UINT64_MAX) == VERSION, "the profile was saved by a later release");
    in.profile->groupings = (unsigned)get_number(&in, (1U << GROUPING_COUNT) - 1);
    for (enum phase phase = 0; phase < PHASE_COUNT; phase++) {
        get_sums(&in, phase_sums, &in.profile->phases[phase]);
        for (enum grouping by = 0; by < GROUPING_COUNT; by++)
            if (in.profile->groupings >> by & 1)
                get_rows(&in, phase, by);
    }
    for (uint64_t count = get_number(&in, in.left); count && !in.failure; count--) {
        struct fusion_count fusion = {.pattern = get_text(&in)};
        fusion.reason = get_text(&in);
        fusion.example = get_text(&in);
        fusion.count = get_number(&in, UINT64_MAX);
        require(&in, add_fusion(in.profile, &fusion), no_memory);
    }
    require(&in, !in.left, damaged);
    *why = in.failure;
    if (!in.failure)
        return in.profile;
    profile_free(in.profile);
    return NULL;
}
