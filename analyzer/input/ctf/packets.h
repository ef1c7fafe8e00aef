/* Finds the whole packets of a stream file by their headers. What is inside them is babeltrace2's business. */
#ifndef ANALYZER_INPUT_CTF_PACKETS_H
#define ANALYZER_INPUT_CTF_PACKETS_H

#include "analyzer/base/id_map.h"
#include "analyzer/input/ctf/metadata.h"

struct packet {
    uint64_t stream; /* see stream_id() */
    uint64_t offset;
    uint64_t size;
    uint64_t begin; /* both on the trace's clock */
    uint64_t end;
    uint64_t sequence;
    uint64_t discarded; /* events, since the stream began */
    bool full;          /* it looks like a buffer that had no room for the next event */
    bool bad;           /* babeltrace2 cannot decode it */
};

struct stream_file {
    const char *path;
    uint64_t size;
    LIST(struct packet) packets;
    bool whole;   /* it is its packets and nothing else */
    bool indexed; /* which a snapshot's files are not */
};

/* The scan and the decoder come to the same ids, each from what it sees. */
static inline uint64_t trace_id(const unsigned char *uuid)
{
    uint64_t halves[2];
    memcpy(halves, uuid, sizeof halves);
    return id_mix(id_mix(0, halves[0]), halves[1]);
}

static inline uint64_t stream_id(uint64_t trace, uint64_t class, uint64_t instance)
{
    return id_mix(id_mix(trace, class), instance);
}

/* Copies of a packet, as in two snapshots, have one id. */
static inline uint64_t packet_id(uint64_t stream, uint64_t begin)
{
    return id_mix(stream, begin);
}

/* The id of the trace that the file's first packet is of, or 0. */
uint64_t packets_trace_of(const char *path);

/* `path` and `size` are set. False, with errno set, where the file cannot be read. */
bool packets_scan(struct stream_file *file, const struct metadata *metadata);

#endif
