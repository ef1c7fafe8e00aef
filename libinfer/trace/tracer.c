/* The end of a run only packs and writes its timings. All else that the run is owed waits for catch_up(). */
#include "trace/tracer.h"

#include "base/util.h"
#include "trace/flusher.h"
#include "trace/statistics.h"
#include "trace/traced_plan.h"
#include "tracepoints/emit/detail.h"
#include "tracepoints/emit/provider/provider.h"
#include "tracepoints/emit/timings.h"
#include "version.h"

#include <stdio.h>
#include <stdlib.h>

enum { FEATURES_TEXT_MAX = 256 };

struct tracer {
    uint64_t context;
    struct traced_plan *running; /* NULL between runs */
    struct run_event run;
    uint64_t previous_end; /* of the latest run; 0 where there is none to measure a gap from */
    char label[INFER_MAX_LABEL];
    struct chunk shares; /* of the next run, or the one in flight until they are written */
    size_t share_bytes;

    /* The flusher's lock is over the rest. */
    struct flusher flusher;
    uint64_t runs; /* that have ended or failed */
    struct definitions definitions;
    struct statistics statistics;
    struct {
        struct traced_plan *plan; /* NULL where nothing is owed */
        struct run_timings_event event;
        bool detail;
    } owed;
};

static void lock(struct tracer *tracer)
{
    pthread_mutex_lock(&tracer->flusher.lock);
}

static void unlock(struct tracer *tracer)
{
    pthread_mutex_unlock(&tracer->flusher.lock);
}

static void catch_up(void *argument)
{
    struct tracer *tracer = argument;
    struct traced_plan *traced = tracer->owed.plan;
    if (!traced)
        return;
    tracer->owed.plan = NULL;
    if (definitions_are_missing(&tracer->definitions, &traced->defined))
        definitions_write(&tracer->definitions, &traced->defined, tracer->runs);
    if (!tracer->owed.detail && !statistics_wanted(&tracer->statistics))
        return;
    if (!traced->attribution)
        traced->attribution = attribution_create(&traced->desc);
    const struct run_figures *figures =
        traced->attribution ? attribution_read(traced->attribution, &tracer->owed.event) : NULL;
    if (figures && tracer->owed.detail)
        tracer->definitions.position += detail_write(&tracer->owed.event.run, figures);
    statistics_add(&tracer->statistics, figures);
}

static void release(struct tracer *tracer)
{
    flusher_destroy(&tracer->flusher);
    statistics_clear(&tracer->statistics);
    definitions_clear(&tracer->definitions);
    free(tracer);
}

static void list_features(const infer_device *device, char *text, size_t size)
{
    size_t length = 0;
    text[0] = '\0';
    for (uint32_t i = 0; i < device->feature_count && length < size; i++)
        if (device->features[i].in_use)
            length +=
                (size_t)snprintf(text + length, size - length, "%s%s", length ? ", " : "", device->features[i].name);
}

static infer_status describe_context(struct definitions *definitions, const struct tracer_options *options)
{
    char features[FEATURES_TEXT_MAX];
    list_features(options->device, features, sizeof features);
    const struct context_event event = {
        .writer = "libinfer " INFER_VERSION,
        .backend = options->device->backend == INFER_BACKEND_CPU ? "cpu" : "vulkan",
        .device = options->device->name,
        .driver = options->device->driver,
        .features = features,
        .model = options->model,
        .fusion = options->fusion,
        .clock = clock_kind_name(clock_kind_of(options->method)),
        .ns_per_tick = options->ns_per_tick,
    };
    return definitions_init(definitions, &event) ? INFER_OK : FAIL_NO_MEMORY();
}

infer_status tracer_create(const struct tracer_options *options, struct tracer **tracer)
{
    struct tracer *created = calloc(1, sizeof *created);
    if (!created)
        return FAIL_NO_MEMORY();
    flusher_init(&created->flusher, catch_up, created);
    infer_status status = describe_context(&created->definitions, options);
    if (status == INFER_OK)
        status = statistics_init(&created->statistics, options, &created->definitions.context);
    if (status != INFER_OK) {
        release(created);
        return status;
    }
    created->context = created->definitions.context.context;
    definitions_write(&created->definitions, NULL, 0);
    *tracer = created;
    return INFER_OK;
}

void tracer_free(struct tracer *tracer)
{
    if (!tracer)
        return;
    infer_trace_context_end(&(struct context_end_event){tracer->context, tracer->runs});
    release(tracer);
}

uint64_t tracer_context_id(const struct tracer *tracer)
{
    return tracer->context;
}

bool tracer_is_listening(const struct tracer *tracer)
{
    return statistics_wanted(&tracer->statistics) || (infer_trace_listeners() & (LISTENER_TIMINGS | LISTENER_DETAIL));
}

