/* Decides which of a log's blocks count, and as what, and hands them on. */
#include "analyzer/input/perflog/perflog.h"
#include "analyzer/base/message.h"
#include "analyzer/input/perflog/blocks.h"

#include <errno.h>
#include <inttypes.h>

enum { RANGES_SHOWN = 8, PENDING_ROWS_MAX = 1 << 18, SETS_MAX = 1024 };

/* Consecutive blocks whose phase was inferred to be the same. */
struct phase_range {
    uint64_t first, last;
    enum phase phase;
};

struct perflog {
    struct reader *input;
    uint64_t context;
    GPtrArray *sets; /* of settings; each has a context */
    unsigned set;    /* the pending blocks' */
    struct lines lines;
    struct block_reader reader;
    /* Of struct block. They wait for the end of their test, since only its result line says what it was. */
    GArray *pending;
    size_t pending_rows;
    bool whole_test; /* none of its blocks is missing from them */
    bool tests_ops;
    struct warmup warmup;
    struct phase_range ranges[RANGES_SHOWN + 1]; /* the last only says that there are more */
    size_t range_count;
    /* What any block was. */
    bool has_whole, vulkan, fork, fused, summed, uncounted, mixed, split, repeats_op, depth_unknown;
};

static void note_inferred(struct perflog *log, uint64_t block, enum phase phase)
{
    struct phase_range *latest = log->range_count ? &log->ranges[log->range_count - 1] : NULL;
    if (latest && latest->phase == phase && latest->last + 1 == block)
        latest->last = block;
    else if (log->range_count < LENGTH_OF(log->ranges))
        log->ranges[log->range_count++] = (struct phase_range){block, block, phase};
}

static uint64_t context_of_set(const struct perflog *log, unsigned set)
{
    return (uint64_t)set << 32 | log->context;
}

/* Blocks whose settings are not stated are taken to have those of the blocks before. */
static void choose_set(struct perflog *log, const char *settings)
{
    if ((!settings && log->sets->len) || g_ptr_array_find(log->sets, settings, &log->set) || log->sets->len == SETS_MAX)
        return;
    log->set = log->sets->len;
    g_ptr_array_add(log->sets, (char *)(settings ? settings : ""));
}

static bool hand_on(struct perflog *log, const struct block *block, bool repeats_op)
{
    struct workload load =
        repeats_op ? (struct workload){PHASE_UNKNOWN, .graphs = 1, .ns = block->load.ns} : block->load;
    enum phase phase = block->warm_up ? PHASE_WARMUP : load.phase;
    bool inferred = !log->input->log_phases || !phases_given(log->input->log_phases, block->number, &phase);
    if (inferred && !block->of_fork && !repeats_op)
        note_inferred(log, block->number, phase);
    bool has_total = !load.uncounted && !log->split && load.total_tokens <= UINT32_MAX;
    struct logged_block listed = {.context = context_of_set(log, log->set),
                                  .settings = log->sets->pdata[log->set],
                                  .log = log->context,
                                  .number = block->number,
                                  .line = block->line,
                                  .runs = load.graphs,
                                  .time_ns = load.ns,
                                  .tokens = load.uncounted ? 0 : load.tokens,
                                  .total_tokens = has_total ? (uint32_t)load.total_tokens : 0,
                                  .phase = phase_names[phase],
                                  .inferred = inferred,
                                  .cut = block->cut,
                                  .repeats_op = repeats_op,
                                  .unattributed_ns = block->unread_ns};
    log->fused |= rows_list(&log->reader.names, block, &listed);
    *(block->of_fork ? &log->fork : &log->vulkan) = true;
    log->summed |= load.graphs > 1;
    log->uncounted |= load.uncounted;
    log->mixed |= load.phase == PHASE_MIXED;
    log->repeats_op |= repeats_op;
    bool ok = log->input->sink.block(log->input->sink.user, &listed);
    free(listed.rows.items);
    free(listed.fusions.items);
    return ok;
}

/* Whether two blocks of the same tokens are of different layers, as when a model is split between devices. */
static bool layers_differ(const struct block *a, const struct block *b)
{
    const struct workload *x = &a->load, *y = &b->load;
    if (a->cut || b->cut || a->unread_ns || b->unread_ns || x->phase != y->phase)
        return false;
    return x->phase == PHASE_DECODE ? x->matmuls * y->graphs != y->matmuls * x->graphs
                                    : x->tokens && x->tokens == y->tokens && (x->flash || y->flash) &&
                                          x->attentions * y->graphs != y->attentions * x->graphs;
}

