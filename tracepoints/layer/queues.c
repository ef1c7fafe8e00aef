/* The hooks of submits, waits and queue labels, which tell how far each queue has got. The layer never asks the driver
 * for that: it notes what each submit signals, and what the program then waits for. */
#include "tracepoints/layer/markers.h"
#include "tracepoints/layer/runs.h"

#include <stdio.h>
#include <stdlib.h>

/* The oldest is forgotten first: any later one of its queue tells as much. */
enum { MAX_SIGNALS = 256 };

struct signal {
    const void *object; /* a fence or a semaphore */
    uint64_t value;     /* 0, unless it is a timeline semaphore */
    struct progress own;
    struct progress after;
    pthread_t thread; /* that submitted it */
};

/* Takes the device's lock. Without memory it returns NULL, and the functions below accept that. */
static struct queue *lock_queue(struct device *device, VkQueue handle)
{
    pthread_mutex_lock(&device->lock);
    struct queue *queue = map_get(&device->queues, handle);
    if (queue)
        return queue;
    queue = calloc(1, sizeof *queue);
    if (queue && map_put(&device->queues, handle, queue))
        return queue;
    free(queue);
    return NULL;
}

static void forget_signal(struct device *device, size_t place)
{
    struct signal *signal = &device->signals.items[place];
    memmove(signal, signal + 1, (--device->signals.count - place) * sizeof *signal);
}

static inline void note_signal(struct device *device, struct queue *queue, const void *object, uint64_t value)
{
    if (!object || !queue || !device->runs)
        return;
    for (size_t i = device->signals.count; i-- > 0;)
        if (device->signals.items[i].object == object && device->signals.items[i].value >= value)
            forget_signal(device, i);
    if (device->signals.count == MAX_SIGNALS)
        forget_signal(device, 0);
    struct signal *signal = LIST_ADD(device->signals);
    if (signal)
        *signal = (struct signal){object, value, {queue, queue->submitted}, queue->after, pthread_self()};
}

static void note_wait(struct device *device, struct queue *queue, const void *object, uint64_t value)
{
    for (size_t i = 0; queue && device->runs && i < device->signals.count; i++) {
        const struct signal *signal = &device->signals.items[i];
        if (signal->object == object && signal->value <= value && signal->own.queue != queue)
            queue->after = signal->own;
    }
}

static void saw_signal(struct device *device, const void *object, uint64_t value)
{
    for (size_t i = device->signals.count; i-- > 0;) {
        const struct signal signal = device->signals.items[i];
        if (signal.object != object || signal.value > value)
            continue;
        forget_signal(device, i);
        queue_complete(device, signal.own);
        queue_complete(device, signal.after);
        runs_note_wait(device, signal.thread);
    }
}

static void queue_complete_all(struct device *device, struct queue *queue)
{
    queue_complete(device, (struct progress){queue, queue->submitted});
    queue_complete(device, queue->after);
}

void queues_complete_all(struct device *device)
{
    for (size_t i = 0; i < device->queues.capacity; i++)
        if (device->queues.slots[i].handle)
            queue_complete_all(device, device->queues.slots[i].value);
}

void queues_clear(struct device *device)
{
    map_clear(&device->queues, free);
    free(device->signals.items);
}

static VkResult report_failure(struct device *device, const char *call, VkResult result)
{
    if (result < VK_SUCCESS)
        reporter_fail(device, call, result);
    return result;
}

/* Its blocks are about to be used again, so their previous use has finished, and must be read now. */
static void ready_blocks(struct device *device, const struct recording *recording)
{
    for (size_t i = 0; i < recording->blocks.count; i++) {
        struct block *block = recording->blocks.items[i];
        if (block->pending) {
            queue_complete(device, block->pending->progress);
            execution_save(device, block->pending);
            block->pending = NULL;
        }
        blocks_reset(device, block);
    }
}