infer_status tracer_add_plan(struct tracer *tracer, const struct plan *plan, struct traced_plan **traced)
{
    TRY(traced_plan_create(plan, traced));
    struct traced_plan *added = *traced;
    added->defined =
        (struct defined_plan){.desc = &added->desc, .words = added->definition, .word_count = added->definition_words};
    lock(tracer);
    definitions_add(&tracer->definitions, &added->defined);
    unlock(tracer);
    return INFER_OK;
}

void tracer_drop_plan(struct tracer *tracer, struct traced_plan *traced)
{
    lock(tracer);
    catch_up(tracer);
    definitions_remove(&tracer->definitions, &traced->defined, tracer->runs);
    unlock(tracer);
    traced_plan_free(traced);
}

void tracer_set_label(struct tracer *tracer, const char *label)
{
    if (strcmp(tracer->label, label) == 0)
        return;
    snprintf(tracer->label, sizeof tracer->label, "%s", label);
    infer_trace_label(&(struct label_event){tracer->context, tracer->runs, tracer->label});
}

void tracer_set_shares(struct tracer *tracer, const uint64_t *words, uint32_t count, size_t other_bytes)
{
    tracer->shares = (struct chunk){.total = count, .count = count, .words = words};
    tracer->share_bytes = other_bytes + count * sizeof *words;
}

static void write_shares(struct tracer *tracer)
{
    if (!tracer->shares.total)
        return;
    infer_trace_run_requests(&(struct run_requests_event){tracer->context, tracer->runs, tracer->shares});
    tracer->definitions.position += tracer->share_bytes;
    tracer->shares.total = 0;
}

void tracer_run_begin(struct tracer *tracer, struct traced_plan *traced, infer_phase phase,
                      const struct lengths *lengths)
{
    tracer->running = traced;
    tracer->run = (struct run_event){
        .context = tracer->context,
        .run = tracer->runs, /* only this thread writes it */
        .plan = traced->desc.id,
        .phase = infer_phase_name(phase),
        .tokens = lengths->of[INFER_LENGTH_TOKENS],
        .kv = lengths->of[INFER_LENGTH_KV],
        .outputs = lengths->of[INFER_LENGTH_OUTPUTS],
        .label = tracer->label,
    };
    infer_trace_run_begin(&tracer->run);
}

void tracer_run_idle(struct tracer *tracer)
{
    lock(tracer);
    catch_up(tracer);
    write_shares(tracer);
    definitions_write(&tracer->definitions, &tracer->running->defined, tracer->runs);
    unlock(tracer);
}

static void write_timings(struct tracer *tracer, struct traced_plan *traced, const struct run_timings *timings)
{
    struct run_timings_event *event = &tracer->owed.event;
    event->run = tracer->run;
    traced_plan_pack(traced, timings, event);
    event->gap_ns = tracer->previous_end ? event->start_ns - tracer->previous_end : FIGURE_UNKNOWN;
    timings_write(&tracer->definitions, event);

    tracer->owed.detail = infer_trace_listeners() & LISTENER_DETAIL;
    if (tracer->owed.detail || statistics_wanted(&tracer->statistics) ||
        definitions_are_missing(&tracer->definitions, &traced->defined)) {
        tracer->owed.plan = traced;
        flusher_request(&tracer->flusher);
    }
}

void tracer_run_end(struct tracer *tracer, const struct run_timings *timings)
{
    struct traced_plan *traced = tracer->running;
    lock(tracer);
    catch_up(tracer); /* the run's idle call has done this, unless it had none */
    tracer->runs++;
    if (tracer_is_listening(tracer))
        write_timings(tracer, traced, timings);
    unlock(tracer);
    size_t segments = traced->plan->segment_count;
    tracer->previous_end = segments ? timings->segments[segments - 1].host_end : 0;
    tracer->running = NULL;
}

void tracer_fail(struct tracer *tracer, infer_status status, const char *message)
{
    lock(tracer);
    catch_up(tracer);
    definitions_write(&tracer->definitions, tracer->running ? &tracer->running->defined : NULL, tracer->runs);
    uint64_t run = tracer->running ? tracer->runs++ : FIGURE_UNKNOWN;
    unlock(tracer);
    tracer->running = NULL;
    tracer->previous_end = 0;
    tracer->shares.total = 0;
    infer_trace_error(&(struct error_event){tracer->context, run, infer_status_name(status), message});
}

struct statistics *tracer_statistics(struct tracer *tracer)
{
    lock(tracer);
    catch_up(tracer);
    unlock(tracer);
    return &tracer->statistics;
}

void tracer_stall(struct tracer *tracer, const struct stall *stall)
{
    static const char *const kinds[] = {
        [STALL_PLAN] = "plan",         [STALL_PIPELINE] = "pipeline",     [STALL_RECORD] = "record",
        [STALL_TRANSFER] = "transfer", [STALL_ALLOCATION] = "allocation",
    };
    infer_trace_stall(&(struct stall_event){
        .context = tracer ? tracer->context : 0,
        .kind = NAME_OF(kinds, stall->kind),
        .what = stall->what ? stall->what : "",
        .start_ns = stall->start,
        .duration_ns = stall->end - stall->start,
        .bytes = stall->bytes,
    });
}
