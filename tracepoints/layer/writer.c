/* A run's beginning is written with its end, unless it is slow to come. So a session that stops has no run
 * without an end, and a run that hangs is still recorded. */
#include "tracepoints/layer/writer.h"

#include "tracepoints/emit/detail.h"

#include <stdio.h>
#include <stdlib.h>

void writer_clear(struct writer *writer)
{
    plans_clear(&writer->plans);
    definitions_clear(&writer->definitions);
    timeline_clear(&writer->timeline);
    free(writer->words.items);
}

static struct run_event event_of(const struct writer *writer, const struct run *run, const struct plan *plan)
{
    return (struct run_event){
        .context = writer->device->context,
        .run = run->number,
        .plan = plan ? plan->desc.id : 0,
        .phase = run->batch.serial ? run->batch.phase : (plan ? plan->graph.phase : "unknown"),
        .tokens = run->batch.tokens,
        .kv = plan ? plan->graph.kv : 0,
        .outputs = run->batch.outputs,
        .label = run->label,
    };
}

void writer_begin(struct writer *writer, struct run *run, const struct plan *plan)
{
    struct definitions *definitions = &writer->definitions;
    if (run->number != FIGURE_UNKNOWN)
        return;
    run->number = writer->runs++;
    if (!*definitions->context.model)
        definitions_set_text(definitions, &definitions->context.model, run->batch.model);
    definitions_write(definitions, NULL, run->number);
    if (strcmp(writer->label, run->label) != 0) {
        memcpy(writer->label, run->label, sizeof writer->label);
        infer_trace_label(&(struct label_event){writer->device->context, run->number, run->label});
    }
    struct run_event event = event_of(writer, run, plan);
    infer_trace_run_begin(&event);
}

static bool pack(struct writer *writer, const struct run *run, const struct plan *plan, struct run_timings_event *event)
{
    const struct timeline *line = &writer->timeline;
    const struct plan_desc *desc = &plan->desc;
    size_t most = 2 + desc->submits.count + desc->steps.count;
    if (!list_grow(&writer->words.items, &writer->words.capacity, most, sizeof(uint64_t)))
        return false;
    uint8_t shift = event->shift = stamps_shift(max_u64(line->longest, run->end_ns - event->start_ns));
    uint64_t *word = writer->words.items;
    *word++ = line->header;
    *word++ = stamps_pack(run->start_ns - event->start_ns, run->end_ns - event->start_ns, shift);
    const struct stamps *stamps = line->stamps.items;
    const uint32_t *first = plan->firsts;
    for (size_t i = 0; line->clock != CLOCK_KIND_NONE && i < desc->submits.count; i++) {
        const uint32_t *end = first + desc->submits.items[i];
        *word++ = stamps_pack(stamps[*first].start, stamps[*end - 1].end, shift);
        for (; first < end; first++)
            if (line->stepwise)
                *word++ = stamps_pack(stamps[first[0]].start, stamps[first[1] - 1].end, shift);
    }
    uint32_t count = (uint32_t)(word - writer->words.items);
    event->chunk = (struct chunk){.total = count, .count = count, .words = writer->words.items};
    return true;
}

static void write_detail(struct writer *writer, struct plan *plan, const struct run_timings_event *event)
{
    if (!plan->attribution)
        plan->attribution = attribution_create(&plan->desc);
    const struct run_figures *figures = plan->attribution ? attribution_read(plan->attribution, event) : NULL;
    if (figures)
        writer->definitions.position += detail_write(&event->run, figures);
}

