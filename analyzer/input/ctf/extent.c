/* What the packets' headers tell of the whole: the time that it covers, and what LTTng lost. */
#include "analyzer/base/message.h"
#include "analyzer/input/ctf/survey.h"

#include <stdlib.h>

bool survey_times(const struct survey *survey, uint64_t *first_ns, uint64_t *last_ns)
{
    *first_ns = UINT64_MAX;
    *last_ns = 0;
    for (size_t i = 0; i < survey->traces.all.count; i++) {
        const struct trace *trace = survey->traces.all.items[i];
        for (size_t j = 0; trace->metadata.lttng_packets && j < trace->files.count; j++) {
            const struct packet *packets = trace->files.items[j].packets.items;
            size_t count = trace->files.items[j].packets.count;
            if (!count)
                continue;
            *first_ns = min_u64(*first_ns, trace->metadata.epoch_ns + packets[0].begin);
            *last_ns = max_u64(*last_ns, trace->metadata.epoch_ns + packets[count - 1].end);
        }
    }
    return *first_ns <= *last_ns;
}

static int compare_packets(const void *a, const void *b)
{
    const struct packet *left = *(const struct packet *const *)a;
    const struct packet *right = *(const struct packet *const *)b;
    if (left->stream != right->stream)
        return left->stream < right->stream ? -1 : 1;
    return (left->sequence > right->sequence) - (left->sequence < right->sequence);
}

/* The counters run from the stream's start, so a slice's first packet says nothing of the slice. */
static void count_between(const struct packet *before, const struct packet *packet, uint64_t epoch_ns,
                          struct reader *reader)
{
    struct loss *loss = &reader->diagnostics->loss;
    uint64_t from = before ? before->end : packet->begin;
    if (selection_is_after(reader->selection, epoch_ns + from) ||
        selection_is_before(reader->selection, epoch_ns + packet->end))
        return;
    if (!before && !packet->sequence)
        loss->events = figure_add(loss->events, packet->discarded);
    if (!before || packet->sequence == before->sequence)
        return;
    loss->events = figure_add(loss->events, packet->discarded - min_u64(packet->discarded, before->discarded));
    loss->packets = figure_add(loss->packets, packet->sequence - before->sequence - 1);
}

static bool count_trace(const struct trace *trace, struct reader *reader)
{
    size_t count = 0;
    for (size_t i = 0; i < trace->files.count; i++)
        count += trace->files.items[i].packets.count;
    const struct packet **sorted = calloc(count + 1, sizeof *sorted);
    if (!sorted)
        return OUT_OF_MEMORY();
    count = 0;
    for (size_t i = 0; i < trace->files.count; i++)
        for (size_t j = 0; j < trace->files.items[i].packets.count; j++)
            sorted[count++] = &trace->files.items[i].packets.items[j];
    qsort(sorted, count, sizeof *sorted, compare_packets);
    for (size_t i = 0; i < count; i++)
        count_between(i && sorted[i - 1]->stream == sorted[i]->stream ? sorted[i - 1] : NULL, sorted[i],
                      trace->metadata.epoch_ns, reader);
    free(sorted);
    return true;
}

bool survey_count_loss(const struct survey *survey, struct reader *reader)
{
    for (size_t i = 0; i < survey->traces.all.count; i++)
        if (!count_trace(survey->traces.all.items[i], reader))
            return false;
    return true;
}
