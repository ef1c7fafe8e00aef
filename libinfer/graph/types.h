/* Those of ggml's element types that libinfer has, under the same numbers. */
#ifndef GRAPH_TYPES_H
#define GRAPH_TYPES_H

#include "tracepoints/ggml/types.h"

#include <infer/core.h>

enum { TYPE_ID_LIMIT = INFER_TYPE_MXFP4 + 1 };

/* NULL for a type that we do not have. */
const struct type_info *type_info(infer_type type);

#endif
