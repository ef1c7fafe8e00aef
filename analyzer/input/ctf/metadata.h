/* A trace's metadata file as plain text, with whatever is damaged at its end cut off. */
#ifndef ANALYZER_INPUT_CTF_METADATA_H
#define ANALYZER_INPUT_CTF_METADATA_H

#include "tracepoints/base/support.h"

enum { UUID_SIZE = 16 };

struct metadata {
    char *text; /* to free(); NULL where nothing is of use */
    bool ctf2;
    bool has_uuid;
    unsigned char uuid[UUID_SIZE];
    char session[256];  /* its name, or empty */
    bool lttng_packets; /* its streams have the packet header that packets.c knows */
    uint64_t epoch_ns;  /* when its clock was 0, counted from 1970 */
};

/* From the text's start, as in 01234567-89ab-... */
bool uuid_parse(const char *text, unsigned char uuid[UUID_SIZE]);

/* Returns what is wrong with the file and what to do about it, or NULL. Some text may be of use all the same. */
const char *metadata_load(const char *path, struct metadata *metadata);

#endif
