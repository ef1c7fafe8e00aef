/* Puts a trace's packets in order, stream by stream, and tells from their headers what time the trace covers. */
#include "analyzer/input/ctf/survey.h"

/* How LTTng names a file of a --tracefile-count ring, and a snapshot's folder: NAME-DATE-TIME-NUMBER. */
#define RING_FILE "_\\d+_\\d+$"
#define SNAPSHOT_FOLDER "-\\d{8}-\\d{6}-\\d.*/ust/"

static int compare_numbers(const void *a, const void *b)
{
    const struct packet_counters *left = &(*(const struct packet *const *)a)->header;
    const struct packet_counters *right = &(*(const struct packet *const *)b)->header;
    return left->stream != right->stream ? COMPARE(left->stream, right->stream)
                                         : COMPARE(left->sequence, right->sequence);
}

static int compare_ends(const void *a, const void *b)
{
    return COMPARE((*(const struct packet *const *)a)->header.end_ns,
                   (*(const struct packet *const *)b)->header.end_ns);
}

/* A snapshot or a ring that begins after packet 0 has overwritten the rest. A chunk has not, and has an index. */
static void add_first_packet(struct trace *trace, const struct packet *packet)
{
    const struct stream_file *file = packet->file;
    bool begins_late = packet->header.sequence;
    trace->begin = min_u64(trace->begin, packet->header.begin_ns);
    if (begins_late && (!file->indexed || text_has(file->path, RING_FILE)))
        trace->covered_from = max_u64(trace->covered_from, packet->header.begin_ns);
    if (!file->indexed && !trace->snapshot)
        trace->snapshot = begins_late || text_has(file->path, SNAPSHOT_FOLDER);
}

void streams_order(struct trace *trace)
{
    trace->begin = trace->covered_until = UINT64_MAX;
    for (size_t i = 0; trace->metadata.lttng_packets && i < trace->files->len; i++) {
        const struct stream_file *file = trace->files->pdata[i];
        for (size_t j = 0; j < file->packets->len; j++)
            g_ptr_array_add(trace->packets, packet_at(file, j));
    }
    g_ptr_array_sort(trace->packets, compare_numbers);
    struct packet **sorted = (struct packet **)trace->packets->pdata;
    for (size_t i = 0; i < trace->packets->len; i++) {
        if (!i || sorted[i - 1]->header.stream != sorted[i]->header.stream)
            add_first_packet(trace, sorted[i]);
        if (i + 1 == trace->packets->len || sorted[i + 1]->header.stream != sorted[i]->header.stream)
            g_ptr_array_add(trace->last_packets, sorted[i]);
    }
    g_ptr_array_sort(trace->last_packets, compare_ends);
    /* A snapshot closes the buffers one after another, while programs go on writing. It also leaves out a packet in
     * which an event is being written. */
    for (size_t i = 0; i < trace->last_packets->len; i++) {
        const struct packet *last = trace->last_packets->pdata[i];
        trace->end = last->header.end_ns;
        if (trace->snapshot)
            trace->covered_until = min_u64(trace->covered_until, trace->end);
    }
}
