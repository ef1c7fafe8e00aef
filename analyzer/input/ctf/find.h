/* Finds the traces in and below a folder, which babeltrace2's source does not do. */
#ifndef ANALYZER_INPUT_CTF_FIND_H
#define ANALYZER_INPUT_CTF_FIND_H

#include "analyzer/input/reader.h"

/* Zeroed, it is empty. */
struct found_traces {
    struct string_pool pool;    /* of the folders, and then of whatever paths its owner adds */
    LIST(const char *) folders; /* real paths, each once */
};

/* Adds the input's traces, and warns of folders that cannot be read. False, after saying why, where it has none. */
bool find_traces(const char *input, struct found_traces *found, struct reader *reader);

void found_traces_clear(struct found_traces *found);

#endif
