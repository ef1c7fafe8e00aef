/* Reads an execution's ticks, and turns a run's into nanoseconds. */
#include "tracepoints/layer/timeline.h"

#include <stdlib.h>

struct execution *execution_create(struct recording *recording)
{
    size_t ticks = recording->blocks.count * BLOCK_QUERIES;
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
        queries_read(device, recording->blocks.items[i], execution->ticks + i * BLOCK_QUERIES);
    execution->read = true;
    pthread_mutex_unlock(&device->read_lock);
}

/* A counter of few bits may wrap within a run, once. */
static uint64_t time_of(struct timeline *line, const struct device *device, uint64_t *origin,
                        const struct execution *execution, uint32_t query)
{
    uint64_t ticks = query == NO_QUERY ? FIGURE_UNKNOWN : execution->ticks[query];
    if (ticks == FIGURE_UNKNOWN)
        return ticks;
    if (*origin == FIGURE_UNKNOWN)
        *origin = ticks;
    uint64_t mask = UINT64_MAX >> (64 - execution->recording->facts.stamp_bits);
    uint64_t passed = (ticks - *origin) & mask;
    uint64_t ns = passed > mask / 2 ? 0 : (uint64_t)((double)passed * device->ns_per_tick + 0.5);
    line->longest = max_u64(line->longest, ns);
    return ns;
}

bool timeline_read(struct timeline *line, const struct device *device, const struct run *run)
{
    if (!list_grow(&line->dispatches.items, &line->dispatches.capacity, run->commands, sizeof(struct dispatch)) ||
        !list_grow(&line->stamps.items, &line->stamps.capacity, run->commands, sizeof(struct stamps)))
        return false;
    uint64_t origin = FIGURE_UNKNOWN;
    bool timed = line->stepwise = true;
    line->longest = 0;
    struct stamps *stamps = line->stamps.items;
    size_t count = 0;
    for (const struct execution *execution = run->first; execution; execution = execution->next) {
        const struct recording *recording = execution->recording;
        timed &= !recording->facts.untimed;
        line->stepwise &= !recording->facts.partial;
        for (size_t i = 0; i < recording->commands.count; i++, count++) {
            const struct command *command = &recording->commands.items[i];
            line->dispatches.items[count] = recording_dispatch(recording, i);
            line->dispatches.items[count].position = execution->position;
            if (command->opens)
                stamps[count].start = time_of(line, device, &origin, execution, command->start_query);
            else
                stamps[count].start = command->overlaps ? stamps[count - 1].start : stamps[count - 1].end;
            stamps[count].end = time_of(line, device, &origin, execution, command->end_query);
        }
    }
    line->dispatches.count = line->stamps.count = count;
    for (; count > 1; count--)
        if (line->dispatches.items[count - 1].overlaps)
            stamps[count - 2].end = stamps[count - 1].end;
    line->clock = timed ? CLOCK_KIND_QUERY : CLOCK_KIND_NONE;
    uint64_t method = (line->stepwise ? HEADER_STEPWISE : 0) | QUERY_COST_NS << HEADER_QUERY_COST_BIT;
    line->header = timed ? line->clock | method : CLOCK_KIND_NONE;
    return true;
}

void timeline_clear(struct timeline *line)
{
    free(line->dispatches.items);
    free(line->stamps.items);
}
