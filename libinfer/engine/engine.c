/* The public face of the engine. A step is: schedule, run, sample. */
#include "base/error.h"
#include "base/util.h"
#include "engine/scheduler.h"
#include "model/model.h"
#include "runtime/context.h"

#include <stdio.h>
#include <stdlib.h>

enum { DEFAULT_PARALLEL = 16, DEFAULT_BATCH = 512, DEFAULT_TOKENS_EACH = 4096 };

struct infer_engine {
    struct batcher *batcher;
    struct scheduler scheduler;
    struct request_rules rules;
    uint32_t forced_flags; /* of every request */
    bool busy;             /* a callback may be running */
    uint32_t row;          /* the one being sampled */
    float *logits;         /* room for all of it */
};

const char *infer_finish_name(infer_finish finish)
{
    static const char *const names[] = {
        [INFER_FINISH_NONE] = "none",           [INFER_FINISH_STOP] = "stop",   [INFER_FINISH_LENGTH] = "length",
        [INFER_FINISH_CANCELLED] = "cancelled", [INFER_FINISH_ERROR] = "error",
    };
    return NAME_OF(names, finish);
}

/* The other half of the free memory is for scratch, and for the device's other users. Recurrent states take theirs
 * first. */
static uint32_t default_capacity(const infer_model *model, const struct batcher_options *limits)
{
    uint64_t wanted = (uint64_t)limits->spans * MIN(limits->longest, DEFAULT_TOKENS_EACH);
    uint64_t token_bytes = cache_token_bytes(model, limits->cache_type);
    const infer_device *device = model_main_device(model);
    uint64_t total = MIN(device->memory_total, device->memory_limit ? device->memory_limit : UINT64_MAX);
    uint64_t used = device->memory_used + limits->spans * cache_slot_bytes(model);
    if (token_bytes)
        wanted = MIN(wanted, (total - MIN(used, total)) / 2 / token_bytes);
    return (uint32_t)MAX(wanted, PAGE_TOKENS);
}

static infer_status choose_limits(const infer_model *model, const infer_engine_options *options,
                                  struct batcher_options *limits)
{
    if (options->capacity > INFER_MAX_CONTEXT || options->batch > INFER_MAX_BATCH ||
        options->parallel > INFER_MAX_PARALLEL)
        return FAIL(INFER_ERROR_LIMIT, "an engine takes at most %d tokens in its cache, %d in a batch, and %d requests",
                    INFER_MAX_CONTEXT, INFER_MAX_BATCH, INFER_MAX_PARALLEL);
    *limits = (struct batcher_options){
        .spans = options->parallel ? options->parallel : DEFAULT_PARALLEL,
        .tokens = options->batch ? options->batch : DEFAULT_BATCH,
        .longest = options->longest ? options->longest : model->config.context,
        .cache_type = options->cache_type ? options->cache_type : INFER_TYPE_F16,
    };
    uint32_t capacity = options->capacity ? options->capacity : default_capacity(model, limits);
    limits->pages = (uint32_t)div_up(capacity, PAGE_TOKENS);
    limits->longest = MIN(limits->longest, capacity);
    limits->tokens = MAX(limits->tokens, limits->spans);
    return INFER_OK;
}

static infer_status list_bannable(struct request_rules *rules)
{
    size_t room = 0;
    for (infer_token token = 0; token < (infer_token)rules->vocabulary; token++)
        if (infer_tokenizer_is_end(rules->tokenizer, token) || infer_tokenizer_is_suppressed(rules->tokenizer, token)) {
            TRY(ARRAY_RESERVE(rules->bannable, room, rules->bannable_count + 1));
            rules->bannable[rules->bannable_count++] = token;
        }
    return INFER_OK;
}

/* The trace names the limits, with llama.cpp's words where it has the same. */
static infer_status open_batcher(infer_engine *engine, infer_model *model, struct batcher_options limits,
                                 const infer_context_options *theirs)
{
    infer_context_options context = INFER_CONTEXT_OPTIONS_INIT;
    TRY(sized_read(&context, sizeof context, theirs));
    const char *type = infer_type_name(limits.cache_type);
    char settings[INFER_MAX_SETTINGS + 1]; /* if this cuts them, the context refuses them */
    snprintf(settings, sizeof settings, "parallel=%u;ubatch=%u;cache_tokens=%u;cache_k=%s;cache_v=%s;gpu_layers=%u%s%s",
             limits.spans, limits.tokens, limits.pages * PAGE_TOKENS, type ? type : "", type ? type : "",
             model->config.layers - model->cpu_layers, context.settings ? ";" : "",
             context.settings ? context.settings : "");
    context.settings = settings;
    limits.context = &context;
    return batcher_create(model, &limits, &engine->batcher);
}

static infer_status set_up(infer_engine *engine, infer_model *model, const infer_engine_options *options)
{
    struct batcher_options limits;
    TRY(choose_limits(model, options, &limits));
    engine->rules.vocabulary = model->config.vocabulary;
    engine->rules.longest = limits.longest;
    engine->logits = calloc(model->config.vocabulary, sizeof *engine->logits);
    if (!engine->logits)
        return FAIL_NO_MEMORY();
    TRY(list_bannable(&engine->rules));
    TRY(open_batcher(engine, model, limits, options->context));
    engine->forced_flags = batcher_can_share_pages(engine->batcher) ? 0 : INFER_REQUEST_NO_REUSE;
    return scheduler_init(&engine->scheduler, &limits, context_tracer(batcher_context(engine->batcher)));
}

