/* Gathers submits into runs. runs.h gives the rules. */
#include "tracepoints/layer/runs.h"

#include "tracepoints/layer/batch/batch.h"

#include <stdlib.h>

/* A finished run that nothing has followed for QUIET_NS is over. */
enum { MAX_RUNS = 16384, QUIET_NS = 40 * 1000 * 1000 };

static bool is_open_in(const struct run *run, pthread_t thread)
{
    return !run->closed && pthread_equal(run->thread, thread);
}

static bool is_mine(const struct run *run)
{
    return is_open_in(run, pthread_self());
}

static struct batch *current_batch(const struct device *device)
{
    return device->ggml ? batch_current() : NULL;
}

/* From now on the device's stalls belong to the batch's context. */
static void join_batch(struct device *device, struct run *run)
{
    struct batch *batch = run->batch ? NULL : current_batch(device);
    if (!batch)
        return;
    device->context = batch_hold(batch);
    run->batch = batch;
    run->held = true;
}

static void close_run(struct device *device, struct run *run)
{
    if (!run->closed && run->dispatches)
        sampler_end_run(&device->sampler, run->leader->facts.first_dispatch, run->hash, 2 * run->spans,
                        (run->end_ns ? run->end_ns : monotonic_ns()) - run->start_ns);
    run->closed = true;
}

/* Keeps the list that every hook walks short. Returns its end. */
static struct run **retire_finished(struct device *device)
{
    struct run **link = &device->runs;
    for (struct run *run; (run = *link);) {
        if (!run->closed || (run->first && !run->end_ns && !run->failure)) {
            link = &run->next;
            continue;
        }
        *link = run->next;
        run->next = NULL;
        *(device->finished ? &device->last_finished->next : &device->finished) = run;
        device->last_finished = run;
    }
    return link;
}

static struct run *open_run(struct device *device, struct queue *queue)
{
    struct run **slot = retire_finished(device);
    struct run *run = device->live_runs < MAX_RUNS ? calloc(1, sizeof *run) : NULL;
    if (!run)
        return NULL;
    run->queue = queue;
    run->thread = pthread_self();
    run->number = FIGURE_UNKNOWN;
    if (queue->label_depth)
        memccpy(run->label, queue->labels[min_u64(queue->label_depth, QUEUE_LABEL_DEPTH) - 1], '\0', sizeof run->label);
    atomic_fetch_add_explicit(&device->live_runs, 1, memory_order_relaxed);
    return *slot = run;
}

/* A program that records ahead of its waits would keep one choice for ever, so such a run does not pass its own on. */
bool runs_choose(struct device *device, struct recording *recording)
{
    pthread_mutex_lock(&device->lock);
    const struct run *open = NULL;
    for (struct run *run = device->runs; run; run = run->next)
        if (is_mine(run) && run->dispatches)
            open = run;
    recording->facts.ahead = open;
    bool stepwise = open && (open->held || !open->leader->facts.ahead)
                        ? open->leader->facts.stepwise
                        : sampler_choose(&device->sampler, recording->facts.first_dispatch, infer_trace_epoch());
    pthread_mutex_unlock(&device->lock);
    return stepwise;
}

void runs_note_recording(struct device *device, const struct recording *recording)
{
    const struct batch *batch = current_batch(device);
    for (struct run *run = device->runs; run; run = run->next) {
        if (is_mine(run) && batch && batch != run->batch && (run->batch || run->dispatches))
            close_run(device, run);
        if (is_mine(run) && run->held && !run->awaited)
            run->awaited = recording;
    }
}

void runs_note_graph(struct device *device, struct queue *queue)
{
    const struct batch *batch = current_batch(device);
    bool joined = false;
    for (struct run *run = device->runs; run; run = run->next) {
        if (is_mine(run) && run->held && run->queue == queue && batch && batch == run->batch)
            joined = true;
        else if (is_mine(run))
            close_run(device, run);
    }
    device->mid_graph = !anyone_listens() || batch_is_skipped();
    struct run *run = joined || device->mid_graph ? NULL : open_run(device, queue);
    if (run) {
        run->held = true;
        join_batch(device, run);
    }
}

void runs_note_label(struct device *device, const struct queue *queue)
{
    for (struct run *run = device->runs; run; run = run->next)
        if (is_mine(run) && run->queue == queue && !run->held)
            close_run(device, run);
}

static struct run *find_run(struct device *device, struct queue *queue, const struct recording *recording)
{
    for (struct run *run = device->runs; run; run = run->next) {
        if (!is_mine(run) || run->queue != queue)
            continue;
        if (run->commands + recording->script->commands.count > RUN_MAX_COMMANDS)
            close_run(device, run);
        /* Once a graph has been waited for, a copy is more likely the next one's input than a part of it. */
        else if (!run->waited || recording->facts.dispatches || !run->dispatches || current_batch(device))
            return run;
    }
    return open_run(device, queue);
}

