/* Reads an execution's ticks, and turns a run's into nanoseconds. */
#include "tracepoints/layer/timeline.h"

#include <stdlib.h>

static size_t count_ticks(const struct execution *execution)
{
    return execution->recording->blocks.count * BLOCK_TICKS;
}

/* Returns its ticks, by the recording's numbers: `into`, unless they were read before. NULL where they are lost. */
static uint64_t *read_ticks(struct device *device, struct execution *execution, uint64_t *into)
{
    const struct recording *recording = execution->recording;
    uint64_t *ticks = execution->read ? execution->saved : into;
    for (size_t i = 0; !execution->read && into && i < recording->blocks.count; i++)
        blocks_read(device, recording->blocks.items[i], into + i * BLOCK_TICKS);
    execution->read = true;
    return ticks;
}

void execution_save(struct device *device, struct execution *execution)
{
    pthread_mutex_lock(&device->read_lock);
    if (!execution->read)
        execution->saved = read_ticks(device, execution, malloc(count_ticks(execution) * sizeof(uint64_t)));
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

static uint64_t tick_of(const uint64_t *ticks, uint32_t number)
{
    return number == NO_TICK ? FIGURE_UNKNOWN : ticks[number];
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

/* Lists the commands of the run's execution of that index. False without memory. */
static bool add_dispatches(struct timeline *line, size_t index, const struct execution *execution)
{
    const struct script *script = execution->recording->script;
    const struct source source = {script->serial, (uint32_t)line->dispatches.count, execution->position};
    line->dispatches.count += script->commands.count;
    if (index < line->sources.count && memcmp(&line->sources.items[index], &source, sizeof source) == 0)
        return true;
    for (size_t i = 0; i < script->commands.count; i++) {
        line->dispatches.items[source.first + i] = recording_dispatch(execution->recording, i);
        line->dispatches.items[source.first + i].position = source.position;
    }
    /* A longer script has overwritten those that came after. */
    if (index + 1 < line->sources.count && line->sources.items[index + 1].first != line->dispatches.count)
        line->sources.count = index + 1;
    if (index == line->sources.count && !LIST_ADD(line->sources))
        return false;
    line->sources.items[index] = source;
    return true;
}

/* Gives a script's commands the ticks that are their own. */
static void add_stamps(struct timeline *line, struct reading *reading, const struct script *script,
                       const uint64_t *ticks)
{
    struct stamps *stamps = line->stamps.items + line->stamps.count;
    bool ends_span = true;
    uint64_t span_end = FIGURE_UNKNOWN;
    uint64_t later = FIGURE_UNKNOWN;
    line->stamps.count += script->commands.count;
    for (size_t i = script->commands.count; i-- > 0;) {
        const struct command *command = &script->commands.items[i];
        struct stamps own = {tick_of(ticks, command->start), tick_of(ticks, command->end)};
        span_end = ends_span ? own.end : span_end;
        ends_span = command->opens;
        later = own.end == FIGURE_UNKNOWN ? later : own.end;
        if (command->stamps && command->kind == DISPATCH_INDIRECT && own.start == FIGURE_UNKNOWN)
            own.start = later; /* it had no workgroups */
        else if (command->stamps)
            own.start = check_stamp(reading, own.start, later, span_end);
        later = own.start == FIGURE_UNKNOWN ? later : own.start;
        stamps[i] = own;
    }
}

static bool add_execution(struct timeline *line, struct reading *reading, struct device *device,
                          struct execution *execution)
{
    if (!list_grow(&line->ticks.items, &line->ticks.capacity, count_ticks(execution) + 1, sizeof(uint64_t)))
        return false;
    pthread_mutex_lock(&device->read_lock);
    const uint64_t *ticks = read_ticks(device, execution, line->ticks.items);
    pthread_mutex_unlock(&device->read_lock);
    if (ticks)
        add_stamps(line, reading, execution->recording->script, ticks);
    return ticks;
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
    for (size_t i = 0; i < line->stamps.count; i++) {
        const struct dispatch *dispatch = &line->dispatches.items[i];
        if (origin == FIGURE_UNKNOWN)
            origin = stamps[i].start == FIGURE_UNKNOWN ? stamps[i].end : stamps[i].start;
        stamps[i].start = time_of(stamps[i].start, origin, mask, ns_per_tick);
        stamps[i].end = time_of(stamps[i].end, origin, mask, ns_per_tick);
        if (stamps[i].start == FIGURE_UNKNOWN && !dispatch->opens)
            stamps[i].start = dispatch->overlaps ? stamps[i - 1].start : stamps[i - 1].end;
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
    size_t index = 0;
    line->dispatches.count = line->stamps.count = 0;
    for (struct execution *execution = run->first; execution; execution = execution->next) {
        timed &= !execution->recording->facts.untimed;
        stamped |= execution->recording->facts.stamps > 0;
        line->stepwise &= !execution->recording->facts.partial;
        if (!add_dispatches(line, index++, execution) || !add_execution(line, &reading, device, execution))
            return false;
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
    free(line->ticks.items);
    free(line->sources.items);
}