static void note_buffer(struct device *device, struct queue *queue, VkCommandBuffer handle)
{
    const struct buffer *buffer = buffer_of(device, handle);
    struct recording *recording = buffer->recording;
    if (recording) {
        if (!recording->facts.shared)
            runs_note_reuse(device, recording);
        ready_blocks(device, recording);
        struct script *script = scripts_share(&device->scripts, recording->script);
        if (script != recording->script) /* else the reporter may be reading it */
            recording->script = script;
        recording->facts.submitted = (struct progress){queue, queue ? ++queue->submitted : 0};
    }
    if (!anyone_listens())
        return;
    reporter_wake(device->reporter);
    if (queue && device->ggml && markers_wished() == MARKERS_OFF)
        runs_note_graph(device, queue); /* no label will have told of it */
    if (!queue) {
        device_miss(device, MISS_NO_MEMORY, 1);
    } else if (!recording || (device->mid_graph && recording->facts.dispatches)) {
        device_miss(device, MISS_RECORDED_EARLIER, 1);
    } else {
        device_miss(device, MISS_RECORDED_EARLIER, recording->facts.unseen);
        runs_note_submit(device, queue, recording);
    }
}

static void note_batch(struct device *device, struct queue *queue, const VkSubmitInfo *batch)
{
    static const VkTimelineSemaphoreSubmitInfo binary = {0};
    const VkTimelineSemaphoreSubmitInfo *values =
        chain_find(batch->pNext, VK_STRUCTURE_TYPE_TIMELINE_SEMAPHORE_SUBMIT_INFO);
    values = values ? values : &binary;
    uint32_t waits = values->pWaitSemaphoreValues ? values->waitSemaphoreValueCount : 0;
    uint32_t signals = values->pSignalSemaphoreValues ? values->signalSemaphoreValueCount : 0;
    for (uint32_t i = 0; i < batch->waitSemaphoreCount; i++)
        note_wait(device, queue, batch->pWaitSemaphores[i], i < waits ? values->pWaitSemaphoreValues[i] : 0);
    for (uint32_t i = 0; i < batch->commandBufferCount; i++)
        note_buffer(device, queue, batch->pCommandBuffers[i]);
    for (uint32_t i = 0; i < batch->signalSemaphoreCount; i++)
        note_signal(device, queue, batch->pSignalSemaphores[i], i < signals ? values->pSignalSemaphoreValues[i] : 0);
}

/* A submit is noted before it is passed on: after that, another thread may already have waited for it. */
VkResult hook_QueueSubmit(VkQueue handle, uint32_t count, const VkSubmitInfo *batches, VkFence fence)
{
    struct device *device = device_of(handle);
    struct queue *queue = lock_queue(device, handle);
    for (uint32_t i = 0; i < count; i++)
        note_batch(device, queue, &batches[i]);
    note_signal(device, queue, fence, 0);
    pthread_mutex_unlock(&device->lock);
    return report_failure(device, "vkQueueSubmit", device->next.QueueSubmit(handle, count, batches, fence));
}

VkResult hook_QueueSubmit2(VkQueue handle, uint32_t count, const VkSubmitInfo2 *batches, VkFence fence)
{
    struct device *device = device_of(handle);
    struct queue *queue = lock_queue(device, handle);
    for (const VkSubmitInfo2 *batch = batches; count && batch < batches + count; batch++) {
        for (uint32_t i = 0; i < batch->waitSemaphoreInfoCount; i++)
            note_wait(device, queue, batch->pWaitSemaphoreInfos[i].semaphore, batch->pWaitSemaphoreInfos[i].value);
        for (uint32_t i = 0; i < batch->commandBufferInfoCount; i++)
            note_buffer(device, queue, batch->pCommandBufferInfos[i].commandBuffer);
        for (uint32_t i = 0; i < batch->signalSemaphoreInfoCount; i++)
            note_signal(device, queue, batch->pSignalSemaphoreInfos[i].semaphore,
                        batch->pSignalSemaphoreInfos[i].value);
    }
    note_signal(device, queue, fence, 0);
    pthread_mutex_unlock(&device->lock);
    return report_failure(device, "vkQueueSubmit2", device->next.QueueSubmit2(handle, count, batches, fence));
}

