/* A record's blobs, in the numbers, texts and histograms of profile/coder.h. A list is its length and its items.
 *   tallies  a list of: kind, name, example, a list of sums, the times
 *   work     a list of labels, which are the ops; a list of cells
 *   cell     its class, its sums, and a list of: an op's place, its count, its time
 *   profile  as profile/store.c has it; each phase's flags for its fusions; a list of fusion rows
 * Any change to these takes a new version of the database, and the old ones must still load. */
#include "analyzer/base/message.h"
#include "analyzer/history/record.h"

/* It keeps the work of a busy server to about 25 KB. */
enum { SAVED_OPS_MAX = 4096 };

struct coder *saving_start(struct saving *saving)
{
    saving->coder = (struct coder){.out = open_memstream(&saving->bytes, &saving->size)};
    need_memory(saving->coder.out);
    return &saving->coder;
}

GBytes *saving_finish(struct saving *saving)
{
    need_memory(!saving->coder.failure && !ferror(saving->coder.out) && fclose(saving->coder.out) == 0);
    return g_bytes_new_with_free_func(saving->bytes, saving->size, free, saving->bytes);
}

static size_t code_length(struct coder *coder, size_t length)
{
    return code_number(coder, length, coder->left);
}

static void code_tallies(struct coder *coder, struct tallies *tallies)
{
    coder->strings = &tallies->strings;
    for (size_t i = 0, count = code_length(coder, tallies->all->len); i < count && !coder->failure; i++) {
        struct tally *tally = coder->out ? tallies->all->pdata[i] : &(struct tally){0};
        const char *kind = code_text(coder, tally->kind);
        const char *name = code_text(coder, tally->name);
        const char *example = code_text(coder, tally->example);
        tally = tally_of(tallies, kind, name);
        size_t sums = TALLY_SUMS;
        while (sums && !tally->sums[sums - 1])
            sums--;
        sums = code_number(coder, sums, TALLY_SUMS);
        for (size_t sum = 0; sum < sums; sum++)
            code_sum(coder, &tally->sums[sum]);
        uint64_t longest = tally->times.max;
        code_histogram(coder, &tally->times);
        if (!*tally->example || tally->times.max > longest)
            tally->example = example;
    }
}

static struct work_class code_class(struct coder *coder, struct work_class class)
{
    class.phase = code_number(coder, class.phase, PHASE_COUNT - 1);
    /* FIGURE_UNKNOWN wraps to 0, which is short. */
    uint64_t *lengths[] = {&class.size, &class.kv, &class.outputs};
    for (size_t i = 0; i < LENGTH_OF(lengths); i++)
        *lengths[i] = code_number(coder, *lengths[i] + 1, UINT64_MAX) - 1;
    return class;
}

static void code_cell(struct coder *coder, struct work_cell *cell, const uint32_t *places, size_t op_count)
{
    for (enum work_sum sum = 0; sum < WORK_SUMS; sum++)
        code_sum(coder, &cell->sums[sum]);
    size_t count = 0;
    for (uint32_t place = 0; coder->out && place < cell->ops->len; place++)
        count += cell_op(cell, place)->count > 0;
    count = code_number(coder, count, op_count);
    for (uint32_t place = 0; count--; place++) {
        while (coder->out && !cell_op(cell, place)->count)
            place++;
        struct op_time *op = cell_op(cell, places[code_number(coder, place, op_count - 1)]);
        code_sum(coder, &op->count);
        code_sum(coder, &op->ns);
    }
}

static void code_work(struct coder *coder, struct work *work)
{
    uint32_t places[WORK_OPS_MAX] = {0};
    coder->strings = &work->strings;
    size_t op_count = code_number(coder, work->ops.count, WORK_OPS_MAX);
    for (uint32_t i = 0; i < op_count; i++) {
        struct step_label label = coder->out ? work->ops.items[i] : (struct step_label){0};
        code_label(coder, &label);
        places[i] = coder->out ? i : work_op(work, &label);
    }
    for (size_t i = 0, count = code_length(coder, work->cells->len); i < count && !coder->failure; i++) {
        const struct work_cell *cell = coder->out ? work->cells->pdata[i] : &(struct work_cell){0};
        code_cell(coder, work_cell(work, code_class(coder, cell->class)), places, op_count);
    }
}

