#include "analyzer/output/perfetto/tracks.h"

#include "analyzer/base/message.h"

#include <inttypes.h>
#include <stdlib.h>

/* Two hosts may use the same process id, so the timeline numbers its own. A thread's number is never a process's. */
enum { FIRST_TID = 10000000, TIDS_PER_OWNER = 500 };
_Static_assert(TIDS_PER_OWNER >= TRACK_SETS * TRACK_KINDS * LANES, "each lane needs a number");

struct process {
    uint64_t id;
    uint32_t pid;
};

static uint64_t mix_text(uint64_t id, const char *text)
{
    for (; *text; text++)
        id = id_mix(id, (unsigned char)*text);
    return id;
}

static const struct context_event *describe(const struct summary *known, uint64_t context)
{
    for (size_t i = 0; known && i < known->contexts.count; i++)
        if (known->contexts.items[i].event.context == context && known->contexts.items[i].described)
            return &known->contexts.items[i].event;
    return NULL;
}

static void name_process(struct events *events, uint32_t pid, const char *host, uint64_t context,
                         const struct context_event *described)
{
    char name[PAGE_LINE_MAX];
    const char *on = *host ? " on " : "";
    if (described)
        snprintf(name, sizeof name, "%s%s%s, pid %" PRId32, described->program, on, host, described->pid);
    else
        snprintf(name, sizeof name, "%s%s%s", context ? "a program" : "work outside contexts", on, host);
    event_metadata(events, (struct track){pid, 0}, "process_name");
    event_text(events, "name", name);
    event_end(events);
}

/* 0 without memory. */
static uint32_t find_pid(struct tracks *tracks, const char *host, uint64_t context)
{
    const struct context_event *described = describe(tracks->known, context);
    uint64_t id = described ? mix_text(id_mix(1, (uint64_t)described->pid), described->program) : id_mix(2, context);
    struct process *process = id_map_get(&tracks->processes, mix_text(id, host), sizeof *process);
    if (process && !process->pid) {
        process->pid = (uint32_t)tracks->processes.all.count;
        name_process(tracks->events, process->pid, host, context, described);
    }
    return process ? process->pid : 0;
}

struct owner *tracks_owner(struct tracks *tracks, const char *host, uint64_t context)
{
    struct owner *owner = id_map_get(&tracks->owners, context ? context : mix_text(1, host), sizeof *owner);
    if (owner && !owner->pid) {
        owner->pid = find_pid(tracks, host, context);
        owner->first_tid = FIRST_TID + (uint32_t)(tracks->owners.all.count - 1) * TIDS_PER_OWNER;
        if (context)
            snprintf(owner->name, sizeof owner->name, "%06" PRIx64 " ", context >> 40);
    }
    if (owner && owner->pid)
        return owner;
    say("out of memory");
    return NULL;
}

struct track tracks_get(struct tracks *tracks, struct owner *owner, enum track_kind kind, unsigned set, unsigned lane)
{
    static const char *const names[TRACK_KINDS] = {"labels",    "errors",      "host stalls", "host runs",
                                                   "CPU steps", "GPU submits", "GPU steps"};
    uint32_t place = (set * TRACK_KINDS + kind) * LANES + lane;
    struct track track = {owner->pid, owner->first_tid + place};
    if (owner->named[set][kind] >> lane & 1)
        return track;
    owner->named[set][kind] |= 1U << lane;
    char name[64];
    int length = snprintf(name, sizeof name, lane ? "%s%s, lane %u" : "%s%s", owner->name, names[kind], lane + 1);
    if (set)
        snprintf(name + length, sizeof name - (size_t)length, ", set %u", set + 1);
    event_metadata(tracks->events, track, "thread_name");
    event_text(tracks->events, "name", name);
    event_end(tracks->events);
    event_metadata(tracks->events, track, "thread_sort_index");
    event_number(tracks->events, "sort_index", track.tid - FIRST_TID);
    event_end(tracks->events);
    return track;
}

void tracks_clear(struct tracks *tracks)
{
    for (size_t i = 0; i < tracks->owners.all.count; i++)
        free(((struct owner *)tracks->owners.all.items[i])->label.text);
    id_map_clear(&tracks->owners);
    id_map_clear(&tracks->processes);
}
