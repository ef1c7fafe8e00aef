/* Puts a trace's packets in order, stream by stream, and tells from their headers what time the trace covers.
 * A stream is one ring buffer's packets. It has several files in chunks, in snapshots, or with --tracefile-size. */
#ifndef ANALYZER_INPUT_CTF_STREAMS_H
#define ANALYZER_INPUT_CTF_STREAMS_H

#include "analyzer/input/ctf/packets.h"
#include "analyzer/input/reader.h"

/* Its times are on the trace's clock. It is empty for a trace whose packets are not LTTng's. */
struct streams {
    GPtrArray *packets;      /* by stream, and then by number */
    GPtrArray *last_packets; /* of each stream, by the time of their ends */
    uint64_t begin;
    uint64_t end;
    uint64_t covered_from; /* between these two, no buffer's events have been overwritten or are still to come */
    uint64_t covered_until;
    bool snapshot;
};

void streams_init(struct streams *streams, const GPtrArray *files, bool lttng_packets);
void streams_clear(struct streams *streams);

/* Gives the sink each packet's counters. */
void streams_send_counters(const struct streams *streams, uint64_t epoch_ns, const struct sink *sink);

#endif