/* By the bits of its IEEE 754 form, as it may be NaN. Loading adds. */
static void code_real(struct coder *coder, double *sum)
{
    union {
        double real;
        uint64_t bits;
    } value = {*sum};
    value.bits = code_number(coder, value.bits, UINT64_MAX);
    *sum += coder->out ? 0 : value.real;
}

static void code_fusion(struct coder *coder, struct fusions *fusions, struct fusion_sums key)
{
    struct fusion_row *row = &key.row;
    key.phase = (enum phase)code_number(coder, key.phase, PHASE_COUNT - 1);
    key.kind = (enum fusion_kind)code_number(coder, key.kind, FUSION_KINDS - 1);
    const char **texts[] = {&row->name, &row->members, &row->reason, &row->tensor};
    for (size_t i = 0; i < LENGTH_OF(texts); i++)
        *texts[i] = code_text(coder, *texts[i]);
    row->layer = (int32_t)(code_number(coder, (uint32_t)row->layer + 1, UINT32_MAX) - 1);
    row->hard = code_number(coder, row->hard, 1);
    struct fusion_sums *sums = fusions_row(fusions, key.phase, key.kind, *row);
    for (size_t i = 0; i < FUSION_SUMS; i++)
        code_real(coder, fusion_sum(sums, i));
}

static void code_fusions(struct coder *coder, struct fusions *fusions)
{
    for (struct phase_fusions *phase = fusions->phases; phase < fusions->phases + PHASE_COUNT; phase++) {
        bool *flags[] = {&phase->unplanned, &phase->has_edges, &phase->disabled};
        for (size_t i = 0; i < LENGTH_OF(flags); i++)
            *flags[i] |= code_number(coder, *flags[i], 1) != 0;
    }
    g_autoptr(GList) rows = coder->out ? g_hash_table_get_values(fusions->rows) : NULL;
    size_t count = code_length(coder, g_list_length(rows));
    for (const GList *link = rows; count-- && !coder->failure; link = g_list_next(link))
        code_fusion(coder, fusions, link ? *(struct fusion_sums *)link->data : (struct fusion_sums){0});
}

static void code_detail(struct coder *coder, struct record *record, enum record_kind kind)
{
    if (kind == RECORD_WORK) {
        code_work(coder, record->work);
    } else {
        code_profile(coder, record->summary.profile);
        code_fusions(coder, &record->fusions);
    }
}

GBytes *record_save_tallies(struct record *record)
{
    struct saving saving;
    code_tallies(saving_start(&saving), record->tallies);
    return saving_finish(&saving);
}

GBytes *record_save_detail(struct record *record, enum record_kind kind)
{
    struct saving saving;
    if (kind == RECORD_WORK)
        work_trim(record->work, SAVED_OPS_MAX);
    code_detail(saving_start(&saving), record, kind);
    return saving_finish(&saving);
}

static const char *failure_of(struct coder *coder)
{
    coder_require(coder, !coder->left, coder_damaged);
    need_memory(coder->failure != coder_no_memory);
    return coder->failure;
}

const char *record_load_tallies(struct record *record, const void *bytes, size_t size)
{
    struct coder coder = {.at = bytes, .left = size};
    code_tallies(&coder, record->tallies);
    return failure_of(&coder);
}

const char *record_load_detail(struct record *record, enum record_kind kind, const void *bytes, size_t size)
{
    struct coder coder = {.at = bytes, .left = size};
    code_detail(&coder, record, kind);
    return failure_of(&coder);
}
