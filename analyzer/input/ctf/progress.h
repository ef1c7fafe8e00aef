/* A line on stderr that says how far reading has come, where that is a terminal and the input is large. */
#ifndef ANALYZER_INPUT_CTF_PROGRESS_H
#define ANALYZER_INPUT_CTF_PROGRESS_H

#include <stdint.h>

/* Zeroed, it shows nothing. */
struct progress {
    uint64_t total;
    uint64_t done;
    unsigned percent; /* as shown */
};

void progress_start(struct progress *progress, uint64_t total_bytes);
void progress_add(struct progress *progress, uint64_t bytes);
/* Erases the line. */
void progress_stop(struct progress *progress);

#endif
