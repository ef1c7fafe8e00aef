/* CTF has no checksum, so a run's events carry one. The formula is part of the schema. */
#ifndef TRACEPOINTS_SCHEMA_CHECKSUM_H
#define TRACEPOINTS_SCHEMA_CHECKSUM_H

#include "tracepoints/schema/events.h"

/* Fletcher's two sums: a word costs two additions, which matters between a fence and the next submit. */
struct check {
    uint64_t sum;
    uint64_t weighted;
};

static inline void check_add(struct check *check, uint64_t word)
{
    check->sum += word;
    check->weighted += check->sum;
}

static inline void check_add_text(struct check *check, const char *text)
{
    for (; *text; text++)
        check_add(check, (unsigned char)*text);
}

/* Never 0, which stands for a writer that made no check. */
static inline uint32_t check_fold(struct check check)
{
    const uint64_t odd = UINT64_C(0x9e3779b97f4a7c15);
    uint64_t mixed = (check.sum ^ check.sum >> 32) * odd + check.weighted;
    return (uint32_t)((mixed ^ mixed >> 32) * odd >> 32) | 1;
}

static inline struct check check_of_run(const struct run_event *run)
{
    struct check check = {0};
    const uint64_t numbers[] = {run->context, run->run, run->plan, run->tokens, run->kv, run->outputs};
    for (unsigned i = 0; i < sizeof numbers / sizeof *numbers; i++)
        check_add(&check, numbers[i]);
    check_add_text(&check, run->phase);
    check_add_text(&check, run->label);
    return check;
}

static inline uint32_t check_run_begin(const struct run_event *event)
{
    return check_fold(check_of_run(event));
}

/* Of one chunk's event. */
static inline uint32_t check_run_timings(const struct run_timings_event *event)
{
    struct check check = check_of_run(&event->run);
    const uint64_t numbers[] = {event->start_ns, event->gap_ns, event->shift, event->chunk.total, event->chunk.offset};
    for (unsigned i = 0; i < sizeof numbers / sizeof *numbers; i++)
        check_add(&check, numbers[i]);
    for (uint32_t i = 0; i < event->chunk.count; i++)
        check_add(&check, event->chunk.words[i]);
    /* Schema 1 had none of these but the first, and left that out. */
    const uint64_t later[] = {event->sequence_length, event->duration_ns,  event->packing,
                              event->pairs,           event->window_pairs, event->window_kv};
    for (unsigned i = 0; (event->duration_ns || event->packing) && i < sizeof later / sizeof *later; i++)
        check_add(&check, later[i]);
    return check_fold(check);
}

#define CHECK_OF(event)                                                                                                \
    _Generic(event, const struct run_event *: check_run_begin, const struct run_timings_event *: check_run_timings)(event)

#endif
