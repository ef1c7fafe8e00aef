#include "analyzer/history/record.h"

#include "analyzer/base/message.h"
#include "tracepoints/base/plain_text.h"

enum { TALLIES_MAX = 512 };

const char *const record_kind_names[RECORD_KINDS] = {"work", "profile"};
const char *const latency_names[REQUEST_TIMES] = {[REQUEST_QUEUE] = "queue",
                                                  [REQUEST_FIRST_TOKEN] = "first_token",
                                                  [REQUEST_TOKEN_GAP] = "token_gap",
                                                  [REQUEST_DURATION] = "duration"};

static guint hash_tally(const void *tally)
{
    return g_str_hash(((const struct tally *)tally)->kind) ^ g_str_hash(((const struct tally *)tally)->name);
}

static gboolean are_one_tally(const void *a, const void *b)
{
    const struct tally *right = b;
    return tally_is(a, right->kind) && strcmp(((const struct tally *)a)->name, right->name) == 0;
}

static void free_tally(void *tally)
{
    histogram_clear(&((struct tally *)tally)->times);
    g_free(tally);
}

static struct tallies *tallies_create(void)
{
    struct tallies tallies = {g_ptr_array_new_with_free_func(free_tally),
                              .index = g_hash_table_new(hash_tally, are_one_tally)};
    return g_memdup2(&tallies, sizeof tallies);
}

static void tallies_free(struct tallies *tallies)
{
    g_hash_table_unref(tallies->index);
    g_ptr_array_unref(tallies->all);
    string_pool_clear(&tallies->strings);
    g_free(tallies);
}

static const char *keep(struct tallies *tallies, const char *text)
{
    text = plain_text_add(&tallies->strings, text);
    need_memory(text);
    return text;
}

/* The kinds whose names come from the traced program. */
static bool has_any_names(const char *kind)
{
    return !g_strv_contains((const char *[]){"runs", "latency", "loss", "gpu", NULL}, kind);
}

struct tally *tally_of(struct tallies *tallies, const char *kind, const char *name)
{
    struct tally wanted = {kind, name, .example = ""};
    struct tally *tally = g_hash_table_lookup(tallies->index, &wanted);
    if (tally)
        return tally;
    wanted.kind = keep(tallies, kind);
    wanted.name = keep(tallies, tallies->all->len >= TALLIES_MAX && has_any_names(kind) ? "(other)" : name);
    tally = g_hash_table_lookup(tallies->index, &wanted);
    if (!tally) {
        tally = g_memdup2(&wanted, sizeof wanted);
        g_hash_table_add(tallies->index, tally);
        g_ptr_array_add(tallies->all, tally);
    }
    return tally;
}

void tally_add_sums(struct tally *tally, const uint64_t sums[TALLY_SUMS])
{
    for (size_t i = 0; i < TALLY_SUMS; i++)
        tally->sums[i] = figure_add(tally->sums[i], sums[i]);
}

void tally_add_time(struct tally *tally, uint64_t ns)
{
    if (ns == FIGURE_UNKNOWN)
        return;
    tally->sums[0] = figure_add(tally->sums[0], ns);
    need_memory(histogram_add(&tally->times, ns));
}

void tally_set_example(struct tallies *tallies, struct tally *tally, const char *example)
{
    tally->example = keep(tallies, example);
}

void tallies_add_loss(struct tallies *tallies, const struct loss *loss)
{
    const uint64_t sums[TALLY_SUMS] = {loss->runs, loss->undefined_runs, loss->partial_runs, loss->events,
                                       loss->packets};
    tally_add_sums(tally_of(tallies, "loss", ""), sums);
}

struct gpu_use tally_gpu_use(const struct tally *tally)
{
    struct gpu_use use = {.throttled = tally->example};
    G_STATIC_ASSERT(sizeof use.sums <= sizeof tally->sums);
    memcpy(use.sums, tally->sums, sizeof use.sums);
    return use;
}

struct record *record_create(unsigned kinds, unsigned groupings)
{
    struct record *record = g_new0(struct record, 1);
    record->tallies = tallies_create();
    record->work = kinds >> RECORD_WORK & 1 ? work_create() : NULL;
    if (kinds >> RECORD_PROFILE & 1) {
        summary_start(&record->summary, groupings);
        fusions_start(&record->fusions, &record->summary);
    }
    return record;
}

void record_free(struct record *record)
{
    if (record->summary.profile)
        fusions_clear(&record->fusions);
    summary_clear(&record->summary);
    work_free(record->work);
    tallies_free(record->tallies);
    g_free(record);
}
