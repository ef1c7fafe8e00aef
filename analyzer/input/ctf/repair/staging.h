/* The scratch folder that babeltrace2 is given in place of the inputs: plain metadata, links to the sound
 * stream files, and copies of the others' whole packets. Every function returns false after saying why. */
#ifndef ANALYZER_INPUT_CTF_REPAIR_STAGING_H
#define ANALYZER_INPUT_CTF_REPAIR_STAGING_H

#include "analyzer/input/ctf/survey.h"

/* Zeroed, it is empty. */
struct mirror {
    char *root;    /* trace i is in the folder of that number */
    size_t traces; /* the rest counts what it holds */
    size_t files;
    size_t packets;
    uint64_t bytes;
    bool has_ctf2;
};

bool mirror_add_trace(struct mirror *mirror, const struct trace *trace);
/* Gives the latest trace those of the packets from `first` to before `end` that are not bad. */
bool mirror_add_packets(struct mirror *mirror, const struct stream_file *file, size_t first, size_t end);

/* Removes the folder. The mirror may be filled again. */
void mirror_clear(struct mirror *mirror);

#endif
