#include "analyzer/commands/live.h"

#include "analyzer/base/message.h"
#include "analyzer/commands/commands.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <time.h>

struct saved_plan {
    uint64_t id;
    struct chunk definition;
};

uint64_t live_now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static bool remember(void *user, uint64_t id, const struct chunk *definition)
{
    struct live *live = user;
    struct saved_plan *plan = id_map_get(&live->plans, id, sizeof *plan);
    if (plan && plan->definition.words)
        return true;
    size_t size = definition->count * sizeof *definition->words;
    uint64_t *words = plan ? malloc(size) : NULL;
    if (!words)
        return OUT_OF_MEMORY();
    plan->definition = *definition;
    plan->definition.words = memcpy(words, definition->words, size);
    return true;
}

static const struct chunk *recall(void *user, uint64_t id)
{
    struct live *live = user;
    const struct saved_plan *plan = id_map_get(&live->plans, id, sizeof *plan);
    return plan && plan->definition.words ? &plan->definition : NULL;
}

static uint64_t gpu_time(const struct run_figures *figures)
{
    const struct plan_desc *desc = figures->desc;
    uint64_t ns = 0;
    for (size_t i = 0; i < desc->steps.count; i++)
        if (strcmp(desc->segments.items[desc->steps.items[i].segment].backend, "cpu") != 0)
            ns = figure_add(ns, figures->steps[i].ns);
    /* Between two samples of query timing, only the whole is known. */
    if (ns == FIGURE_UNKNOWN && desc->segments.count == 1 && figures->span_ns != FIGURE_UNKNOWN)
        return figures->span_ns - figures->idle_ns;
    return ns;
}

static bool count_run(void *user, const struct joined_run *run)
{
    if (!run->event)
        return true;
    const struct run_figures *figures = run->figures;
    struct live *live = user;
    struct live_context *context = id_map_get(&live->contexts, run->context->event.context, sizeof *context);
    if (!context)
        return OUT_OF_MEMORY();
    struct activity *activity = &context->activity;
    activity->runs++;
    *(phase_named(figures->phase) == PHASE_DECODE ? &activity->decode_tokens : &activity->other_tokens) +=
        run->event->run.tokens;
    activity->gpu_ns = figure_add(activity->gpu_ns, gpu_time(figures));
    activity->time_ns = figure_add(activity->time_ns, figures->wall_ns);
    return true;
}

static bool describe_contexts(struct live *live)
{
    for (size_t i = 0; i < live->summary.contexts.count; i++) {
        const struct context_event *event = &live->summary.contexts.items[i].event;
        if (!live->summary.contexts.items[i].described)
            continue;
        struct live_context *context = id_map_get(&live->contexts, event->context, sizeof *context);
        if (!context)
            return OUT_OF_MEMORY();
        context->event = (struct context_event){.pid = event->pid,
                                                .program = string_pool_add(&live->strings, event->program),
                                                .model = string_pool_add(&live->strings, event->model),
                                                .device = string_pool_add(&live->strings, event->device)};
        if (!context->event.program || !context->event.model || !context->event.device)
            return OUT_OF_MEMORY();
    }
    return true;
}

static bool read_interval(struct live *live, char *chunks)
{
    for (size_t i = 0; i < live->contexts.all.count; i++)
        ((struct live_context *)live->contexts.all.items[i])->activity = (struct activity){0};
    summary_clear(&live->summary);
    diagnostics_clear(&live->diagnostics);
    const struct subscriber subscribers[] = {summary_start(&live->summary, 1U << live->by),
                                             {live, .run = count_run, .remember = remember, .recall = recall}};
    struct options options = {.operands = (char *[]){chunks, NULL}, .selection.phases = live->phases, .if_empty = ""};
    return !chunks || command_read(&options, subscribers, LENGTH_OF(subscribers), &live->diagnostics);
}

static pid_t pid_of(const char *text)
{
    return (pid_t)strtol(text, NULL, 10);
}

bool live_open(struct live *live, char *const *pids, enum grouping by, unsigned phases)
{
    for (char *const *pid = pids; *pid; pid++)
        if (kill(pid_of(*pid), 0) != 0 && errno == ESRCH)
            return FAILED("there is no process %s", *pid);
    live->by = by;
    live->phases = phases;
    if (!read_interval(live, NULL) || !workspace_open(&live->workspace, "top"))
        return false;
    live->output = workspace_output(&live->workspace, NULL);
    bool ok = live->output && session_create(&live->session, &live->workspace, live->output, 0);
    for (; ok && *pids; pids++)
        ok = session_track(&live->session, pid_of(*pids));
    ok = ok && session_start(&live->session);
    live->rotated_ns = live_now_ns();
    return ok;
}

bool live_refresh(struct live *live)
{
    char chunks[PATH_MAX + 16];
    snprintf(chunks, sizeof chunks, "%s/archives", live->output);
    uint64_t now = live_now_ns();
    live->interval_ns = now - live->rotated_ns;
    live->rotated_ns = now;
    bool ok = session_rotate(&live->session) && read_interval(live, folder_has_files(chunks) ? chunks : NULL) &&
              describe_contexts(live);
    folder_empty(chunks);
    return ok;
}

bool live_close(struct live *live)
{
    bool ok = session_close(&live->session);
    workspace_close(&live->workspace);
    free(live->output);
    for (size_t i = 0; i < live->plans.all.count; i++)
        free((void *)((struct saved_plan *)live->plans.all.items[i])->definition.words);
    id_map_clear(&live->plans);
    id_map_clear(&live->contexts);
    string_pool_clear(&live->strings);
    summary_clear(&live->summary);
    diagnostics_clear(&live->diagnostics);
    return ok;
}
