/* Reads an execution's ticks, and turns a run's into nanoseconds. */
#include "tracepoints/layer/timeline.h"

#include <stdlib.h>

struct execution *execution_create(struct recording *recording)
{
    size_t ticks = recording->blocks.count * BLOCK_TICKS;
    struct execution *execution = malloc(sizeof *execution + ticks * sizeof *execution->ticks);
    if (execution)
        *execution = (struct execution){.recording = recording, .progress = recording->facts.submitted};
    return execution;
}

void execution_read(struct device *device, struct execution *execution)
{
    const struct recording *recording = execution->recording;
    pthread_mutex_lock(&device->read_lock);
    for (size_t i = 0; !execution->read && i < recording->blocks.count; i++)
        blocks_read(device, recording->blocks.items[i], execution->ticks + i * BLOCK_TICKS);
    execution->read = true;
    pthread_mutex_unlock(&device->read_lock);
}

/* A run's ticks lie within its time on the host, give or take this. */
enum { SLACK_NS = 20000 };

/* The state of one run's reading. */
struct reading {
    uint64_t mask;  /* of the bits that a query has */
    uint64_t slack; /* these two are in ticks */
    uint64_t longest_span;
    int64_t credit;
};

static uint64_t tick_of(const struct execution *execution, uint32_t number)
{
    return number == NO_TICK ? FIGURE_UNKNOWN : execution->ticks[number];
}

/* Vulkan does not promise that shaders read the counter that queries do. So a stamp counts only if it lies shortly
 * before the query that ends its span. `later` is a time that follows it closely.
 * Debian's lavapipe stores only the low 32 bits, and there an overlapping dispatch may start up to 0.27 s after that.
 */
static uint64_t check_stamp(struct reading *reading, uint64_t stamp, uint64_t later, uint64_t span_end)
{
    if (stamp == FIGURE_UNKNOWN || span_end == FIGURE_UNKNOWN)
        return FIGURE_UNKNOWN;
    uint64_t latest = later + (UINT64_C(1) << 28);
    if (stamp <= UINT32_MAX)
        stamp = latest - (uint32_t)(latest - stamp);
    bool sound = ((span_end + reading->slack - stamp) & reading->mask) <= reading->longest_span;
    reading->credit += sound ? 1 : -1;
    return sound ? stamp : FIGURE_UNKNOWN;
}

/* Lists an execution's commands, with the ticks that are their own. */
static void add_execution(struct timeline *line, struct reading *reading, const struct execution *execution)
{
    const struct recording *recording = execution->recording;
    size_t first = line->dispatches.count;
    uint64_t span_end = FIGURE_UNKNOWN;
    uint64_t later = FIGURE_UNKNOWN;
    for (size_t i = recording->commands.count; i-- > 0;) {
        const struct command *command = &recording->commands.items[i];
        struct stamps own = {tick_of(execution, command->start), tick_of(execution, command->end)};
        if (i + 1 == recording->commands.count || command[1].opens)
            span_end = own.end;
        later = own.end == FIGURE_UNKNOWN ? later : own.end;
        if (command->stamps && command->kind == DISPATCH_INDIRECT && own.start == FIGURE_UNKNOWN)
            own.start = later; /* it had no workgroups */
        else if (command->stamps)
            own.start = check_stamp(reading, own.start, later, span_end);
        later = own.start == FIGURE_UNKNOWN ? later : own.start;
        line->stamps.items[first + i] = own;
        line->dispatches.items[first + i] = recording_dispatch(recording, i);
        line->dispatches.items[first + i].position = execution->position;
    }
    line->dispatches.count = line->stamps.count = first + recording->commands.count;
}

/* A counter of few bits may wrap within a run, once. */
static uint64_t time_of(uint64_t ticks, uint64_t origin, uint64_t mask, double ns_per_tick)
{
    uint64_t passed = (ticks - origin) & mask;
    if (ticks == FIGURE_UNKNOWN)
        return ticks;
    return passed > mask / 2 ? 0 : (uint64_t)(int64_t)((double)(int64_t)passed * ns_per_tick + 0.5);
}

/* Turns ticks into nanoseconds. A command with no start of its own takes its group's. */
static void convert(struct timeline *line, uint64_t mask, double ns_per_tick)
{
    struct stamps *stamps = line->stamps.items;
    uint64_t origin = FIGURE_UNKNOWN;
    line->longest = 0;
    for (size_t i = 0; i < line->stamps.count; i++) {
        const struct dispatch *dispatch = &line->dispatches.items[i];
        if (origin == FIGURE_UNKNOWN)
            origin = stamps[i].start == FIGURE_UNKNOWN ? stamps[i].end : stamps[i].start;
        stamps[i].start = time_of(stamps[i].start, origin, mask, ns_per_tick);
        stamps[i].end = time_of(stamps[i].end, origin, mask, ns_per_tick);
        if (stamps[i].start == FIGURE_UNKNOWN && !dispatch->opens)
            stamps[i].start = dispatch->overlaps ? stamps[i - 1].start : stamps[i - 1].end;
        if (stamps[i].end != FIGURE_UNKNOWN)
            line->longest = max_u64(line->longest, stamps[i].end);
    }
    /* Queries charge a group by its end, which all its members must then have. */
    for (size_t i = line->stamps.count; line->clock == CLOCK_KIND_QUERY && i-- > 1;)
        if (line->dispatches.items[i].overlaps)
            stamps[i - 1].end = stamps[i].end;
}

bool timeline_read(struct timeline *line, struct device *device, const struct run *run)
{
    if (!list_grow(&line->dispatches.items, &line->dispatches.capacity, run->commands, sizeof(struct dispatch)) ||
        !list_grow(&line->stamps.items, &line->stamps.capacity, run->commands, sizeof(struct stamps)))
        return false;
    uint32_t bits = run->first->recording->facts.stamp_bits; /* a run has one queue */
    double ns_per_tick = device->ns_per_tick;
    struct reading reading = {
        .mask = bits ? UINT64_MAX >> (64 - bits) : 0,
        .slack = bits ? (uint64_t)(SLACK_NS / ns_per_tick) : 0,
        .longest_span = bits ? (uint64_t)(2 * (double)(run->end_ns - run->start_ns + SLACK_NS) / ns_per_tick) : 0,
    };
    bool timed = line->stepwise = true;
    bool stamped = false;
    line->dispatches.count = 0;
    for (const struct execution *execution = run->first; execution; execution = execution->next) {
        timed &= !execution->recording->facts.untimed;
        stamped |= execution->recording->facts.stamps > 0;
        line->stepwise &= !execution->recording->facts.partial;
        add_execution(line, &reading, execution);
    }
    if (atomic_fetch_add(&device->clock_credit, reading.credit) + reading.credit < 0)
        atomic_store_explicit(&device->trusts_clock, false, memory_order_relaxed);
    line->clock = stamped ? CLOCK_KIND_DEVICE : CLOCK_KIND_QUERY;
    line->clock = timed ? line->clock : CLOCK_KIND_NONE;
    convert(line, reading.mask, ns_per_tick);
    uint64_t method = (line->stepwise ? HEADER_STEPWISE : 0) | (stamped ? 0 : QUERY_COST_NS << HEADER_QUERY_COST_BIT);
    line->header = timed ? line->clock | method : CLOCK_KIND_NONE;
    return true;
}

void timeline_clear(struct timeline *line)
{
    free(line->dispatches.items);
    free(line->stamps.items);
}
