/* Reads a trace's metadata file as plain text, and cuts off whatever is damaged at its end. */
#ifndef ANALYZER_INPUT_CTF_METADATA_H
#define ANALYZER_INPUT_CTF_METADATA_H

#include "tracepoints/base/support.h"

enum { UUID_SIZE = 16 };

struct metadata {
    char *text;          /* NULL where nothing is of use */
    char *foreign_event; /* NULL unless the trace is another tracer's or provider's: then one of its events */
    char *session;       /* its name, or empty */
    char *recording;     /* the same for all traces, snapshots and chunks of one session */
    bool ctf2;
    bool has_uuid;
    unsigned char uuid[UUID_SIZE];
    bool lttng_packets; /* its packets have the header that packets.c knows */
};

/* From the text's start, as in 01234567-89ab-... */
bool uuid_parse(const char *text, unsigned char uuid[UUID_SIZE]);

/* Returns what is wrong with the file and what to do about it, or NULL. Some text may be of use all the same. */
const char *metadata_load(const char *path, struct metadata *metadata);
void metadata_clear(struct metadata *metadata);

#endif
