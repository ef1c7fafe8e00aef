/* Decides which blocks count, and as what, and hands them on. */
#include "analyzer/input/perflog/perflog.h"

#include "analyzer/base/message.h"
#include "analyzer/input/perflog/phases.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

enum { STRETCHES_SHOWN = 8 };

/* Blocks in a row whose phase was inferred to be the same. */
struct stretch {
    uint64_t first;
    uint64_t last;
    enum phase phase;
};

struct perflog {
    struct lines lines;
    struct block_reader reader;
    struct block cut;     /* waits to see whether the log has a whole block */
    struct block waiting; /* for the next, which tells whether it was a warm-up */
    bool has_whole;
    struct warmth warmth;
    uint64_t context;
    bool fused;
    uint64_t most_graphs;
    bool mixes;
    bool split;                                    /* a token takes several blocks, so their tokens cannot be summed */
    struct stretch stretches[STRETCHES_SHOWN + 1]; /* the last only says that there are more */
    size_t stretch_count;
};

static void clear_block(struct block *block)
{
    free(block->rows.items);
    *block = (struct block){0};
}

static void note_inferred(struct perflog *log, uint64_t block, enum phase phase)
{
    struct stretch *latest = log->stretch_count ? &log->stretches[log->stretch_count - 1] : NULL;
    if (latest && latest->phase == phase && latest->last + 1 == block)
        latest->last = block;
    else if (log->stretch_count < LENGTH_OF(log->stretches))
        log->stretches[log->stretch_count++] = (struct stretch){block, block, phase};
}

static void list_rows(const struct block *block, struct logged_block *listed)
{
    for (size_t i = 0; i < block->rows.count; i++) {
        const struct log_row *row = &block->rows.items[i];
        const struct log_name *name = row->name;
        struct logged_row *sum = LIST_ADD(listed->rows);
        need_memory(sum);
        *sum = (struct logged_row){&name->label,
                                   row->count,
                                   {.ns = row->ns,
                                    .flops = figure_mul(name->cost.flops, row->count),
                                    .bytes = figure_mul(name->cost.bytes, row->count),
                                    .marks = name->cost.marks}};
        for (size_t j = 0; j < name->fusions.count; j++) {
            struct logged_fusion *fusion = LIST_ADD(listed->fusions);
            need_memory(fusion);
            *fusion =
                (struct logged_fusion){name->fusions.items[j].pattern, name->fusions.items[j].members, row->count};
        }
    }
}

static bool count_block(struct perflog *log, const struct block *block, const struct block *next)
{
    struct reader *input = log->reader.input;
    struct workload workload = workload_of(block);
    enum phase phase = is_warm_up(&log->warmth, block, next) ? PHASE_WARMUP : workload.phase;
    bool inferred = !input->log_phases || !phases_given(input->log_phases, block->number, &phase);
    if (inferred)
        note_inferred(log, block->number, phase);
    log->most_graphs = max_u64(log->most_graphs, workload.graphs);
    log->split |= graphs_differ(block, next);
    log->mixes |= workload.phase == PHASE_MIXED;
    for (size_t i = 0; i < block->rows.count; i++)
        log->fused |= block->rows.items[i].name->fusions.count || strchr(block->rows.items[i].name->label.members, '+');
    struct logged_block listed = {log->context,
                                  block->number,
                                  block->line,
                                  workload.graphs,
                                  workload.ns,
                                  workload.tokens,
                                  phase_names[phase],
                                  inferred,
                                  block->cut,
                                  log->split,
                                  .unattributed_ns = block->unread_ns};
    list_rows(block, &listed);
    bool ok = input->sink.block(input->sink.user, &listed);
    free(listed.rows.items);
    free(listed.fusions.items);
    return ok;
}

/* Takes the block over; NULL follows the last. */
static bool pass_on(struct perflog *log, struct block *block)
{
    bool ok = !log->waiting.number || count_block(log, &log->waiting, block);
    clear_block(&log->waiting);
    if (block) {
        log->waiting = *block;
        *block = (struct block){0};
    }
    return ok;
}

/* Part of a block would skew every figure per run. It counts only where there is nothing better, as in an excerpt. */
static bool settle_cut(struct perflog *log)
{
    if (log->cut.rows.count && !log->has_whole)
        return pass_on(log, &log->cut);
    log->reader.input->diagnostics->loss.runs += log->cut.number != 0;
    clear_block(&log->cut);
    return true;
}

static bool take_block(void *user, struct block *block)
{
    struct perflog *log = user;
    log->has_whole |= !block->cut;
    if (!settle_cut(log)) {
        clear_block(block);
        return false;
    }
    if (!block->cut)
        return pass_on(log, block);
    log->cut = *block;
    return true;
}

