#include "base/error.h"
#include "base/util.h"
#include "model/forward.h"
#include "runtime/context.h"

#include <inttypes.h>
#include <stdlib.h>

enum { DEFAULT_CAPACITY = 4096, DEFAULT_BATCH = 512, LOGITS_MODES = INFER_LOGITS_ALL + 1 };

struct infer_sequence {
    infer_model *model;
    infer_context *context;
    struct cache cache;
    uint32_t length;
    uint32_t batch;
    uint32_t oldest;  /* the first position that the rings still hold */
    uint32_t *places; /* room for a batch */
    uint32_t *ring_table;
    struct forward forwards[BUCKETS][LOGITS_MODES]; /* built on first use */
};

static infer_status set_up(infer_sequence *sequence, const infer_sequence_options *options)
{
    if (options->capacity > INFER_MAX_CONTEXT)
        return FAIL(INFER_ERROR_LIMIT, "a context of %" PRIu32 " tokens is past the limit, %d", options->capacity,
                    INFER_MAX_CONTEXT);
    if (options->batch > INFER_MAX_BATCH)
        return FAIL(INFER_ERROR_LIMIT, "a batch of %" PRIu32 " tokens is past the limit, %d", options->batch,
                    INFER_MAX_BATCH);
    uint32_t trained = sequence->model->config.context;
    uint32_t capacity = options->capacity ? options->capacity : MIN(trained, DEFAULT_CAPACITY);
    if (capacity > trained)
        log_message(INFER_LOG_WARNING, "the context has %" PRIu32 " tokens, but the model was trained on %" PRIu32,
                    capacity, trained);

    uint32_t batch = options->batch ? options->batch : DEFAULT_BATCH;
    sequence->batch = MIN(batch, capacity);
    TRY(model_create_context(sequence->model, options->context, &sequence->context));
    infer_type type = options->cache_type ? options->cache_type : INFER_TYPE_F16;
    sequence->cache = (struct cache){type, capacity, .longest = capacity, .slots = 1, .batch = sequence->batch};
    TRY(cache_create(&sequence->cache, sequence->model));
    struct page_table rings = forward_rings(&sequence->model->config, &sequence->cache, sequence->batch);
    sequence->places = calloc(batch, 2 * sizeof *sequence->places);
    sequence->ring_table = calloc((size_t)rings.words + 1, sizeof *sequence->ring_table);
    return sequence->places && sequence->ring_table ? INFER_OK : FAIL_NO_MEMORY();
}

infer_status infer_sequence_create(infer_model *model, const infer_sequence_options *options, infer_sequence **sequence)
{
    if (!model || !sequence)
        return FAIL(INFER_ERROR_ARGUMENT, "creating a sequence needs a model and a place for the result");
    *sequence = NULL;
    infer_sequence_options chosen = INFER_SEQUENCE_OPTIONS_INIT;
    TRY(sized_read(&chosen, sizeof chosen, options));

    infer_sequence *created = calloc(1, sizeof *created);
    if (!created)
        return FAIL_NO_MEMORY();
    created->model = model;
    atomic_fetch_add(&model->references, 1);
    infer_status status = set_up(created, &chosen);
    if (status == INFER_OK)
        *sequence = created;
    else
        infer_sequence_free(created);
    return status;
}

void infer_sequence_free(infer_sequence *sequence)
{
    if (!sequence)
        return;
    infer_context_free(sequence->context);
    for (int bucket = 0; bucket < BUCKETS; bucket++)
        for (int mode = 0; mode < LOGITS_MODES; mode++)
            forward_release(&sequence->forwards[bucket][mode]);
    cache_release(&sequence->cache);
    infer_model_free(sequence->model);
    free(sequence->places);
    free(sequence->ring_table);
    free(sequence);
}

static infer_status find_forward(infer_sequence *sequence, uint32_t tokens, infer_logits wanted,
                                 const struct forward **found)
{
    int bucket = bucket_of(tokens);
    if (tokens == 1 && wanted == INFER_LOGITS_ALL)
        wanted = INFER_LOGITS_LAST;
    struct forward *forward = &sequence->forwards[bucket][wanted];
    *found = forward;
    if (forward->graph)
        return INFER_OK;
    struct forward_shape shape = {.tokens = MIN(1U << bucket, sequence->batch)};
    shape.all_rows = wanted == INFER_LOGITS_ALL || tokens == 1;
    if (wanted != INFER_LOGITS_NONE)
        shape.outputs = shape.all_rows ? shape.tokens : 1;
    return forward_build(sequence->model, &sequence->cache, &shape, forward);
}

static struct attended enter_rings(infer_sequence *sequence, const struct forward *forward, uint32_t count,
                                   uint32_t start)
{
    const struct page_table *rings = &forward->rings;
    const struct span span = {.count = count, .position = start};
    for (uint32_t i = 0; i < count; i++)
        sequence->places[count + i] = page_table_row(rings, &span, start + i);
    page_table_write(rings, &span, 1, sequence->ring_table);
    uint32_t end = start + count;
    sequence->oldest = MAX(start ? sequence->oldest : 0, end - MIN(end, rings->ring));
    return count_attended(&span, 1, rings->window);
}

/* Whether the rings have all that a token at that position sees. */
static bool rings_reach(const infer_sequence *sequence, uint32_t position)
{
    return !position || !sequence->oldest ||
           position + 1 >= (uint64_t)sequence->oldest + sequence->model->config.window;
}

