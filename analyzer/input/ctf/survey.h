/* The survey lists what the inputs hold, down to the packets, before anything is decoded. */
#ifndef ANALYZER_INPUT_CTF_SURVEY_H
#define ANALYZER_INPUT_CTF_SURVEY_H

#include "analyzer/input/ctf/ctf.h"
#include "tracepoints/schema/codec.h"

#include <glib.h>

enum { UUID_SIZE = 16 };

struct metadata {
    char *path;
    char *text;          /* NULL where nothing is of use */
    char *foreign_event; /* NULL unless the trace is another tracer's or provider's: then one of its events */
    char *session;       /* its name, or empty */
    char *recording;     /* the same for all traces, snapshots and chunks of one session */
    bool ctf2;
    bool has_uuid;
    unsigned char uuid[UUID_SIZE];
    bool lttng_packets; /* its packets have the header that packets.c knows */
};

struct packet {
    const struct stream_file *file;
    uint64_t offset;
    uint64_t size;
    struct packet_counters header; /* with times on the trace's clock */
    bool full;                     /* it looks like a buffer that had no room for the next event */
    bool bad;                      /* babeltrace2 cannot decode it */
};

/* A stream is one ring buffer's packets. It has several files in chunks, in snapshots, or with --tracefile-size. */
struct stream_file {
    char *path;
    uint64_t size;
    GArray *packets;
    bool has_events;
    bool whole;   /* it is its packets and nothing else */
    bool indexed; /* which a snapshot's files are not */
};

/* The snapshots and rotation chunks that share a UUID. */
struct trace {
    uint64_t id;
    struct metadata metadata; /* the longest of theirs, which serves them all */
    GPtrArray *files;         /* of struct stream_file */
    uint64_t epoch_ns;        /* when its clock was 0, counted from 1970; known once an event is decoded */
    bool unreadable;          /* babeltrace2 refuses the metadata */

    /* The rest is known only where the packets are LTTng's. Its times are on the trace's clock. */
    GPtrArray *packets;      /* by stream, and then by number */
    GPtrArray *last_packets; /* of each stream, by the time of their ends */
    uint64_t begin, end;
    uint64_t covered_from, covered_until; /* in between, no buffer's events are overwritten or still to come */
    bool snapshot;
};

static inline struct packet *packet_at(const struct stream_file *file, size_t index)
{
    return &g_array_index(file->packets, struct packet, index);
}

static inline bool text_has(const char *text, const char *pattern)
{
    return g_regex_match_simple(pattern, text, G_REGEX_RAW, 0);
}

/* The survey and the decoder come to the same ids, each from what it sees. */
static inline uint64_t trace_id(const unsigned char *uuid)
{
    return desc_hash(memcpy((uint64_t[2]){0}, uuid, UUID_SIZE), 2);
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

/* survey.c */
/* Returns the traces in the order of time, or NULL after saying why. Warns of each damaged file.
 * Where it passes over a foreign trace, it sets `foreign_event` to one of its events, to g_free(). */
GPtrArray *survey_inputs(char *const *inputs, struct diagnostics *diagnostics, char **foreign_event);

/* metadata.c */
/* Returns what is wrong with the file and what to do about it, or NULL. Some text may be of use all the same. */
const char *metadata_load(const char *folder, struct metadata *metadata);
void metadata_clear(struct metadata *metadata);
/* From the text's start, as in 01234567-89ab-... */
bool uuid_parse(const char *text, unsigned char uuid[UUID_SIZE]);

/* packets.c */
/* The id of the trace that the file's first packet is of, or 0. */
uint64_t packets_trace_of(const char *path);
/* How many packets one of LTTng's index files lists, or 0. Nothing else reveals a cut between two packets. */
uint64_t packets_in_index(const char *path);
/* NULL, with errno set, where the file cannot be read. */
struct stream_file *stream_file_scan(const char *path, uint64_t size, const struct metadata *metadata);
void stream_file_free(void *data);

/* streams.c */
/* Fills in what the trace's packets tell, once it has all its files. */
void streams_order(struct trace *trace);

/* repair/truncated_streams.c */
/* Warns of each trace's first stream that lacks its last packets. */
void warn_of_truncated_streams(const GPtrArray *traces, struct diagnostics *diagnostics);

#endif
