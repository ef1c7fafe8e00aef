/* Turns finished runs into events. One thread at a time uses it. */
#ifndef TRACEPOINTS_LAYER_WRITER_H
#define TRACEPOINTS_LAYER_WRITER_H

#include "tracepoints/layer/timeline.h"

struct writer {
    struct device *device;
    struct definitions definitions;
    struct plans plans;
    struct timeline timeline; /* these two are of the run being written */
    LIST(uint64_t) words;
    uint64_t runs; /* that have a number */
    uint64_t previous_end;
    uint64_t missed_events;
    char label[QUEUE_LABEL_BYTES];
    bool ended;
};

void writer_clear(struct writer *writer);

/* Numbers a run and writes its beginning, unless that has been done. `plan` is NULL while the run goes on. */
void writer_begin(struct writer *writer, struct run *run, const struct plan *plan);

/* Its executions have been read, unless it failed. */
void writer_write(struct writer *writer, struct run *run);

void writer_write_missed(struct writer *writer);
void writer_end(struct writer *writer);

/* Any thread may call this. */
void writer_error(const struct device *device, uint64_t run, const char *call, VkResult result);

#endif