static infer_status run_batch(infer_sequence *sequence, const struct forward *forward, const infer_token *tokens,
                              uint32_t count, uint32_t start, infer_phase phase)
{
    for (uint32_t i = 0; i < count; i++)
        sequence->places[i] = start + i;
    struct attended attended =
        forward->ring_table ? enter_rings(sequence, forward, count, start) : (struct attended){0};
    int32_t last_row = (int32_t)count - 1;
    const struct span_entry span = {.tokens = count, .position = start};
    infer_binding inputs[] = {
        {forward->tokens, tokens, count * sizeof *tokens},
        {forward->places, sequence->places,
         count * infer_tensor_shape(forward->places).ne[1] * sizeof *sequence->places},
        {forward->ring_table, sequence->ring_table, (size_t)forward->rings.words * sizeof *sequence->ring_table},
        {forward->output_rows, &last_row, sizeof last_row},
        {forward->spans, &span, sizeof span},
        gather_rows(forward->gather, tokens, count),
    };
    infer_run_options options = INFER_RUN_OPTIONS_INIT;
    options.inputs = inputs;
    options.input_count = drop_unused_bindings(inputs, COUNT_OF(inputs));
    options.phase = phase;
    options.tokens = count;
    options.kv = start + count;
    if (forward->result)
        options.outputs = forward->output_rows ? 1 : count;
    return explain_batch_failure(context_run(sequence->context, forward->graph, &options, attended), count);
}

static infer_status check_request(const infer_sequence *sequence, size_t count, infer_logits wanted)
{
    if (!sequence || count == 0)
        return FAIL(INFER_ERROR_ARGUMENT, "there must be a sequence, and at least one token");
    if ((unsigned)wanted >= LOGITS_MODES)
        return FAIL(INFER_ERROR_ARGUMENT, "%d is no value of infer_logits", wanted);
    if (wanted == INFER_LOGITS_ALL && count > sequence->batch)
        return FAIL(INFER_ERROR_LIMIT, "logits for all of %zu tokens are wanted, but a batch holds %" PRIu32, count,
                    sequence->batch);
    return INFER_OK;
}

static infer_status check_room(const infer_sequence *sequence, size_t count)
{
    if (count > sequence->cache.capacity - sequence->length)
        return FAIL(INFER_ERROR_LIMIT, "%zu tokens do not fit in a context of %" PRIu32 " that holds %" PRIu32, count,
                    sequence->cache.capacity, sequence->length);
    return INFER_OK;
}

infer_status infer_sequence_eval(infer_sequence *sequence, const infer_token *tokens, size_t count, infer_phase phase,
                                 infer_logits wanted, const float **logits)
{
    if (logits)
        *logits = NULL;
    TRY(check_request(sequence, count, wanted));
    TRY(check_room(sequence, count));
    TRY(model_check_tokens(sequence->model, tokens, count));

    const struct forward *forward;
    uint32_t start = sequence->length, done = 0;
    do {
        uint32_t size = MIN((uint32_t)count - done, sequence->batch);
        TRY(find_forward(sequence, size, done + size == count ? wanted : INFER_LOGITS_NONE, &forward));
        infer_status status = run_batch(sequence, forward, tokens + done, size, start + done, phase);
        /* This is what a failure leaves, once the state or the rings have moved on. */
        if (model_is_recurrent(sequence->model) || !rings_reach(sequence, start))
            sequence->length = 0;
        TRY(status);
        done += size;
    } while (done < count);

    if (logits && forward->result) {
        const void *data;
        TRY(infer_context_map(sequence->context, forward->result, &data));
        *logits = data;
    }
    sequence->length = start + done;
    return INFER_OK;
}

static infer_status prepare_batch(infer_sequence *sequence, uint32_t count, infer_logits wanted)
{
    const struct forward *forward;
    TRY(find_forward(sequence, count, wanted, &forward));
    return explain_batch_failure(infer_context_prepare(sequence->context, forward->graph), count);
}

infer_status infer_sequence_prepare(infer_sequence *sequence, size_t count, infer_logits wanted)
{
    TRY(check_request(sequence, count, wanted));
    if (count > sequence->batch)
        TRY(prepare_batch(sequence, sequence->batch, INFER_LOGITS_NONE));
    return prepare_batch(sequence, (uint32_t)((count - 1) % sequence->batch) + 1, wanted);
}

infer_status infer_sequence_truncate(infer_sequence *sequence, uint32_t length)
{
    if (!sequence)
        return FAIL(INFER_ERROR_ARGUMENT, "the sequence is NULL");
    if (length > sequence->length)
        return FAIL(INFER_ERROR_ARGUMENT, "a sequence of %" PRIu32 " tokens cannot be cut to %" PRIu32,
                    sequence->length, length);
    if (model_is_recurrent(sequence->model) && length && length < sequence->length)
        return FAIL(INFER_ERROR_UNSUPPORTED,
                    "a recurrent model's state cannot be wound back: cut the sequence to 0, and run its tokens again");
    if (!rings_reach(sequence, length))
        return FAIL(INFER_ERROR_UNSUPPORTED,
                    "the sliding layers have forgotten the tokens before %" PRIu32
                    ", so the sequence cannot be cut to %" PRIu32 ": cut it to 0, and run its tokens again",
                    sequence->oldest, length);
    sequence->length = length;
    return INFER_OK;
}

infer_status infer_sequence_get_info(const infer_sequence *sequence, infer_sequence_info *info)
{
    if (!sequence)
        return FAIL(INFER_ERROR_ARGUMENT, "the sequence is NULL");
    infer_sequence_info ours = {
        .size = sizeof ours,
        .length = sequence->length,
        .capacity = sequence->cache.capacity,
        .batch = sequence->batch,
        .cache_bytes = sequence->cache.bytes,
        .context = sequence->context,
    };
    return sized_write(info, &ours, sizeof ours);
}
