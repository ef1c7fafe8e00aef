#include "tracepoints/layer/queues.h"

#include "tracepoints/layer/runs.h"

#include <stdlib.h>

/* The oldest is forgotten first: any later one of its queue tells as much. */
enum { MAX_SIGNALS = 256 };

struct signal {
    const void *object;
    uint64_t value;
    struct progress own;
    struct progress after;
    pthread_t thread; /* that submitted it */
};

struct queue *queue_find(struct device *device, VkQueue handle)
{
    struct queue *queue = map_get(&device->queues, handle);
    if (queue)
        return queue;
    queue = calloc(1, sizeof *queue);
    if (queue && map_put(&device->queues, handle, queue))
        return queue;
    free(queue);
    return NULL;
}

const char *queue_label(const struct queue *queue)
{
    return queue->label_depth ? queue->labels[min_u64(queue->label_depth, QUEUE_LABEL_DEPTH) - 1] : "";
}

static void forget_signal(struct device *device, size_t place)
{
    struct signal *signal = &device->signals.items[place];
    memmove(signal, signal + 1, (--device->signals.count - place) * sizeof *signal);
}

void queue_will_signal(struct device *device, struct queue *queue, const void *object, uint64_t value)
{
    for (size_t i = device->signals.count; i-- > 0;)
        if (device->signals.items[i].object == object && device->signals.items[i].value >= value)
            forget_signal(device, i);
    if (device->signals.count == MAX_SIGNALS)
        forget_signal(device, 0);
    struct signal *signal = LIST_ADD(device->signals);
    if (signal)
        *signal = (struct signal){object, value, {queue, queue->submitted}, queue->after, pthread_self()};
}

void queue_will_wait(struct device *device, struct queue *queue, const void *object, uint64_t value)
{
    for (size_t i = 0; i < device->signals.count; i++) {
        const struct signal *signal = &device->signals.items[i];
        if (signal->object == object && signal->value <= value && signal->own.queue != queue)
            queue->after = signal->own;
    }
}

void queues_saw_signal(struct device *device, const void *object, uint64_t value)
{
    for (size_t i = device->signals.count; i-- > 0;) {
        const struct signal signal = device->signals.items[i];
        if (signal.object != object || signal.value > value)
            continue;
        forget_signal(device, i);
        queue_complete(device, signal.own.queue, signal.own.serial);
        if (signal.after.queue)
            queue_complete(device, signal.after.queue, signal.after.serial);
        runs_note_signal(device, signal.thread);
    }
}

void queue_complete(struct device *device, struct queue *queue, uint64_t serial)
{
    if (serial <= queue->completed)
        return;
    queue->completed = serial;
    runs_note_progress(device, queue);
}

void queue_complete_all(struct device *device, struct queue *queue)
{
    queue_complete(device, queue, queue->submitted);
    if (queue->after.queue)
        queue_complete(device, queue->after.queue, queue->after.serial);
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
