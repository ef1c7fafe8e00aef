/* The lines of a text file, without what editors, terminals and web pages add. */
#ifndef ANALYZER_INPUT_PERFLOG_LINES_H
#define ANALYZER_INPUT_PERFLOG_LINES_H

#include "tracepoints/base/support.h"

#include <stdio.h>

enum { LOG_LINE_MAX = 1 << 16 };

struct lines {
    uint64_t number;         /* of the latest line, as `grep -n` counts */
    char text[LOG_LINE_MAX]; /* trimmed, with single spaces; a longer line comes in pieces */

    FILE *file;
    enum { BYTES, UTF16_LE, UTF16_BE } encoding;
    unsigned char start[4]; /* what was read to tell the encoding */
    size_t start_size;
    size_t start_used;
    uint64_t feeds;
};

/* Returns NULL, or what the file is instead of text and what to do about it. */
const char *lines_open(struct lines *lines, FILE *file);

/* Passes over empty lines. False at the end, or on an error of the file. */
bool lines_next(struct lines *lines);

#endif
