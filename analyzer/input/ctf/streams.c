#include "analyzer/input/ctf/streams.h"

#include <fnmatch.h>

static int compare_numbers(const void *a, const void *b)
{
    const struct packet *left = *(const struct packet *const *)a;
    const struct packet *right = *(const struct packet *const *)b;
    if (left->stream != right->stream)
        return left->stream < right->stream ? -1 : 1;
    return (left->sequence > right->sequence) - (left->sequence < right->sequence);
}

static int compare_ends(const void *a, const void *b)
{
    uint64_t left = (*(const struct packet *const *)a)->end;
    uint64_t right = (*(const struct packet *const *)b)->end;
    return (left > right) - (left < right);
}

/* A chunk begins after packet 0 too, but LTTng has overwritten nothing of it. Only a snapshot has no index, and
 * --tracefile-count puts a second number in a file's name. */
static void add_first_packet(struct streams *streams, const struct packet *packet)
{
    const struct stream_file *file = packet->file;
    streams->begin = min_u64(streams->begin, packet->begin);
    if (packet->sequence && (!file->indexed || g_regex_match_simple("_\\d+_\\d+$", file->path, G_REGEX_RAW, 0)))
        streams->covered_from = max_u64(streams->covered_from, packet->begin);
    /* A snapshot's folder is called NAME-DATE-TIME-NUMBER. */
    if (!file->indexed && (packet->sequence || fnmatch("*-????????"
                                                       "-??????"
                                                       "-[0-9]*/ust/*",
                                                       file->path, 0) == 0))
        streams->snapshot = true;
}

/* A snapshot closes the buffers one after another, while programs go on writing. It did not close a full packet. */
static void add_last_packet(struct streams *streams, const struct packet *packet)
{
    streams->end = max_u64(streams->end, packet->end);
    if (streams->snapshot && !packet->full)
        streams->covered_until = min_u64(streams->covered_until, packet->end);
}

void streams_init(struct streams *streams, const GPtrArray *files, bool lttng_packets)
{
    GPtrArray *packets = g_ptr_array_new();
    *streams = (struct streams){packets, g_ptr_array_new(), .begin = UINT64_MAX, .covered_until = UINT64_MAX};
    for (size_t i = 0; lttng_packets && i < files->len; i++) {
        const struct stream_file *file = files->pdata[i];
        for (size_t j = 0; j < file->packets->len; j++)
            g_ptr_array_add(packets, packet_at(file, j));
    }
    g_ptr_array_sort(packets, compare_numbers);
    struct packet **sorted = (struct packet **)packets->pdata;
    for (size_t i = 0; i < packets->len; i++) {
        if (!i || sorted[i - 1]->stream != sorted[i]->stream)
            add_first_packet(streams, sorted[i]);
        if (i + 1 == packets->len || sorted[i + 1]->stream != sorted[i]->stream)
            g_ptr_array_add(streams->last_packets, sorted[i]);
    }
    g_ptr_array_sort(streams->last_packets, compare_ends);
    for (size_t i = 0; i < streams->last_packets->len; i++)
        add_last_packet(streams, streams->last_packets->pdata[i]);
}

void streams_clear(struct streams *streams)
{
    g_clear_pointer(&streams->packets, g_ptr_array_unref);
    g_clear_pointer(&streams->last_packets, g_ptr_array_unref);
}

void streams_send_counters(const struct streams *streams, uint64_t epoch_ns, const struct sink *sink)
{
    for (size_t i = 0; i < streams->packets->len; i++) {
        const struct packet *packet = streams->packets->pdata[i];
        sink->packet(sink->user, &(struct packet_counters){packet->stream, packet->sequence, packet->discarded,
                                                           epoch_ns + packet->begin, epoch_ns + packet->end});
    }
}
