/* A run has a definition of its plan at most REPEAT_BYTES before it, and another at most that far
 * after it. So a slice twice as long holds one of the two, wherever it was cut. */
#include "trace/definitions.h"

#include "base/util.h"
#include "tracepoints/provider/provider.h"
#include "version.h"

#include <errno.h>
#include <stdio.h>
#include <sys/random.h>
#include <unistd.h>

enum { REPEAT_BYTES = 256 * 1024, CONTEXT_TEXT_MAX = 256 };

static uint64_t random_id(void)
{
    static _Atomic uint64_t serial;
    uint64_t id;
    if (getrandom(&id, sizeof id, GRND_NONBLOCK) != sizeof id) {
        uint64_t seed[] = {now_ns(), (uint64_t)getpid(), atomic_fetch_add(&serial, 1), (uintptr_t)&id};
        id = hash_bytes(HASH_SEED, seed, sizeof seed);
    }
    return id ? id : 1;
}

/* Cut short, so that the event fits the smallest sub-buffer. */
static bool keep(struct definitions *definitions, const char **field, const char *text)
{
    char cut[CONTEXT_TEXT_MAX];
    snprintf(cut, sizeof cut, "%s", text ? text : "");
    *field = string_pool_add(&definitions->strings, cut);
    return *field;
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

infer_status definitions_init(struct definitions *definitions, const struct tracer_options *options)
{
    struct context_event *event = &definitions->context;
    *event = (struct context_event){
        .context = random_id(),
        .schema = TRACE_SCHEMA,
        .writer = "libinfer " INFER_VERSION,
        .build = INFER_BUILD,
        .backend = options->device->backend == INFER_BACKEND_CPU ? "cpu" : "vulkan",
        .clock = clock_kind_name(clock_kind_of(options->method)),
        .ns_per_tick = options->ns_per_tick,
    };
    char features[CONTEXT_TEXT_MAX];
    list_features(options->device, features, sizeof features);
    bool kept = keep(definitions, &event->program, program_invocation_short_name) &&
                keep(definitions, &event->device, options->device->name) &&
                keep(definitions, &event->driver, options->device->driver) &&
                keep(definitions, &event->features, features) && keep(definitions, &event->model, options->model) &&
                keep(definitions, &event->fusion, options->fusion);
    return kept ? INFER_OK : FAIL_NO_MEMORY();
}

void definitions_clear(struct definitions *definitions)
{
    string_pool_clear(&definitions->strings);
}

/* Returns whether anyone listens. A new session has been told nothing. */
static bool notice_sessions(struct definitions *definitions)
{
    unsigned epoch = infer_trace_epoch();
    bool listening = infer_trace_listeners() & LISTENER_DEFINITIONS;
    if (epoch != definitions->epoch || listening != definitions->listening) {
        definitions->epoch = epoch;
        definitions->listening = listening;
        definitions->announced = false;
        for (struct traced_plan *traced = definitions->plans; traced; traced = traced->next)
            traced->announced = false;
    }
    return listening;
}

static void write_decisions(const struct definitions *definitions, const struct plan_desc *desc)
{
    for (size_t i = 0; i < desc->decisions.count; i++) {
        const struct desc_decision *decision = &desc->decisions.items[i];
        const struct desc_node *first = &desc->nodes.items[decision->first];
        const struct desc_node *cause = &desc->nodes.items[decision->cause];
        infer_trace_fusion_decision(&(struct fusion_decision_event){
            .context = definitions->context.context,
            .plan = desc->id,
            .pattern = decision->pattern,
            .applied = !*decision->reason,
            .reason = decision->reason,
            .tensor = *first->name ? first->name : first->op,
            .cause = *cause->name ? cause->name : cause->op,
            .layer = first->layer,
        });
    }
}

static void write_plan(const struct definitions *definitions, struct traced_plan *traced)
{
    infer_trace_plan(&(struct plan_event){
        .context = definitions->context.context,
        .plan = traced->desc.id,
        .chunk = {.total = traced->definition_words, .count = traced->definition_words, .words = traced->definition},
    });
    if (!traced->announced)
        write_decisions(definitions, &traced->desc);
    traced->announced = true;
    traced->used = false;
    traced->defined_at = definitions->position;
}

static void write_context_if_due(struct definitions *definitions, uint64_t next_run)
{
    if (definitions->announced && definitions->position - definitions->defined_at < REPEAT_BYTES)
        return;
    definitions->context.run = next_run;
    definitions->context.pid = getpid();
    infer_trace_context(&definitions->context);
    definitions->announced = true;
    definitions->defined_at = definitions->position;
}

/* A huge plan waits for its own size in run events, so that it never takes over half of the trace. */
static bool is_stale(const struct definitions *definitions, const struct traced_plan *traced)
{
    return definitions->position - traced->defined_at >= MAX(REPEAT_BYTES, traced->definition_words * sizeof(uint64_t));
}

bool definitions_are_missing(struct definitions *definitions, const struct traced_plan *traced)
{
    return notice_sessions(definitions) && !traced->announced;
}

void definitions_write(struct definitions *definitions, struct traced_plan *current, uint64_t next_run)
{
    if (!notice_sessions(definitions))
        return;
    write_context_if_due(definitions, next_run);
    if (current)
        current->used = true;
    for (struct traced_plan *traced = definitions->plans; traced; traced = traced->next)
        if (traced->used && (!traced->announced || is_stale(definitions, traced)))
            write_plan(definitions, traced);
}

void definitions_add(struct definitions *definitions, struct traced_plan *traced)
{
    traced->next = definitions->plans;
    definitions->plans = traced;
}

void definitions_remove(struct definitions *definitions, struct traced_plan *traced, uint64_t next_run)
{
    if (notice_sessions(definitions) && traced->used) {
        write_context_if_due(definitions, next_run);
        write_plan(definitions, traced);
    }
    for (struct traced_plan **link = &definitions->plans; *link; link = &(*link)->next) {
        if (*link == traced) {
            *link = traced->next;
            return;
        }
    }
}
