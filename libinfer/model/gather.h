/* A table that stays in the mapped file. The host widens the rows of a run's tokens, and they are an input of the run.
 * That suits a table that is far larger than what a run reads of it, and it may be past a tensor's limits. */
#ifndef MODEL_GATHER_H
#define MODEL_GATHER_H

#include "model/gguf.h"

#include <infer/context.h>
#include <infer/model.h>

struct gather;

/* `input` is F32 [row, most tokens]. NULL if there is no memory. Release it with free(). */
struct gather *gather_create(const struct gguf_tensor *table, infer_tensor *input);

/* The table must have a row for each token. Where `gather` is NULL, the binding has no tensor. */
infer_binding gather_rows(struct gather *gather, const infer_token *tokens, size_t count);

#endif
