/* Writes the runs of one of the trace's contexts: a device's own, or one of llama.cpp's. One thread at a time uses it.
 */
#ifndef TRACEPOINTS_LAYER_CONTEXT_WRITER_H
#define TRACEPOINTS_LAYER_CONTEXT_WRITER_H

#include "tracepoints/emit/provider/provider.h"
#include "tracepoints/layer/plans.h"

enum { QUEUE_LABEL_BYTES = 128 };

/* Zeroed, and with its definitions set up, it is ready. */
struct context_writer {
    struct definitions definitions;
    struct plans plans;
    LIST(uint64_t) words;  /* of the run being written */
    uint64_t runs;         /* that have a number */
    uint64_t previous_end; /* 0 where the latest run was not written */
    uint64_t missed_events;
    char label[QUEUE_LABEL_BYTES];
    bool is_undescribed; /* its event waits for what its first run tells */
    bool ended;
};

/* What is known of a run besides its pieces. */
struct run_head {
    uint64_t number;   /* FIGURE_UNKNOWN until its beginning is written */
    uint64_t start_ns; /* no piece begins earlier */
    const char *label;
    const char *phase; /* NULL to go by the graph */
    uint32_t tokens;
    uint32_t outputs;
    uint32_t sequence_length;
    bool is_whole_graph; /* so that, with no phase given, its shapes tell the tokens too */
    struct chunk shares;
};

void context_writer_clear(struct context_writer *writer);

/* Numbers a run and writes its beginning, unless that has been done. `plan` is NULL while the run goes on. */
void context_writer_begin(struct context_writer *writer, struct run_head *run, const struct plan *plan);

/* False without memory. */
bool context_writer_run(struct context_writer *writer, struct run_head *run, const struct piece *pieces, size_t count,
                        bool ggml);

/* Ends the run with the error's status and message. */
void context_writer_fail(struct context_writer *writer, struct run_head *run, struct error_event error);

/* Writes nothing for a count of 0. */
void context_writer_miss(struct context_writer *writer, const char *reason, uint64_t count);

void context_writer_end(struct context_writer *writer);

static inline bool anyone_listens(void)
{
    return infer_trace_listeners() & (LISTENER_TIMINGS | LISTENER_DETAIL);
}

#endif
