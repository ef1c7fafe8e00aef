#include "tracepoints/layer/writer.h"

#include "tracepoints/layer/batch/batch.h"

#include <stdio.h>
#include <stdlib.h>

enum { MESSAGE_BYTES = 128 };

/* The plans and the batches of llama.cpp's contexts point to a device's kernels, and may outlast it. ggml destroys its
 * devices only at exit. */
static void keep_kernels(struct device *device)
{
    struct kept {
        struct kept *next;
        void *kernels;
    } *kept = malloc(sizeof *kept);
    static _Atomic(struct kept *) all; /* so that a leak checker finds them in use */
    if (kept)
        *kept = (struct kept){atomic_exchange(&all, kept), device->kernels};
    device->kernels = NULL;
}

void writer_clear(struct writer *writer)
{
    if (writer->device->context && writer->device->context != writer->own.definitions.context.context)
        keep_kernels(writer->device);
    context_writer_clear(&writer->own);
    timeline_clear(&writer->timeline);
}

static struct run_head head_of(const struct run *run)
{
    return (struct run_head){run->number, run->start_ns, .label = run->label};
}

void writer_begin(struct writer *writer, struct run *run)
{
    struct run_head head = head_of(run);
    if (run->batch)
        batch_announce(run->batch);
    else
        context_writer_begin(&writer->own, &head, NULL);
    run->number = head.number;
}

static bool write_run(struct writer *writer, struct run *run)
{
    const struct timeline *line = &writer->timeline;
    struct device *device = writer->device;
    const struct piece commands = {PIECE_COMMANDS,
                                   "vulkan",
                                   .host = {run->start_ns, run->end_ns},
                                   .dispatches = line->dispatches.items,
                                   .stamps = line->stamps.items,
                                   .count = line->dispatches.count,
                                   .header = line->header};
    device_miss(device, MISS_NO_QUERIES, line->clock != CLOCK_KIND_NONE ? 0 : run->dispatches);
    if (run->batch) {
        batch_hand_over(run->batch, &writer->own.definitions.context, &commands);
        run->batch = NULL;
        return true;
    }
    struct run_head head = head_of(run);
    return context_writer_run(&writer->own, &head, &commands, 1, device->ggml);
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

static struct error_event error_of(const char *call, VkResult result, char message[MESSAGE_BYTES])
{
    bool memory = result == VK_ERROR_OUT_OF_HOST_MEMORY || result == VK_ERROR_OUT_OF_DEVICE_MEMORY;
    if (result == VK_ERROR_DEVICE_LOST)
        snprintf(message, MESSAGE_BYTES, "the device was lost (%s)", call);
    else
        snprintf(message, MESSAGE_BYTES, "%s failed with VkResult %d", call, (int)result);
    return (struct error_event){.run = FIGURE_UNKNOWN, .status = memory ? "memory" : "device", .message = message};
}

static void write_failure(struct writer *writer, const struct run *run)
{
    char message[MESSAGE_BYTES];
    struct error_event error = error_of(run->failed_call, run->failure, message);
    struct run_head head = head_of(run);
    if (run->batch)
        batch_fail(run->batch, &writer->own.definitions.context, error);
    else
        context_writer_fail(&writer->own, &head, error);
}

void writer_write(struct writer *writer, struct run *run)
{
    if (!run->first)
        return;
    if (run->failure) {
        write_failure(writer, run);
    } else if (!anyone_listens()) {
        writer->own.previous_end = 0;
    } else if (!timeline_read(&writer->timeline, writer->device, run) || (run->dispatches && !write_run(writer, run))) {
        for (const struct execution *execution = run->first; execution; execution = execution->next)
            device_miss(writer->device, MISS_NO_MEMORY, 1);
    } else if (!run->dispatches) {
        write_transfer(writer, run);
    }
}

void writer_write_missed(struct writer *writer)
{
    static const char *const reasons[MISS_COUNT] = {"recorded_earlier", "no_queries", "no_memory"};
    struct device *device = writer->device;
    for (enum miss reason = 0; reason < MISS_COUNT; reason++) {
        uint64_t count = atomic_exchange_explicit(&device->missed[reason], 0, memory_order_relaxed);
        context_writer_miss(&writer->own, reasons[reason], count);
        /* Where batches have the runs, the device's own context would only be an empty one beside theirs. */
        if (count && !batches_are_used)
            definitions_write(&writer->own.definitions, NULL, writer->own.runs);
    }
    if (!anyone_listens())
        writer->own.previous_end = 0;
}

void writer_end(struct writer *writer)
{
    context_writer_end(&writer->own);
}

void writer_error(const struct device *device, const char *call, VkResult result)
{
    char message[MESSAGE_BYTES];
    struct error_event error = error_of(call, result, message);
    error.context = device->context;
    infer_trace_error(&error);
}
