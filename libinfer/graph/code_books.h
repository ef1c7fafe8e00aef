/* The IQ2 and IQ3 types store, for each 8 or 4 weights, their signs and the number of an entry in a code book. */
#ifndef GRAPH_CODE_BOOKS_H
#define GRAPH_CODE_BOOKS_H

#include <infer/core.h>

/* A device has a buffer's book behind its blocks, aligned to this. */
enum { CODE_BOOK_ALIGNMENT = 16 };

/* The entries in order, with a byte for the magnitude of each weight. */
struct code_book {
    const uint8_t *magnitudes;
    size_t size; /* 0 for a type that has no book */
};

struct code_book code_book_of(infer_type type);

#endif