static const struct log_name *first_name(const struct block *block)
{
    return g_array_index(block->rows, struct log_row, 0).name;
}

/* Hands on the pending blocks. `after` has what their result line says, if they have one. */
static bool flush(struct perflog *log, struct cues after)
{
    struct bench_test test = after.ended;
    struct block *blocks = (void *)log->pending->data;
    size_t count = log->pending->len;
    bool repeats_op = log->tests_ops || (count > 1 && log->pending_rows == count && !blocks->of_fork);
    for (size_t i = count; i-- > 1 && !repeats_op;) {
        const struct workload *next = &blocks[i].load;
        /* A block with as many layers as a single graph is one too. */
        blocks[i - 1].load.uncounted &= next->uncounted || next->graphs > 1 || !next->attentions ||
                                        next->attentions != blocks[i - 1].load.attentions;
        log->split |= layers_differ(&blocks[i - 1], &blocks[i]);
    }
    if (repeats_op) {
        /* test-backend-ops runs each op once before it times it. */
        for (size_t i = 0; i + 1 < count; i++)
            blocks[i].warm_up = first_name(blocks + i) == first_name(blocks + i + 1) &&
                                (!i || first_name(blocks + i) != first_name(blocks + i - 1));
    } else if (count && !(log->whole_test && warmup_follow_test(&log->warmup, blocks, count, test))) {
        warmup_guess(&log->warmup, blocks, count);
        log->depth_unknown |= test.depth > 0;
    }
    if (count)
        choose_set(log, after.ended_settings ? after.ended_settings : blocks->cues.settings);
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++)
        ok = hand_on(log, &blocks[i], repeats_op);
    g_array_set_size(log->pending, 0);
    log->pending_rows = 0;
    log->whole_test = false;
    return ok;
}

/* Part of a block would skew every figure per run. It counts only where there is nothing better, as in an excerpt. */
static void drop_cut_block(struct perflog *log)
{
    guint count = log->pending->len;
    const struct block *last = count ? &g_array_index(log->pending, struct block, count - 1) : NULL;
    if (!last || !last->cut || (last->rows->len && !log->has_whole))
        return;
    log->input->diagnostics->loss.runs++;
    log->pending_rows -= last->rows->len;
    log->whole_test = false;
    g_array_set_size(log->pending, count - 1);
}

static bool take_block(void *user, const struct block *block)
{
    struct perflog *log = user;
    log->has_whole |= !block->cut;
    drop_cut_block(log);
    bool ok = (!block->cues.starts && log->pending_rows < PENDING_ROWS_MAX) || flush(log, block->cues);
    if (block->cues.starts) {
        log->warmup = (struct warmup){.started = true, .saved_depth = block->cues.ended.depth};
        log->whole_test = true;
        log->tests_ops = false;
    }
    log->tests_ops |= block->cues.tests_ops;
    g_array_append_vals(log->pending, block, 1);
    log->pending_rows += block->rows->len;
    return ok;
}

static void clear_block(void *item)
{
    g_array_unref(((struct block *)item)->rows);
}

static bool add_context(struct perflog *log, unsigned set)
{
    const struct log_header *header = &log->reader.header;
    union event event = {.context = {.context = context_of_set(log, set),
                                     .settings = log->sets->pdata[set],
                                     .program = "llama.cpp",
                                     .writer = log->vulkan ? "GGML_VK_PERF_LOGGER" : "GGML_PERF",
                                     .build = header->build,
                                     .backend = log->vulkan ? "vulkan" : "",
                                     .device = header->device,
                                     .driver = header->driver,
                                     .features = header->features,
                                     .model = header->model,
                                     .fusion = log->fused ? "on" : "",
                                     .clock = log->vulkan ? "query" : "host"}};
    return log->input->sink.event(log->input->sink.user, EVENT_CONTEXT, &event, &(struct origin){.host = ""});
}

/* In the form that --log-phases takes, so that it can be copied and corrected. */
static void warn_of_phases(const struct perflog *log)
{
    g_autoptr(GString) text = g_string_new("");
    for (const struct phase_range *at = log->ranges; at < log->ranges + min_u64(log->range_count, RANGES_SHOWN); at++) {
        g_string_append_printf(text, "%s%" PRIu64, text->len ? "," : "", at->first);
        if (at->last > at->first)
            g_string_append_printf(text, "-%" PRIu64, at->last);
        g_string_append_printf(text, "=%s", phase_names[at->phase]);
    }
    bool later = log->context > 1; /* of several logs */
    if (text->len)
        diagnostics_warn(log->input->diagnostics,
                         "%s%sphases and warm-up are inferred, by block: %s%s; --log-phases overrides them",
                         later ? log->reader.path : "", later ? ": " : "", text->str,
                         log->range_count > RANGES_SHOWN ? ",... (`runs` lists all)" : "");
}

