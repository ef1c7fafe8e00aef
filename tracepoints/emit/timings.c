#include "tracepoints/emit/timings.h"

#include "tracepoints/emit/provider/provider.h"
#include "tracepoints/schema/packing.h"

void timings_write(struct definitions *definitions, const struct run_timings_event *event)
{
    struct run_timings_event sent = *event;
    uint32_t count = event->chunk.total;
    if (list_grow(&definitions->packed.items, &definitions->packed.capacity, count, sizeof(uint64_t)))
        count = differences_pack(event->chunk.words, count, definitions->packed.items);
    if (count && count < event->chunk.total) {
        sent.packing = PACKING_DIFFERENCES;
        sent.chunk = (struct chunk){.total = count, .count = count, .words = definitions->packed.items};
    }
    infer_trace_run_timings(&sent);
    definitions->position += RUN_EVENT_BYTES + 2 * strlen(sent.run.label) + sent.chunk.total * sizeof(uint64_t);
}