static bool write_run(struct writer *writer, struct run *run)
{
    const struct timeline *line = &writer->timeline;
    struct device *device = writer->device;
    struct plan *plan = plans_find(&writer->plans, &writer->definitions, line->dispatches.items, line->dispatches.count,
                                   device->ggml, writer->runs);
    /* A batch's run begins with its call, or layers on the CPU would pass for idleness before a prompt. */
    uint64_t start =
        min_u64(run->start_ns, run->batch.serial ? max_u64(run->batch.start_ns, writer->previous_end) : UINT64_MAX);
    bool follows = writer->previous_end && writer->previous_end <= start;
    struct run_timings_event event = {.start_ns = start,
                                      .gap_ns = follows ? start - writer->previous_end : FIGURE_UNKNOWN,
                                      .sequence_length = run->batch.sequence_length};
    if (!plan || !pack(writer, run, plan, &event))
        return false;
    writer_begin(writer, run, plan);
    definitions_write(&writer->definitions, &plan->defined, run->number);
    event.run = event_of(writer, run, plan);
    infer_trace_run_timings(&event);
    writer->definitions.position += RUN_EVENT_BYTES + 2 * strlen(run->label) + event.chunk.total * sizeof(uint64_t);
    if (infer_trace_listeners() & LISTENER_DETAIL)
        write_detail(writer, plan, &event);
    writer->previous_end = max_u64(writer->previous_end, run->end_ns);
    device_miss(device, MISS_NO_QUERIES, line->clock != CLOCK_KIND_NONE ? 0 : run->dispatches);
    device_miss(device, MISS_UNNAMED, plan->graph.unnamed);
    return true;
}

/* Copies with no dispatch among them are no run. The host may see them end long after they did. */
static void write_transfer(const struct writer *writer, const struct run *run)
{
    const struct timeline *line = &writer->timeline;
    struct stall_event stall = {writer->device->context, "transfer", "fill", run->start_ns, 0, 0};
    for (size_t i = 0; i < line->dispatches.count; i++) {
        const struct dispatch *dispatch = &line->dispatches.items[i];
        stall.bytes += dispatch->bytes == FIGURE_UNKNOWN ? 0 : dispatch->bytes;
        if (dispatch->kind == DISPATCH_COPY)
            stall.what = "copy";
    }
    uint64_t on_device =
        line->clock != CLOCK_KIND_NONE ? line->stamps.items[line->dispatches.count - 1].end : FIGURE_UNKNOWN;
    stall.duration_ns = min_u64(run->end_ns - run->start_ns, on_device);
    infer_trace_stall(&stall);
}

void writer_write(struct writer *writer, struct run *run)
{
    if (!run->first)
        return;
    if (run->failure) {
        writer_begin(writer, run, NULL);
        writer_error(writer->device, run->number, run->failed_call, run->failure);
    } else if (!anyone_listens()) {
        writer->previous_end = 0;
    } else if (!timeline_read(&writer->timeline, writer->device, run) || (run->dispatches && !write_run(writer, run))) {
        for (const struct execution *execution = run->first; execution; execution = execution->next)
            device_miss(writer->device, MISS_NO_MEMORY, 1);
    } else if (!run->dispatches) {
        write_transfer(writer, run);
    }
}

void writer_write_missed(struct writer *writer)
{
    static const char *const reasons[MISS_COUNT] = {"recorded_earlier", "no_queries", "unnamed", "no_memory"};
    struct device *device = writer->device;
    for (enum miss reason = 0; reason < MISS_COUNT; reason++) {
        uint64_t count = atomic_exchange_explicit(&device->missed[reason], 0, memory_order_relaxed);
        if (count)
            infer_trace_missed(
                &(struct missed_event){device->context, reasons[reason], count, writer->missed_events++});
        /* With the shim, the context waits for its first run, which names the model. */
        if (count && !device->shim)
            definitions_write(&writer->definitions, NULL, writer->runs);
    }
    if (!anyone_listens())
        writer->previous_end = 0;
}

void writer_end(struct writer *writer)
{
    if (!writer->ended && writer->runs)
        infer_trace_context_end(&(struct context_end_event){writer->device->context, writer->runs});
    writer->ended = true;
}

void writer_error(const struct device *device, uint64_t run, const char *call, VkResult result)
{
    bool memory = result == VK_ERROR_OUT_OF_HOST_MEMORY || result == VK_ERROR_OUT_OF_DEVICE_MEMORY;
    char message[128];
    if (result == VK_ERROR_DEVICE_LOST)
        snprintf(message, sizeof message, "the device was lost (%s)", call);
    else
        snprintf(message, sizeof message, "%s failed with VkResult %d", call, (int)result);
    infer_trace_error(&(struct error_event){device->context, run, memory ? "memory" : "device", message});
}
