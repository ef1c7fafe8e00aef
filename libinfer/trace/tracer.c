#include "trace/tracer.h"

#include "base/util.h"
#include "trace/definitions.h"
#include "tracepoints/provider/provider.h"

#include <stdlib.h>

/* What a run's events take, less their words. */
enum { RUN_EVENT_BYTES = 140 };

struct tracer {
    struct definitions definitions;
    struct traced_plan *running; /* NULL between runs */
    struct run_event run;        /* `run` counts the runs that have ended */
    uint64_t previous_end;       /* of the latest run; 0 before the first */
};

infer_status tracer_create(const struct tracer_options *options, struct tracer **tracer)
{
    struct tracer *created = calloc(1, sizeof *created);
    if (!created)
        return FAIL_NO_MEMORY();
    infer_status status = definitions_init(&created->definitions, options);
    if (status != INFER_OK) {
        definitions_clear(&created->definitions);
        free(created);
        return status;
    }
    created->run.context = created->definitions.context.context;
    definitions_write(&created->definitions, NULL, 0);
    *tracer = created;
    return INFER_OK;
}

void tracer_free(struct tracer *tracer)
{
    if (!tracer)
        return;
    infer_trace_context_end(&(struct context_end_event){tracer->run.context, tracer->run.run});
    definitions_clear(&tracer->definitions);
    free(tracer);
}

uint64_t tracer_context_id(const struct tracer *tracer)
{
    return tracer->run.context;
}

bool tracer_is_listening(const struct tracer *tracer)
{
    (void)tracer;
    return infer_trace_listeners() & (LISTENER_TIMINGS | LISTENER_DETAIL);
}

infer_status tracer_add_plan(struct tracer *tracer, const struct plan *plan, struct traced_plan **traced)
{
    TRY(traced_plan_create(plan, traced));
    definitions_add(&tracer->definitions, *traced);
    return INFER_OK;
}

void tracer_drop_plan(struct tracer *tracer, struct traced_plan *traced)
{
    if (!traced)
        return;
    definitions_remove(&tracer->definitions, traced, tracer->run.run);
    traced_plan_free(traced);
}

void tracer_run_begin(struct tracer *tracer, struct traced_plan *traced, infer_phase phase,
                      const struct lengths *lengths)
{
    tracer->running = traced;
    tracer->run.plan = traced->desc.id;
    tracer->run.phase = infer_phase_name(phase);
    tracer->run.tokens = lengths->of[INFER_LENGTH_TOKENS];
    tracer->run.kv = lengths->of[INFER_LENGTH_KV];
    tracer->run.outputs = lengths->of[INFER_LENGTH_OUTPUTS];
    infer_trace_run_begin(&tracer->run);
}

void tracer_run_idle(struct tracer *tracer)
{
    definitions_write(&tracer->definitions, tracer->running, tracer->run.run);
}

void tracer_run_end(struct tracer *tracer, const struct run_timings *timings)
{
    struct traced_plan *traced = tracer->running;
    if (tracer_is_listening(tracer)) {
        struct run_timings_event event = {.run = tracer->run};
        traced_plan_pack(traced, timings, &event);
        event.gap_ns = tracer->previous_end ? event.start_ns - tracer->previous_end : FIGURE_UNKNOWN;
        infer_trace_run_timings(&event);
        tracer->definitions.position += RUN_EVENT_BYTES + event.chunk.total * sizeof(uint64_t);
    }
    size_t segments = traced->plan->segment_count;
    tracer->previous_end = segments ? timings->segments[segments - 1].host_end : 0;
    tracer->running = NULL;
    tracer->run.run++;
}

void tracer_fail(struct tracer *tracer, infer_status status, const char *message)
{
    definitions_write(&tracer->definitions, tracer->running, tracer->run.run);
    uint64_t run = tracer->running ? tracer->run.run++ : FIGURE_UNKNOWN;
    tracer->running = NULL;
    tracer->previous_end = 0;
    infer_trace_error(&(struct error_event){tracer->run.context, run, infer_status_name(status), message});
}

void tracer_stall(struct tracer *tracer, const struct stall *stall)
{
    static const char *const kinds[] = {
        [STALL_PLAN] = "plan",         [STALL_PIPELINE] = "pipeline",     [STALL_RECORD] = "record",
        [STALL_TRANSFER] = "transfer", [STALL_ALLOCATION] = "allocation",
    };
    infer_trace_stall(&(struct stall_event){
        .context = tracer ? tracer->run.context : 0,
        .kind = NAME_OF(kinds, stall->kind),
        .what = stall->what ? stall->what : "",
        .start_ns = stall->start,
        .duration_ns = stall->end - stall->start,
        .bytes = stall->bytes,
    });
}
