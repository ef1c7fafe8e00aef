/* Names come from model files and traces, so they are made plain before anyone sees them. */
#ifndef TRACEPOINTS_BASE_PLAIN_TEXT_H
#define TRACEPOINTS_BASE_PLAIN_TEXT_H

#include "tracepoints/base/support.h"

enum { PLAIN_TEXT_MAX = 1024 };

/* Puts '?' in place of each byte that is not UTF-8, or is part of a character that steers a terminal. */
void plain_text_fix(char *text);

/* The pool's copy of the fixed text, cut to PLAIN_TEXT_MAX; NULL without memory. */
const char *plain_text_add(struct string_pool *pool, const char *text);

/* The bytes of the character that `text` starts with. Adds the columns that it takes to `columns`. */
size_t plain_text_next(const char *text, size_t *columns);

size_t plain_text_columns(const char *text);

#endif
