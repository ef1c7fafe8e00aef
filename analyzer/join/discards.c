/* Counts the events and packets that LTTng says it lost, also from one chunk to the next. */
#include "analyzer/join/state.h"

/* The counters run from the stream's start, so the first packet that is seen of a slice says nothing of the slice. */
void discards_add_packet(void *user, const struct packet_counters *packet)
{
    struct join *join = user;
    const struct packet_counters *before = g_hash_table_lookup(join->streams, &packet->stream);
    if (before && packet->sequence <= before->sequence)
        return;
    struct loss *loss = &join->diagnostics->loss;
    if ((before || !packet->sequence) && !selection_is_before(join->selection, packet->end_ns) &&
        !selection_is_after(join->selection, before ? before->end_ns : packet->begin_ns)) {
        uint64_t earlier = before ? min_u64(before->discarded, packet->discarded) : 0;
        loss->events = figure_add(loss->events, packet->discarded - earlier);
        loss->packets = figure_add(loss->packets, before ? packet->sequence - before->sequence - 1 : 0);
    }
    g_hash_table_add(join->streams, g_memdup2(packet, sizeof *packet));
}

static gboolean is_silent(void *key, void *packet, void *now_ns)
{
    (void)key;
    return figure_add(((const struct packet_counters *)packet)->end_ns, SILENCE_NS) < *(const uint64_t *)now_ns;
}

void discards_flush(struct join *join, uint64_t now_ns)
{
    g_hash_table_foreach_remove(join->streams, is_silent, &now_ns);
}
