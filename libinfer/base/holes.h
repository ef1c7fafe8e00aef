/* The free parts of a range of offsets: best fit, and neighbours merge. */
#ifndef BASE_HOLES_H
#define BASE_HOLES_H

#include <stdbool.h>
#include <stddef.h>

struct hole {
    size_t offset;
    size_t size;
};

/* The owner provides `items`, with room for one more hole than there are pieces taken. */
struct holes {
    struct hole *items; /* by offset; no two touch */
    size_t count;
};

/* False if no hole is large enough. */
bool holes_take(struct holes *holes, size_t size, size_t *offset);
void holes_give(struct holes *holes, struct hole freed);

#endif
