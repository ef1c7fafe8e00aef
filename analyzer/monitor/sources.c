#include "analyzer/monitor/sources.h"

#include "analyzer/base/message.h"

#define RECENT_NS (60 * SECOND_NS)

static struct source *find_source(struct sources *sources, const char *model, const char *program, const char *device,
                                  const char *host, bool may_refuse)
{
    g_autoptr(GString) labels = g_string_sized_new(256);
    labels_add(labels, "model", model);
    labels_add(labels, "program", program);
    labels_add(labels, "device", device);
    labels_add(labels, "host", host);
    struct source *source = g_hash_table_lookup(sources->by_labels, labels->str);
    if (source || (may_refuse && sources->all->len >= sources->most))
        return source;
    source = g_new0(struct source, 1);
    source->first_slot = UINT64_MAX;
    source->labels = g_strdup(labels->str);
    source->model = g_strdup(model);
    source->program = g_strdup(program);
    source->device = g_strdup(device);
    source->host = g_strdup(host);
    g_ptr_array_add(sources->all, source);
    g_hash_table_insert(sources->by_labels, source->labels, source);
    return source;
}

static struct source *source_of(struct sources *sources, const struct context_summary *context)
{
    const struct context_event *event = &context->event;
    struct source *source =
        find_source(sources, event->model, event->program, event->device, sources->by_host ? context->host : "", true);
    if (!source)
        source =
            find_source(sources, OTHER_SERIES, OTHER_SERIES, OTHER_SERIES, sources->by_host ? OTHER_SERIES : "", false);
    if (!source->chunk.profile)
        source->to_chunk = summary_start(&source->chunk, 1U << BY_SHAPE);
    return source;
}

/* A stall may be of no context. */
static struct source *source_by_id(struct sources *sources, uint64_t id)
{
    static const struct context_summary none = {.event = {.model = "", .program = "", .device = ""}, .host = ""};
    const struct context_summary *context = join_context(sources->join, id);
    return source_of(sources, context ? context : &none);
}

void slot_clear(struct slot *slot)
{
    histogram_clear(&slot->token_times);
    histogram_clear(&slot->first_tokens);
    *slot = (struct slot){0};
}

/* NULL where the ring has moved on. */
static struct slot *slot_at(struct source *source, uint64_t time_ns)
{
    uint64_t number = time_ns / SECOND_NS / SLOT_SECONDS;
    struct slot *slot = &source->slots[number % SLOT_COUNT];
    if (slot->number > number)
        return NULL;
    if (slot->number < number)
        slot_clear(slot);
    slot->number = number;
    source->first_slot = min_u64(source->first_slot, number);
    source->latest_slot = max_u64(source->latest_slot, number);
    return slot;
}

static bool add_run(void *user, const struct joined_run *run)
{
    struct source *source = source_of(user, run->context);
    const struct run_figures *figures = run->figures;
    struct slot *slot =
        run->event ? slot_at(source, run->context->epoch_ns + run->event->start_ns + figures->wall_ns) : NULL;
    enum phase phase = phase_named(figures->phase);
    if (slot && phase != PHASE_WARMUP) {
        /* In a mixed run, each output is a token of some answer. */
        uint32_t tokens = run->event->run.tokens;
        uint32_t decoded = phase == PHASE_DECODE  ? tokens
                           : phase == PHASE_MIXED ? MIN(run->event->run.outputs, tokens)
                                                  : 0;
        slot->runs++;
        slot->decode_tokens += decoded;
        slot->other_tokens += tokens - decoded;
        if (phase == PHASE_DECODE || phase == PHASE_MIXED)
            need_memory(histogram_add(&slot->token_times, figure_add(figures->wall_ns, figures->wait_ns)));
    }
    return source->to_chunk.run(source->to_chunk.user, run);
}

static bool add_request(void *user, const struct joined_request *request)
{
    struct source *source = source_of(user, request->context);
    struct slot *slot = request->first_token_ns == FIGURE_UNKNOWN
                            ? NULL
                            : slot_at(source, request->started_ns + request->first_token_ns);
    need_memory(!slot || histogram_add(&slot->first_tokens, request->first_token_ns));
    return source->to_chunk.request(source->to_chunk.user, request);
}

static bool add_token_gap(void *user, const struct context_summary *context, uint64_t gap_ns)
{
    const struct subscriber *to = &source_of(user, context)->to_chunk;
    return to->token_gap(to->user, context, gap_ns);
}

static bool add_gpu_use(void *user, const struct context_summary *context, G_GNUC_UNUSED enum phase phase,
                        const struct gpu_use *use)
{
    struct source *source = source_of(user, context);
    source->microjoules = figure_add(source->microjoules, use->sums[GPU_MICROJOULES]);
    return true;
}

