/* Turns a device's finished runs into events, or hands them to their batches. One thread at a time uses it. */
#ifndef TRACEPOINTS_LAYER_WRITER_H
#define TRACEPOINTS_LAYER_WRITER_H

#include "tracepoints/layer/context_writer.h"
#include "tracepoints/layer/timeline.h"

struct writer {
    struct device *device;
    struct context_writer own; /* for the runs that are of no batch */
    struct timeline timeline;  /* of the run being written */
};

void writer_clear(struct writer *writer);

/* Writes the beginning of a run that is still going on, unless that has been done. */
void writer_begin(struct writer *writer, struct run *run);

/* Its executions have been read, unless it failed. */
void writer_write(struct writer *writer, struct run *run);

void writer_write_missed(struct writer *writer);
void writer_end(struct writer *writer);

/* For an error in no run. Any thread may call this. */
void writer_error(const struct device *device, const char *call, VkResult result);

#endif
