/* Finds the whole packets of a stream file by their headers. What is inside them is babeltrace2's business. */
#ifndef ANALYZER_INPUT_CTF_PACKETS_H
#define ANALYZER_INPUT_CTF_PACKETS_H

#include "analyzer/input/ctf/metadata.h"
#include "tracepoints/schema/codec.h"

#include <glib.h>

struct packet {
    const struct stream_file *file;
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
    char *path;
    uint64_t size;
    GArray *packets;
    bool has_events;
    bool whole;   /* it is its packets and nothing else */
    bool indexed; /* which a snapshot's files are not */
};

static inline struct packet *packet_at(const struct stream_file *file, size_t index)
{
    return &g_array_index(file->packets, struct packet, index);
}

/* The scan and the decoder come to the same ids, each from what it sees. */
static inline uint64_t trace_id(const unsigned char *uuid)
{
    uint64_t halves[2];
    memcpy(halves, uuid, sizeof halves);
    return desc_hash(halves, 2);
}

static inline uint64_t stream_id(uint64_t trace, uint64_t class, uint64_t instance)
{
    return desc_hash((uint64_t[]){trace, class, instance}, 3);
}

/* Copies of a packet, as in two snapshots, have one id. */
static inline uint64_t packet_id(uint64_t stream, uint64_t begin)
{
    return desc_hash((uint64_t[]){stream, begin}, 2);
}

/* The id of the trace that the file's first packet is of, or 0. */
uint64_t packets_trace_of(const char *path);

/* How many packets one of LTTng's index files lists, or 0. Nothing else reveals a cut between two packets. */
uint64_t packets_in_index(const char *path);

/* NULL, with errno set, where the file cannot be read. */
struct stream_file *stream_file_scan(const char *path, uint64_t size, const struct metadata *metadata);
void stream_file_free(void *data);

#endif
