/* The scratch folder that babeltrace2 is given in place of the inputs: plain metadata, links to the sound
 * stream files, and copies of the others' whole packets. A function that returns false has said why. */
#ifndef ANALYZER_INPUT_CTF_REPAIR_STAGING_H
#define ANALYZER_INPUT_CTF_REPAIR_STAGING_H

#include "analyzer/input/ctf/survey.h"

/* Zeroed, it is empty. */
struct staging {
    char *root;
    uint64_t latest_id; /* of the trace that was added last */
    size_t traces;      /* the rest counts what it holds */
    size_t files;
    size_t packets;
    uint64_t bytes;
    bool has_ctf2;
};

bool staging_add_trace(struct staging *staging, const struct trace *trace);
/* Gives the latest trace those of the packets from `first` to before `end` that are not bad. */
bool staging_add_packets(struct staging *staging, const struct stream_file *file, size_t first, size_t end);

/* Where the trace with that number is, to g_free(). */
char *staging_folder(const struct staging *staging, size_t trace);

/* Removes the folder. */
void staging_clear(struct staging *staging);

#endif