void hook_QueueBeginDebugUtilsLabelEXT(VkQueue handle, const VkDebugUtilsLabelEXT *label)
{
    struct device *device = device_of(handle);
    struct queue *queue = lock_queue(device, handle);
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
    struct queue *queue = lock_queue(device, handle);
    if (queue && queue->label_depth) {
        runs_note_label(device, queue);
        queue->label_depth--;
    }
    pthread_mutex_unlock(&device->lock);
    device->next.QueueEndDebugUtilsLabelEXT(handle);
}

/* Takes the lock, if the call succeeded and some run is unfinished. */
static bool begin_wait(struct device *device, const char *call, VkResult result)
{
    if (report_failure(device, call, result) != VK_SUCCESS ||
        !atomic_load_explicit(&device->live_runs, memory_order_relaxed))
        return false;
    pthread_mutex_lock(&device->lock);
    return true;
}

static void end_wait(struct device *device)
{
    runs_note_wait(device, pthread_self());
    pthread_mutex_unlock(&device->lock);
}

VkResult hook_WaitForFences(VkDevice handle, uint32_t count, const VkFence *fences, VkBool32 all, uint64_t timeout)
{
    struct device *device = device_of(handle);
    VkResult result = device->next.WaitForFences(handle, count, fences, all, timeout);
    if (!begin_wait(device, "vkWaitForFences", result))
        return result;
    for (uint32_t i = 0; i < count; i++)
        if (all || count == 1 || device->next.GetFenceStatus(handle, fences[i]) == VK_SUCCESS)
            saw_signal(device, fences[i], 0);
    end_wait(device);
    return result;
}

VkResult hook_GetFenceStatus(VkDevice handle, VkFence fence)
{
    struct device *device = device_of(handle);
    VkResult result = device->next.GetFenceStatus(handle, fence);
    if (!begin_wait(device, "vkGetFenceStatus", result))
        return result;
    saw_signal(device, fence, 0);
    pthread_mutex_unlock(&device->lock);
    return result;
}

VkResult hook_WaitSemaphores(VkDevice handle, const VkSemaphoreWaitInfo *info, uint64_t timeout)
{
    struct device *device = device_of(handle);
    VkResult result = device->next.WaitSemaphores(handle, info, timeout);
    if (!begin_wait(device, "vkWaitSemaphores", result))
        return result;
    /* The value that was reached may be one that a later submit signals. */
    for (uint32_t i = 0; i < info->semaphoreCount; i++) {
        uint64_t value;
        if (device->next.GetSemaphoreCounterValue(handle, info->pSemaphores[i], &value) == VK_SUCCESS)
            saw_signal(device, info->pSemaphores[i], value);
    }
    end_wait(device);
    return result;
}

VkResult hook_GetSemaphoreCounterValue(VkDevice handle, VkSemaphore semaphore, uint64_t *value)
{
    struct device *device = device_of(handle);
    VkResult result = device->next.GetSemaphoreCounterValue(handle, semaphore, value);
    if (!begin_wait(device, "vkGetSemaphoreCounterValue", result))
        return result;
    saw_signal(device, semaphore, *value);
    pthread_mutex_unlock(&device->lock);
    return result;
}

VkResult hook_QueueWaitIdle(VkQueue handle)
{
    struct device *device = device_of(handle);
    VkResult result = device->next.QueueWaitIdle(handle);
    if (!begin_wait(device, "vkQueueWaitIdle", result))
        return result;
    struct queue *queue = map_get(&device->queues, handle);
    if (queue)
        queue_complete_all(device, queue);
    end_wait(device);
    return result;
}

VkResult hook_DeviceWaitIdle(VkDevice handle)
{
    struct device *device = device_of(handle);
    VkResult result = device->next.DeviceWaitIdle(handle);
    if (!begin_wait(device, "vkDeviceWaitIdle", result))
        return result;
    queues_complete_all(device);
    end_wait(device);
    return result;
}