static bool note_running(void *user, const struct context_summary *context, uint64_t start_ns)
{
    const struct sources *sources = user;
    struct source *source = source_of(user, context);
    uint64_t began_ns = min_u64(context->epoch_ns + start_ns, sources->chunk_end_ns);
    source->unfinished_ns = max_u64(source->unfinished_ns, sources->chunk_end_ns - began_ns);
    return true;
}

/* A context's first stalls come before its description, so all wait for the end of the chunk. */
static bool add_stall(void *user, G_GNUC_UNUSED const struct origin *origin, const struct stall_event *stall)
{
    struct sources *sources = user;
    struct stall_event kept = *stall;
    kept.kind = g_string_chunk_insert_const(sources->kinds, stall->kind);
    kept.what = "";
    g_array_append_val(sources->stalls, kept);
    return true;
}

static bool add_error(void *user, const struct origin *origin, const struct error_event *error)
{
    const struct subscriber *to = &source_by_id(user, error->context)->to_chunk;
    return to->error(to->user, origin, error);
}

static void free_source(void *data)
{
    struct source *source = data;
    for (size_t i = 0; i < SLOT_COUNT; i++)
        slot_clear(&source->slots[i]);
    summary_clear(&source->chunk);
    profile_free(source->recent[0]);
    profile_free(source->recent[1]);
    g_free(source->labels);
    g_free(source->model);
    g_free(source->program);
    g_free(source->device);
    g_free(source->host);
    g_free(source);
}

struct subscriber sources_start(struct sources *sources, size_t most, bool by_host)
{
    *sources = (struct sources){most,
                                by_host,
                                .all = g_ptr_array_new_with_free_func(free_source),
                                .by_labels = g_hash_table_new(g_str_hash, g_str_equal),
                                .stalls = g_array_new(false, false, sizeof(struct stall_event)),
                                .kinds = g_string_chunk_new(256)};
    return (struct subscriber){sources,
                               .run = add_run,
                               .stall = add_stall,
                               .error = add_error,
                               .request = add_request,
                               .token_gap = add_token_gap,
                               .gpu_use = add_gpu_use,
                               .running = note_running};
}

static void add_to_recent(struct source *source, uint64_t now_ns)
{
    if (now_ns - source->recent_since_ns > RECENT_NS) {
        profile_free(source->recent[1]);
        source->recent[1] = source->recent[0];
        source->recent[0] = profile_create(1U << BY_SHAPE);
        source->recent_since_ns = now_ns;
    }
    need_memory(source->recent[0] && profile_merge(source->recent[0], source->chunk.profile));
}

void sources_end_chunk(struct sources *sources, struct metrics *metrics, uint64_t now_ns)
{
    for (unsigned i = 0; i < sources->stalls->len; i++) {
        const struct stall_event *stall = &g_array_index(sources->stalls, struct stall_event, i);
        const struct subscriber *to = &source_by_id(sources, stall->context)->to_chunk;
        to->stall(to->user, &(struct origin){.host = ""}, stall);
    }
    g_array_set_size(sources->stalls, 0);
    g_string_chunk_clear(sources->kinds);
    for (unsigned i = 0; i < sources->all->len; i++) {
        struct source *source = sources->all->pdata[i];
        /* A program that was killed in a run leaves nothing in the chunk. */
        if (metrics && (source->chunk.profile || source->unfinished_in == sources->join)) {
            metrics_set(metrics, METRIC_RUN_AGE, source->labels, source->unfinished_ns);
            source->unfinished_in = source->unfinished_ns ? sources->join : NULL;
        }
        source->unfinished_ns = 0;
        if (!source->chunk.profile)
            continue;
        if (metrics)
            metrics_add_summary(metrics, source->labels, &(struct summary_view){&source->chunk, .by = BY_SHAPE}, BY_OP);
        if (metrics && source->microjoules)
            metrics_add(metrics, METRIC_GPU_ENERGY, source->labels, source->microjoules);
        source->microjoules = 0;
        add_to_recent(source, now_ns);
        summary_clear(&source->chunk);
    }
}

void sources_clear(struct sources *sources)
{
    g_hash_table_unref(sources->by_labels);
    g_ptr_array_unref(sources->all);
    g_array_unref(sources->stalls);
    g_string_chunk_free(sources->kinds);
}

void source_sum(const struct source *source, uint64_t first, uint64_t end, struct slot *sum)
{
    for (uint64_t number = first; number < end; number++) {
        const struct slot *slot = &source->slots[number % SLOT_COUNT];
        if (slot->number != number)
            continue;
        sum->runs += slot->runs;
        sum->decode_tokens += slot->decode_tokens;
        sum->other_tokens += slot->other_tokens;
        need_memory(histogram_merge(&sum->token_times, &slot->token_times) &&
                    histogram_merge(&sum->first_tokens, &slot->first_tokens));
    }
}
