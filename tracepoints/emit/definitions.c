/* A run has a definition of its plan at most REPEAT_BYTES before it, and another at most that far
 * after it. So a slice twice as long holds one of the two, wherever it was cut. */
#include "tracepoints/emit/definitions.h"

#include "tracepoints/emit/provider/provider.h"
#include "tracepoints/schema/codec.h"
#include "version.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>
#include <time.h>
#include <unistd.h>

enum { REPEAT_BYTES = 256 * 1024, CONTEXT_TEXT_MAX = 256 };

/* No run needs them to be read, so they repeat seldom, and the more seldom the more there are. */
enum { MAX_KERNELS = 4096, REPEAT_BYTES_PER_KERNEL = 32 * 1024 };

static uint64_t random_id(void)
{
    static _Atomic uint64_t serial;
    uint64_t id;
    if (getrandom(&id, sizeof id, GRND_NONBLOCK) != sizeof id) {
        struct timespec now;
        clock_gettime(CLOCK_REALTIME, &now);
        uint64_t seed[] = {(uint64_t)now.tv_sec, (uint64_t)now.tv_nsec, (uint64_t)getpid(), serial++, (uintptr_t)&id};
        id = desc_hash(seed, LENGTH_OF(seed));
    }
    return id ? id : 1;
}

/* Cut short, so that the event fits the smallest sub-buffer. */
bool definitions_set_text(struct definitions *definitions, const char **field, const char *text)
{
    char cut[CONTEXT_TEXT_MAX];
    snprintf(cut, sizeof cut, "%s", text ? text : "");
    const char *kept = string_pool_add(&definitions->strings, cut);
    if (kept)
        *field = kept;
    return kept;
}

bool definitions_init(struct definitions *definitions, const struct context_event *context)
{
    struct context_event *event = &definitions->context;
    *event = *context;
    event->context = random_id();
    event->schema = TRACE_SCHEMA;
    event->program = program_invocation_short_name;
    event->build = INFER_BUILD;
    const char **texts[] = {CONTEXT_TEXTS(event)};
    for (size_t i = 0; i < LENGTH_OF(texts); i++)
        if (!definitions_set_text(definitions, texts[i], *texts[i]))
            return false;
    return true;
}

void definitions_clear(struct definitions *definitions)
{
    string_pool_clear(&definitions->strings);
    free(definitions->packed.items);
    free(definitions->kernels.items);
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
        definitions->kernels_written = 0;
        for (struct defined_plan *plan = definitions->plans; plan; plan = plan->next)
            plan->announced = false;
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

static void write_plan(const struct definitions *definitions, struct defined_plan *plan)
{
    infer_trace_plan(&(struct plan_event){
        .context = definitions->context.context,
        .plan = plan->desc->id,
        .chunk = {.total = plan->word_count, .count = plan->word_count, .words = plan->words},
    });
    if (!plan->announced)
        write_decisions(definitions, plan->desc);
    plan->announced = true;
    plan->used = false;
    plan->defined_at = definitions->position;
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

void definitions_add_kernel(struct definitions *definitions, const struct kernel_event *kernel)
{
    if (definitions->kernels.count == MAX_KERNELS)
        return;
    struct kernel_event copy = *kernel;
    copy.context = definitions->context.context;
    copy.kernel = string_pool_add(&definitions->strings, kernel->kernel);
    copy.constants = string_pool_add(&definitions->strings, kernel->constants);
    for (size_t i = 0; i < definitions->kernels.count; i++)
        if (memcmp(&definitions->kernels.items[i], &copy, sizeof copy) == 0)
            return;
    if (copy.kernel && copy.constants)
        (void)LIST_APPEND(definitions->kernels, copy);
}

static void write_kernels(struct definitions *definitions)
{
    size_t count = definitions->kernels.count;
    if (definitions->position - definitions->kernels_at >= max_u64(REPEAT_BYTES, count * REPEAT_BYTES_PER_KERNEL))
        definitions->kernels_written = 0;
    if (!definitions->kernels_written)
        definitions->kernels_at = definitions->position;
    while (definitions->kernels_written < count)
        infer_trace_kernel(&definitions->kernels.items[definitions->kernels_written++]);
}

/* A huge plan waits for its own size in run events, so that it never takes over half of the trace. */
static bool is_stale(const struct definitions *definitions, const struct defined_plan *plan)
{
    return definitions->position - plan->defined_at >= max_u64(REPEAT_BYTES, plan->word_count * sizeof(uint64_t));
}

bool definitions_are_missing(struct definitions *definitions, const struct defined_plan *plan)
{
    return notice_sessions(definitions) && !plan->announced;
}

void definitions_write(struct definitions *definitions, struct defined_plan *current, uint64_t next_run)
{
    if (!notice_sessions(definitions))
        return;
    write_context_if_due(definitions, next_run);
    write_kernels(definitions);
    if (current)
        current->used = true;
    for (struct defined_plan *plan = definitions->plans; plan; plan = plan->next)
        if (plan->used && (!plan->announced || is_stale(definitions, plan)))
            write_plan(definitions, plan);
}

void definitions_add(struct definitions *definitions, struct defined_plan *plan)
{
    plan->next = definitions->plans;
    definitions->plans = plan;
}

void definitions_remove(struct definitions *definitions, struct defined_plan *plan, uint64_t next_run)
{
    if (notice_sessions(definitions) && plan->used) {
        write_context_if_due(definitions, next_run);
        write_plan(definitions, plan);
    }
    for (struct defined_plan **link = &definitions->plans; *link; link = &(*link)->next) {
        if (*link == plan) {
            *link = plan->next;
            return;
        }
    }
}
