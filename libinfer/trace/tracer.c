/* The end of a run at most packs and writes its timings. All else that the run is owed waits for catch_up(), which
 * mostly comes while the device is busy with the next. */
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

/* Timings take about 5 us to read and write. They wait too where that would show, and the next run seems near. */
enum { SHORT_RUN_NS = 10 * 1000 * 1000, SHORT_GAP_NS = 1000 * 1000 };

/* What the latest run is owed. */
struct owed {
    struct traced_plan *plan;          /* NULL for nothing */
    const struct run_timings *timings; /* NULL once they are written */
    bool next_begin;                   /* the run in flight waits with its first event, to keep the order */
    bool detail;
    struct run_timings_event event;
};

struct tracer {
    uint64_t context;
    struct traced_plan *running; /* NULL between runs */
    struct run_event run;
    struct attended attended;
    bool listened;         /* to that run, when it began */
    uint64_t previous_end; /* of the latest run; 0 where there is none to measure a gap from */
    char label[INFER_MAX_LABEL];
    struct chunk shares; /* of the next run, or the one in flight until they are written */
    size_t share_bytes;

    /* The flusher's lock is over the rest. */
    struct flusher flusher;
    uint64_t runs; /* that have ended or failed */
    struct definitions definitions;
    struct statistics statistics;
    struct owed owed;
};

static void lock(struct tracer *tracer)
{
    pthread_mutex_lock(&tracer->flusher.lock);
}

static void unlock(struct tracer *tracer)
{
    pthread_mutex_unlock(&tracer->flusher.lock);
}

static void write_timings(struct tracer *tracer)
{
    struct owed *owed = &tracer->owed;
    traced_plan_pack(owed->plan, owed->timings, &owed->event);
    timings_write(&tracer->definitions, &owed->event);
    owed->timings = NULL;
    owed->detail = infer_trace_listeners() & LISTENER_DETAIL;
    if (!owed->detail && !statistics_wanted(&tracer->statistics) &&
        !definitions_are_missing(&tracer->definitions, &owed->plan->defined))
        owed->plan = NULL;
}

static void catch_up(void *argument)
{
    struct tracer *tracer = argument;
    if (tracer->owed.timings)
        write_timings(tracer);
    if (tracer->owed.next_begin)
        infer_trace_run_begin(&tracer->run);
    tracer->owed.next_begin = false;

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
        .bus = options->device->bus,
        .features = features,
        .model = options->model,
        .settings = options->settings,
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

void tracer_add_kernel(struct tracer *tracer, const struct kernel_event *kernel)
{
    lock(tracer);
    definitions_add_kernel(&tracer->definitions, kernel);
    unlock(tracer);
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
    tracer_catch_up(tracer); /* the owed event points to the old one */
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
    if (tracer->shares.total && tracer->listened) {
        infer_trace_run_requests(&(struct run_requests_event){tracer->context, tracer->runs, tracer->shares});
        tracer->definitions.position += tracer->share_bytes;
    }
    tracer->shares.total = 0;
}

bool tracer_run_begin(struct tracer *tracer, struct traced_plan *traced, infer_phase phase,
                      const struct lengths *lengths)
{
    tracer->running = traced;
    tracer->attended = lengths->attended;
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
    lock(tracer);
    bool waits = tracer->owed.next_begin = tracer->owed.timings;
    unlock(tracer);
    if (!waits && infer_trace_listeners() & LISTENER_RUN_BEGIN)
        infer_trace_run_begin(&tracer->run);
    /* Asked last, so that a session that has the run's beginning gets its timings. */
    tracer->listened =
        statistics_wanted(&tracer->statistics) || infer_trace_listeners() & (LISTENER_TIMINGS | LISTENER_DETAIL);
    return tracer->listened;
}

void tracer_run_idle(struct tracer *tracer)
{
    lock(tracer);
    catch_up(tracer);
    write_shares(tracer);
    definitions_write(&tracer->definitions, &tracer->running->defined, tracer->runs + !tracer->listened);
    unlock(tracer);
}

void tracer_run_end(struct tracer *tracer, const struct run_timings *timings)
{
    struct traced_plan *traced = tracer->running;
    const struct plan *plan = traced->plan;
    uint64_t start = timings->segments[0].host_start;
    uint64_t end = timings->segments[plan->segment_count - 1].host_end;
    uint64_t gap = tracer->previous_end ? start - tracer->previous_end : FIGURE_UNKNOWN;
    lock(tracer);
    catch_up(tracer); /* the run's idle call has done this, unless it had none */
    tracer->runs++;
    if (tracer->listened) {
        tracer->owed = (struct owed){traced, timings,
                                     .event = {.run = tracer->run,
                                               .start_ns = start,
                                               .gap_ns = gap,
                                               .duration_ns = end - start,
                                               .pairs = tracer->attended.pairs,
                                               .window_pairs = tracer->attended.window_pairs,
                                               .window_kv = tracer->attended.window_kv}};
        bool on_device = plan->segment_count == 1 && plan->segments[0].side == SIDE_DEVICE;
        if (!on_device || end - start > SHORT_RUN_NS || gap > SHORT_GAP_NS)
            write_timings(tracer);
        if (tracer->owed.plan)
            flusher_request(&tracer->flusher);
    }
    unlock(tracer);
    tracer->previous_end = end;
    tracer->running = NULL;
}

void tracer_catch_up(struct tracer *tracer)
{
    lock(tracer);
    catch_up(tracer);
    unlock(tracer);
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
    tracer_catch_up(tracer);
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