static void warn_of_limits(const struct perflog *log)
{
    const struct block_reader *reader = &log->reader;
    const struct {
        bool applies;
        const char *text;
    } limits[] = {
        {log->context == 1 && log->vulkan, "the times include the logger's own cost: a timestamp and a barrier after "
                                           "each row's dispatch, which weigh most on small ops"},
        {reader->quirks & QUIRK_CONCURRENT, "the logger's concurrent mode never prints a graph's last group: that is "
                                            "usually the output's matmul, which is then missing from every total"},
        {log->summed, "blocks sum several graphs, as with GGML_VK_PERF_LOGGER_FREQUENCY: the number of runs is "
                      "inferred from the counts, and any warm-up is among them"},
        {log->uncounted, "the counts of a block do not tell how many graphs it sums, as in an excerpt or with "
                         "GGML_VK_PERF_LOGGER_FREQUENCY: it is one run, of unknown tokens"},
        {log->mixed, "a mixed block sums a prompt's graphs and decoding's: log without GGML_VK_PERF_LOGGER_FREQUENCY "
                     "to part them"},
        {log->split, "blocks differ in their layers, as when a model is split between devices or has a draft model: a "
                     "run is one graph, and not one token"},
        {log->depth_unknown, "the blocks in which llama-bench filled its depth cannot be told from those that it "
                             "timed: name them with --log-phases"},
        {log->repeats_op, "blocks repeat one op, as under test-backend-ops: they have no phase or tokens, and each "
                          "op's first block is warm-up"},
        {log->fork, "a GGML_PERF table is one run: it does not tell its phases, its tokens or a matmul's FLOPs"},
        {reader->quirks & QUIRK_SAYS_MS, "this build writes 'ms' after microseconds; they are read as microseconds"},
        {reader->quirks & QUIRK_NO_BATCH, "this build does not print a matmul's batch: the FLOPs of attention's "
                                          "matmuls are those of one head"},
        {reader->quirks & QUIRK_NO_EXPERTS, "this build may print a MUL_MAT_ID's tokens in place of the experts used: "
                                            "its FLOPs are unknown, and the logger's own rate may be wrong"},
        {reader->header.several_devices, "the log names several devices, and does not say which ran a block"},
        {reader->header.several_models, "the log names several models, and the figures sum them"},
        {reader->header.settings_unplaced || log->sets->len == SETS_MAX,
         "the log does not tell which of its settings each block had, and the figures sum them"},
        {log->input->log_phases && phases_reach(log->input->log_phases) > reader->blocks,
         "--log-phases names a block beyond the log's last"},
    };
    for (size_t i = 0; i < LENGTH_OF(limits); i++)
        if (limits[i].applies)
            diagnostics_warn(log->input->diagnostics, "%s", limits[i].text);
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
    drop_cut_block(log);
    if (!flush(log, log_header_take_cues(&reader->header)))
        return false;
    if (log->vulkan || log->fork) {
        warn_of_phases(log);
        warn_of_limits(log);
        for (unsigned set = 0; set < log->sets->len; set++)
            if (!add_context(log, set))
                return false;
        return true;
    }
    if (reader->damaged_lines)
        diagnostics_give_up(reader->diagnostics);
    return FAILED("%s is a file with no row of 'Vulkan Timings': llama.cpp prints those on stderr, with "
                  "GGML_VK_PERF_LOGGER=1. For a trace, name its folder",
                  reader->path);
}

bool perflog_read(FILE *file, const char *path, uint64_t context, struct reader *input)
{
    g_autofree struct perflog *log = g_new0(struct perflog, 1);
    log->input = input;
    log->context = context;
    log->reader = (struct block_reader){input->diagnostics, path, log_names_new(), log, .take = take_block};
    log->pending = g_array_sized_new(false, false, sizeof(struct block), 1);
    g_array_set_clear_func(log->pending, clear_block);
    log->sets = g_ptr_array_new();
    bool ok = read_log(log, file);
    g_ptr_array_unref(log->sets);
    string_pool_clear(&log->reader.header.settings_texts);
    g_array_unref(log->pending);
    log_names_clear(&log->reader.names);
    ucnv_close(log->lines.decoder);
    return ok;
}
