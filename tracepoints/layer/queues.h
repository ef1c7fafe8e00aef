/* How far each queue has got. The layer never asks: it learns that from what the program waits for.
 * Every function needs the device's lock. */
#ifndef TRACEPOINTS_LAYER_QUEUES_H
#define TRACEPOINTS_LAYER_QUEUES_H

#include "tracepoints/layer/device.h"

enum { QUEUE_LABEL_BYTES = 128, QUEUE_LABEL_DEPTH = 8 };

/* All that was submitted to a queue, up to one command buffer. */
struct progress {
    struct queue *queue; /* NULL for nothing */
    uint64_t serial;
};

struct queue {
    uint64_t submitted; /* both are serials, which count from 1 */
    uint64_t completed;
    struct progress after; /* the latest work of another queue that it was made to wait for */
    uint32_t label_depth;  /* may be more than are kept */
    char labels[QUEUE_LABEL_DEPTH][QUEUE_LABEL_BYTES];
};

/* NULL without memory. */
struct queue *queue_find(struct device *device, VkQueue handle);

/* The innermost, or "". */
const char *queue_label(const struct queue *queue);

/* `object` is a fence or a semaphore. `value` is 0, unless it is a timeline semaphore. */
void queue_will_signal(struct device *device, struct queue *queue, const void *object, uint64_t value);
void queue_will_wait(struct device *device, struct queue *queue, const void *object, uint64_t value);
void queues_saw_signal(struct device *device, const void *object, uint64_t value);

void queue_complete(struct device *device, struct queue *queue, uint64_t serial);
void queue_complete_all(struct device *device, struct queue *queue);
void queues_complete_all(struct device *device);

void queues_clear(struct device *device);

#endif