infer_status infer_engine_create(infer_model *model, const infer_tokenizer *tokenizer,
                                 const infer_engine_options *options, infer_engine **engine)
{
    if (!model || !engine)
        return FAIL(INFER_ERROR_ARGUMENT, "creating an engine needs a model and a place for the result");
    *engine = NULL;
    infer_engine_options chosen = INFER_ENGINE_OPTIONS_INIT;
    TRY(sized_read(&chosen, sizeof chosen, options));
    infer_engine *created = calloc(1, sizeof *created);
    if (!created)
        return FAIL_NO_MEMORY();
    created->rules.tokenizer = tokenizer;
    infer_status status = set_up(created, model, &chosen);
    if (status == INFER_OK)
        *engine = created;
    else
        infer_engine_free(created);
    return status;
}

static void abort_request(infer_engine *engine, struct request *request, infer_finish finish)
{
    engine->busy = true;
    request_abort(request, finish);
    engine->busy = false;
    scheduler_end(&engine->scheduler, request, finish);
}

static void cancel_all(infer_engine *engine, const struct request_list *list)
{
    while (!TAILQ_EMPTY(list))
        abort_request(engine, TAILQ_FIRST(list), INFER_FINISH_CANCELLED);
}

void infer_engine_free(infer_engine *engine)
{
    if (!engine)
        return;
    cancel_all(engine, &engine->scheduler.running);
    cancel_all(engine, &engine->scheduler.waiting);
    batcher_free(engine->batcher);
    scheduler_clear(&engine->scheduler);
    free(engine->rules.bannable);
    free(engine->logits);
    free(engine);
}

static infer_status check_idle(const infer_engine *engine)
{
    if (!engine)
        return FAIL(INFER_ERROR_ARGUMENT, "the engine is NULL");
    return engine->busy ? FAIL(INFER_ERROR_ARGUMENT, "a request's callback must not call the engine") : INFER_OK;
}

infer_status infer_engine_prepare(infer_engine *engine)
{
    TRY(check_idle(engine));
    return batcher_prepare(engine->batcher);
}

infer_status infer_engine_submit(infer_engine *engine, const infer_request *request, uint64_t *number)
{
    TRY(check_idle(engine));
    struct request *created;
    TRY(request_create(&engine->rules, request, &created));
    created->flags |= engine->forced_flags;
    scheduler_add(&engine->scheduler, created);
    if (number)
        *number = created->facts.number;
    return INFER_OK;
}

infer_status infer_engine_cancel(infer_engine *engine, uint64_t number)
{
    TRY(check_idle(engine));
    struct request *request = scheduler_find(&engine->scheduler, number);
    if (request)
        abort_request(engine, request, INFER_FINISH_CANCELLED);
    return INFER_OK;
}

static infer_status read_row(void *user, const float **logits)
{
    infer_engine *engine = user;
    *logits = engine->logits;
    return batcher_read_logits(engine->batcher, engine->row, engine->logits);
}

static void sample(infer_engine *engine, const struct candidates *rows)
{
    struct scheduler *scheduler = &engine->scheduler;
    engine->busy = true;
    engine->row = 0;
    for (uint32_t i = 0; i < scheduler->span_count; i++) {
        if (!scheduler->spans[i].wants_logits)
            continue;
        struct request *request = scheduler->owners[i];
        infer_finish finish = request_advance(request, &(struct cut_row){&rows[engine->row], read_row, engine});
        if (finish != INFER_FINISH_NONE)
            scheduler_end(scheduler, request, finish);
        engine->row++;
    }
    engine->busy = false;
}

/* Pages that the run was to fill have been published, and may be shared already. */
static infer_status fail_run(infer_engine *engine, infer_status status)
{
    char message[ERROR_MAX];
    snprintf(message, sizeof message, "%s", infer_last_error());
    pages_forget(&engine->scheduler.pages);
    while (!TAILQ_EMPTY(&engine->scheduler.running)) {
        error_set("%s", message); /* the previous callback may have had a failure of its own */
        abort_request(engine, TAILQ_FIRST(&engine->scheduler.running), INFER_FINISH_ERROR);
    }
    return FAIL(status, "%s", message);
}

static infer_status step(infer_engine *engine)
{
    struct scheduler *scheduler = &engine->scheduler;
    uint64_t start = now_ns();
    scheduler_plan(scheduler);
    trace_host_work(&scheduler->trace, "schedule", start);

    const struct candidates *rows;
    infer_status status =
        batcher_run(engine->batcher, scheduler->spans, scheduler->span_count, scheduler->phase, &rows);
    if (status != INFER_OK)
        return fail_run(engine, status);

    start = now_ns();
    sample(engine, rows);
    trace_host_work(&scheduler->trace, "sample", start);
    return INFER_OK;
}

static bool has_requests(const infer_engine *engine)
{
    return engine->scheduler.running_count || engine->scheduler.waiting_count;
}

infer_status infer_engine_step(infer_engine *engine, bool *more)
{
    TRY(check_idle(engine));
    infer_status status = has_requests(engine) ? step(engine) : INFER_OK;
    if (more)
        *more = has_requests(engine);
    return status;
}

infer_status infer_engine_get_info(const infer_engine *engine, infer_engine_info *info)
{
    if (!engine)
        return FAIL(INFER_ERROR_ARGUMENT, "the engine is NULL");
    const struct scheduler *scheduler = &engine->scheduler;
    infer_engine_info ours = {
        .size = sizeof ours,
        .capacity = scheduler->pages.count * PAGE_TOKENS,
        .used = (scheduler->pages.count - scheduler->pages.free_count) * PAGE_TOKENS,
        .longest = engine->rules.longest,
        .parallel = scheduler->parallel,
        .running = scheduler->running_count,
        .waiting = scheduler->waiting_count,
        .preemptions = scheduler->preemptions,
        .cache_bytes = batcher_cache_bytes(engine->batcher),
        .context = batcher_context(engine->batcher),
    };
    return sized_write(info, &ours, sizeof ours);
}
