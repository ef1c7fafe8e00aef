/* The hooks of submits and queue labels. A submit is noted before it is passed on: after that, another thread
 * may already have waited for it. */
#include "tracepoints/layer/buffers.h"
#include "tracepoints/layer/ggml/ggml.h"
#include "tracepoints/layer/reporter.h"
#include "tracepoints/layer/runs.h"

#include <stdio.h>

struct submit {
    struct device *device;
    struct queue *queue; /* NULL without memory */
    bool listening;
};

static struct submit begin_submit(VkQueue handle)
{
    struct device *device = device_of(handle);
    pthread_mutex_lock(&device->lock);
    return (struct submit){device, queue_find(device, handle), anyone_listens()};
}

/* Its queries are about to be used again, so their previous use has finished, and must be read now. */
static void ready_queries(struct device *device, const struct recording *recording)
{
    for (size_t i = 0; i < recording->blocks.count; i++) {
        struct query_block *block = recording->blocks.items[i];
        if (block->pending) {
            queue_complete(device, block->pending->progress.queue, block->pending->progress.serial);
            execution_read(device, block->pending);
            block->pending = NULL;
        }
        if (device->host_reset)
            device->next.ResetQueryPool(device->handle, block->pool, block->first, block->used);
    }
}

static void note_buffer(const struct submit *submit, VkCommandBuffer handle)
{
    struct device *device = submit->device;
    const struct buffer *buffer = device_find(device, &device->buffers, handle);
    struct recording *recording = buffer ? buffer->recording : NULL;
    if (recording) {
        if (!recording->is.shared)
            runs_note_reuse(device, recording);
        ready_queries(device, recording);
        recording->is.queue = submit->queue;
        recording->is.serial = submit->queue ? ++submit->queue->submitted : 0;
    }
    if (!submit->listening)
        return;
    reporter_wake(device->reporter);
    if (!buffer || !submit->queue) {
        device_miss(device, MISS_NO_MEMORY, 1);
    } else if (!recording || (device->mid_graph && recording->is.dispatches)) {
        device_miss(device, MISS_RECORDED_EARLIER, 1);
    } else {
        device_miss(device, MISS_RECORDED_EARLIER, recording->is.unseen);
        runs_note_submit(device, submit->queue, recording);
    }
}

static bool is_followed(const struct submit *submit)
{
    return submit->queue && submit->device->runs;
}

static void note_wait(const struct submit *submit, VkSemaphore semaphore, uint64_t value)
{
    if (is_followed(submit))
        queue_will_wait(submit->device, submit->queue, semaphore, value);
}

static void note_signal(const struct submit *submit, const void *object, uint64_t value)
{
    if (object && is_followed(submit))
        queue_will_signal(submit->device, submit->queue, object, value);
}

static void end_submit(const struct submit *submit, VkFence fence)
{
    note_signal(submit, fence, 0);
    pthread_mutex_unlock(&submit->device->lock);
}

static void note_batch(const struct submit *submit, const VkSubmitInfo *batch)
{
    static const VkTimelineSemaphoreSubmitInfo binary = {0};
    const VkTimelineSemaphoreSubmitInfo *values =
        chain_find(batch->pNext, VK_STRUCTURE_TYPE_TIMELINE_SEMAPHORE_SUBMIT_INFO);
    values = values ? values : &binary;
    for (uint32_t i = 0; i < batch->waitSemaphoreCount; i++)
        note_wait(submit, batch->pWaitSemaphores[i],
                  values->pWaitSemaphoreValues && i < values->waitSemaphoreValueCount ? values->pWaitSemaphoreValues[i]
                                                                                      : 0);
    for (uint32_t i = 0; i < batch->commandBufferCount; i++)
        note_buffer(submit, batch->pCommandBuffers[i]);
    for (uint32_t i = 0; i < batch->signalSemaphoreCount; i++)
        note_signal(submit, batch->pSignalSemaphores[i],
                    values->pSignalSemaphoreValues && i < values->signalSemaphoreValueCount
                        ? values->pSignalSemaphoreValues[i]
                        : 0);
}

VkResult hook_QueueSubmit(VkQueue handle, uint32_t count, const VkSubmitInfo *batches, VkFence fence)
{
    struct submit submit = begin_submit(handle);
    for (uint32_t i = 0; i < count; i++)
        note_batch(&submit, &batches[i]);
    end_submit(&submit, fence);
    return reporter_check(submit.device, "vkQueueSubmit",
                          submit.device->next.QueueSubmit(handle, count, batches, fence));
}

static void note_batch2(const struct submit *submit, const VkSubmitInfo2 *batch)
{
    for (uint32_t i = 0; i < batch->waitSemaphoreInfoCount; i++)
        note_wait(submit, batch->pWaitSemaphoreInfos[i].semaphore, batch->pWaitSemaphoreInfos[i].value);
    for (uint32_t i = 0; i < batch->commandBufferInfoCount; i++)
        note_buffer(submit, batch->pCommandBufferInfos[i].commandBuffer);
    for (uint32_t i = 0; i < batch->signalSemaphoreInfoCount; i++)
        note_signal(submit, batch->pSignalSemaphoreInfos[i].semaphore, batch->pSignalSemaphoreInfos[i].value);
}

VkResult hook_QueueSubmit2(VkQueue handle, uint32_t count, const VkSubmitInfo2 *batches, VkFence fence)
{
    struct submit submit = begin_submit(handle);
    for (uint32_t i = 0; i < count; i++)
        note_batch2(&submit, &batches[i]);
    end_submit(&submit, fence);
    return reporter_check(submit.device, "vkQueueSubmit2",
                          submit.device->next.QueueSubmit2(handle, count, batches, fence));
}

void hook_QueueBeginDebugUtilsLabelEXT(VkQueue handle, const VkDebugUtilsLabelEXT *label)
{
    struct device *device = device_of(handle);
    pthread_mutex_lock(&device->lock);
    struct queue *queue = queue_find(device, handle);
    if (queue && device->ggml) {
        if (strcmp(label->pLabelName, GGML_GRAPH_LABEL) == 0)
            runs_note_graph(device, queue);
    } else if (queue) {
        runs_note_label(device, queue);
        if (queue->label_depth++ < QUEUE_LABEL_DEPTH)
            snprintf(queue->labels[queue->label_depth - 1], QUEUE_LABEL_BYTES, "%s", label->pLabelName);
    }
    pthread_mutex_unlock(&device->lock);
    device->next.QueueBeginDebugUtilsLabelEXT(handle, label);
}

void hook_QueueEndDebugUtilsLabelEXT(VkQueue handle)
{
    struct device *device = device_of(handle);
    pthread_mutex_lock(&device->lock);
    struct queue *queue = queue_find(device, handle);
    if (queue && queue->label_depth) {
        runs_note_label(device, queue);
        queue->label_depth--;
    }
    pthread_mutex_unlock(&device->lock);
    device->next.QueueEndDebugUtilsLabelEXT(handle);
}