static void add_execution(struct device *device, struct run *run, struct execution *execution)
{
    struct recording *recording = execution->recording;
    recording->facts.references++;
    for (size_t i = 0; i < recording->blocks.count; i++)
        recording->blocks.items[i]->pending = execution;
    if (!run->first)
        run->start_ns = monotonic_ns();
    *(run->first ? &run->last->next : &run->first) = execution;
    run->last = execution;
    if (recording->facts.dispatches && !run->dispatches) {
        run->leader = recording;
        join_batch(device, run);
        sampler_start_run(&device->sampler);
    }
    if (run->batch)
        execution->position = batch_note_submit(run->batch);
    sampler_charge(&device->sampler, recording->facts.step_queries);
    run->commands += (uint32_t)recording->script->commands.count;
    run->spans += recording->facts.spans;
    run->dispatches += recording->facts.dispatches;
    run->hash = hash_mix(run->hash, recording->facts.hash);
    run->end_ns = 0;
    run->waited = false;
    run->awaited = NULL;
}

void runs_note_submit(struct device *device, struct queue *queue, struct recording *recording)
{
    for (struct run *run = device->runs; run; run = run->next)
        if (run->awaited == recording)
            run->awaited = NULL;
    if (!recording->script->commands.count && !recording->facts.broken)
        return;
    /* A copy between backends is a step of its batch already. */
    if (!recording->facts.dispatches && batch_is_copying(current_batch(device)))
        return;
    struct run *run = recording->facts.broken ? NULL : find_run(device, queue, recording);
    struct execution *execution = run ? malloc(sizeof *execution) : NULL;
    if (!execution) {
        device_miss(device, MISS_NO_MEMORY, 1);
        return;
    }
    *execution = (struct execution){.recording = recording, .progress = recording->facts.submitted};
    add_execution(device, run, execution);
}

/* A thread that leaves its waits to another, and keeps ahead of it, would otherwise have one endless run. */
void runs_note_wait(struct device *device, pthread_t thread)
{
    bool by_another = !pthread_equal(thread, pthread_self());
    for (struct run *run = device->runs; run; run = run->next) {
        if (!is_open_in(run, thread) || !run->first || (by_another && run->held && !run->end_ns))
            continue;
        run->waited = true;
        if (!run->held)
            close_run(device, run);
    }
}

void queue_complete(struct device *device, struct progress progress)
{
    struct queue *queue = progress.queue;
    if (!queue || progress.serial <= queue->completed)
        return;
    queue->completed = progress.serial;
    for (struct run *run = device->runs; run; run = run->next)
        if (run->queue == queue && run->last && !run->end_ns && run->last->progress.serial <= queue->completed)
            run->end_ns = monotonic_ns();
}

/* If the layer had not seen it finish, the program has waited by means that have no hook, such as an exported fence. */
void runs_note_reuse(struct device *device, const struct recording *recording)
{
    struct queue *queue = recording->facts.submitted.queue;
    if (!queue || recording->facts.submitted.serial <= queue->completed)
        return;
    queue_complete(device, recording->facts.submitted);
    for (struct run *run = device->runs; run; run = run->next)
        if (run->queue == queue && !run->held && run->first && run->first->progress.serial <= queue->completed)
            close_run(device, run);
}

bool runs_note_failure(struct device *device, const char *call, VkResult result)
{
    bool any = false;
    for (struct run *run = device->runs; run; run = run->next) {
        if (!run->dispatches || run->end_ns || run->failure || (result != VK_ERROR_DEVICE_LOST && !is_mine(run)))
            continue;
        close_run(device, run);
        run->failure = result;
        run->failed_call = call;
        any = true;
    }
    return any;
}

static bool is_over(const struct run *run)
{
    return run->end_ns && !run->awaited && monotonic_ns() - run->end_ns >= QUIET_NS &&
           !(run->batch && batch_is_running(run->batch));
}

void runs_close_quiet(struct device *device, bool all)
{
    for (struct run *run = device->runs; run; run = run->next)
        if (all || is_over(run))
            close_run(device, run);
    retire_finished(device);
}

struct run *runs_take(struct device *device)
{
    struct run *run = device->finished;
    if (run) {
        device->finished = run->next;
        atomic_fetch_sub_explicit(&device->live_runs, 1, memory_order_relaxed);
    }
    return run;
}

void run_free(struct device *device, struct run *run)
{
    for (struct execution *execution; (execution = run->first);) {
        run->first = execution->next;
        for (size_t i = 0; i < execution->recording->blocks.count; i++)
            if (execution->recording->blocks.items[i]->pending == execution)
                execution->recording->blocks.items[i]->pending = NULL;
        recording_release(device, execution->recording);
        free(execution->saved);
        free(execution);
    }
    if (run->batch)
        batch_release(run->batch);
    free(run);
}

void runs_clear(struct device *device)
{
    for (struct run *run; (run = runs_take(device));)
        run_free(device, run);
    for (struct run *run; (run = device->runs);) {
        device->runs = run->next;
        run_free(device, run);
    }
}
