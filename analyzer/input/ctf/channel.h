/* A stream from a forked child to its parent. The bytes go through shared memory, since a pipe's copies
 * cost a tenth of decoding them; a socket says which slots are full, and that the other side has gone. */
#ifndef ANALYZER_INPUT_CTF_CHANNEL_H
#define ANALYZER_INPUT_CTF_CHANNEL_H

#include <stdbool.h>
#include <stdio.h>

struct channel {
    char *slots;
    int ends[2]; /* the reader's and the writer's; -1 once closed */
    size_t turn; /* how many slots this side is done with */
    size_t size; /* of what the reader's slot holds */
    size_t taken;
};

/* Before the fork. False with errno set. Either way, channel_close() releases it. */
bool channel_create(struct channel *channel);
/* After it, once on each side. NULL with errno set. */
FILE *channel_open(struct channel *channel, bool writing);
/* After the stream is closed. */
void channel_close(struct channel *channel);

#endif
