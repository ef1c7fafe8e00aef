/* Decides whose tokens are in the next run. First come, first served: the youngest request is the last to get pages and
 * the first to lose them, so the oldest always advances. */
#ifndef ENGINE_SCHEDULER_H
#define ENGINE_SCHEDULER_H

#include "engine/request.h"
#include "model/batch.h"

TAILQ_HEAD(request_list, request);

struct scheduler {
    struct request_list running, waiting; /* both by age, and all that run are older than all that wait */
    uint32_t running_count, waiting_count;
    uint32_t parallel, batch;
    uint64_t submitted, preemptions;
    struct pages pages;
    bool *slot_taken; /* each running request has one */
    struct request_tracer trace;

    /* The next run. */
    struct span *spans;
    struct request **owners; /* of each span */
    uint32_t span_count;
    infer_phase phase;
};

/* Clear it even after a failure. */
infer_status scheduler_init(struct scheduler *scheduler, const struct batcher_options *limits, struct tracer *tracer);
void scheduler_clear(struct scheduler *scheduler);

/* The scheduler numbers the request, and owns it until scheduler_end() frees it. */
void scheduler_add(struct scheduler *scheduler, struct request *request);
void scheduler_end(struct scheduler *scheduler, struct request *request, infer_finish finish);

/* NULL if it has ended. */
struct request *scheduler_find(const struct scheduler *scheduler, uint64_t number);

/* Puts the next run together, which has a span if there is any request. From here on its tokens count as computed. */
void scheduler_plan(struct scheduler *scheduler);

#endif
