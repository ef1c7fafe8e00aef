/* The lines of a text file, without what editors, terminals and web pages add. */
#ifndef ANALYZER_INPUT_PERFLOG_LINES_H
#define ANALYZER_INPUT_PERFLOG_LINES_H

#include "tracepoints/base/support.h"

#include <stdio.h>
#include <unicode/ucnv.h>

enum { LOG_LINE_MAX = 1 << 16, LOG_CHUNK = 1 << 14 };

struct lines {
    uint64_t number;             /* of the latest line, as `grep -n` counts */
    char text[3 * LOG_LINE_MAX]; /* UTF-8, trimmed, with single spaces; a longer line comes in pieces */

    FILE *file;
    UConverter *decoder; /* for the caller to close */
    UChar decoded[2 * LOG_CHUNK], *next, *end;
    UChar line[LOG_LINE_MAX];
    uint64_t line_feeds;
};

/* `lines` is zeroed. Returns NULL, or what the file is instead of text and what to do about it. */
const char *lines_open(struct lines *lines, FILE *file);

/* Passes over empty lines. False at the end, or on an error of the file. */
bool lines_next(struct lines *lines);

#endif
