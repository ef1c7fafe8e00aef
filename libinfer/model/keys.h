/* Tables that say which of a file's keys goes to which member of a model's config. */
#ifndef MODEL_KEYS_H
#define MODEL_KEYS_H

#include "model/config.h"

#include <stddef.h>

enum key_kind {
    KEY_UINT,
    KEY_FLOAT, /* not negative */
    KEY_SIGNED_FLOAT,
    KEY_BOOL,
    KEY_TEXT,
    KEY_EACH_LAYER, /* an integer for all layers, or an array with one for each */
    KEY_PATTERN,    /* the period of the sliding layers, or an array that says whether each slides */
    KEY_KNOWN,      /* read elsewhere, or of no consequence */
};

/* A table ends with a zeroed one. */
struct key {
    const char *name; /* after the architecture's name */
    size_t offset;
    enum key_kind kind;
    uint32_t min, max;
    bool required;
};

#define AT(member) offsetof(struct config, member)
#define AT_LAYER(member) offsetof(struct layer_config, member), KEY_EACH_LAYER

/* Reads the two tables in order; `own` may be NULL. Fails on a further key that would change the arithmetic. */
infer_status keys_read(const struct gguf *gguf, const char *architecture, const struct key *common,
                       const struct key *own, struct config *config);

#endif