static bool add_context(struct perflog *log)
{
    struct reader *input = log->reader.input;
    const struct about *about = &log->reader.about;
    union event event = {.context = {.context = log->context,
                                     .program = "llama.cpp",
                                     .writer = "GGML_VK_PERF_LOGGER",
                                     .build = about->build,
                                     .backend = "vulkan",
                                     .device = about->device,
                                     .driver = about->driver,
                                     .features = about->features,
                                     .model = about->model,
                                     .fusion = log->fused ? "on" : "",
                                     .clock = "query"}};
    return input->sink.event(input->sink.user, EVENT_CONTEXT, &event, &(struct origin){.host = ""});
}

/* In the form that --log-phases takes, so that it can be copied and corrected. */
static bool tell_phases(const struct perflog *log)
{
    char text[STRETCHES_SHOWN * 64] = "";
    bool later = log->context > 1; /* of several logs */
    for (size_t i = 0; i < min_u64(log->stretch_count, STRETCHES_SHOWN); i++) {
        const struct stretch *stretch = &log->stretches[i];
        char last[24] = "";
        if (stretch->last > stretch->first)
            snprintf(last, sizeof last, "-%" PRIu64, stretch->last);
        snprintf(text + strlen(text), sizeof text - strlen(text), "%s%" PRIu64 "%s=%s", i ? "," : "", stretch->first,
                 last, phase_names[stretch->phase]);
    }
    return !*text ||
           diagnostics_warn(log->reader.input->diagnostics,
                            "%s%sphases and warm-up are inferred, by block: %s%s; --log-phases overrides them",
                            later ? log->reader.path : "", later ? ": " : "", text,
                            log->stretch_count > STRETCHES_SHOWN ? ",... (`runs` lists all)" : "");
}

static bool tell_caveats(const struct perflog *log)
{
    const struct block_reader *reader = &log->reader;
    struct reader *input = reader->input;
    const struct {
        bool applies;
        const char *text;
    } caveats[] = {
        {log->context == 1, "the times include the logger's own cost: a timestamp and a barrier after each row's "
                            "dispatch, which weigh most on small ops"},
        {log->most_graphs > 1, "blocks sum several graphs, as with GGML_VK_PERF_LOGGER_FREQUENCY: "
                               "the number of runs is inferred from the counts"},
        {log->mixes, "a mixed block seems to sum a prompt's graphs and decoding's, and may count as one run: "
                     "log without GGML_VK_PERF_LOGGER_FREQUENCY to part them"},
        {log->split, "decode blocks differ in their matmuls, as when a model is split between devices or has a draft "
                     "model: a run is one graph, and not one token"},
        {reader->says_ms, "this build writes 'ms' after microseconds; they are read as microseconds"},
        {reader->hides_batch, "this build does not print a matmul's batch: the FLOPs of attention's matmuls are "
                              "those of one head"},
        {reader->about.several_devices, "the log names several devices, and does not say which ran a block"},
        {reader->about.several_models, "the log names several models, and the figures sum them"},
        {input->log_phases && phases_reach(input->log_phases) > reader->blocks,
         "--log-phases names a block beyond the log's last"},
    };
    for (size_t i = 0; i < LENGTH_OF(caveats); i++)
        if (caveats[i].applies && !diagnostics_warn(input->diagnostics, "%s", caveats[i].text))
            return false;
    return true;
}

static bool read_log(struct perflog *log, FILE *file)
{
    struct block_reader *reader = &log->reader;
    const char *other = lines_open(&log->lines, file);
    if (other)
        return FAILED("%s is %s", reader->path, other);
    if (!blocks_read(reader, &log->lines))
        return false;
    if (ferror(file))
        return FAILED("cannot read %s: %s", reader->path, strerror(errno));
    if (!settle_cut(log))
        return false;
    if (log->waiting.number)
        return pass_on(log, NULL) && add_context(log) && tell_phases(log) && tell_caveats(log);
    if (reader->complaints)
        diagnostics_give_up(reader->input->diagnostics);
    return FAILED("%s is a file with no row of 'Vulkan Timings': llama.cpp prints those on stderr, with "
                  "GGML_VK_PERF_LOGGER=1. For a trace, name its folder",
                  reader->path);
}

bool perflog_read(FILE *file, const char *path, uint64_t context, struct reader *input)
{
    struct perflog *log = calloc(1, sizeof *log);
    if (!log)
        return OUT_OF_MEMORY();
    log->reader = (struct block_reader){.input = input, .path = path, .user = log, .take = take_block};
    log->context = context;
    bool ok = read_log(log, file);
    clear_block(&log->cut);
    clear_block(&log->waiting);
    blocks_clear(&log->reader);
    free(log);
    return ok;
}
