/* The table of element types. */
#ifndef GRAPH_TYPES_H
#define GRAPH_TYPES_H

#include <infer/core.h>

enum { TYPE_ID_LIMIT = INFER_TYPE_BF16 + 1 };

struct type_info {
    const char *name;
    uint32_t block; /* elements in a block; 1 unless quantised */
    uint32_t block_bytes;
};

/* NULL for a type that we do not have. */
const struct type_info *type_info(infer_type type);

#endif
