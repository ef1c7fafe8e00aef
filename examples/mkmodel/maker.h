/* The presets, and what they write their keys and weights with. */
#ifndef EXAMPLES_MKMODEL_MAKER_H
#define EXAMPLES_MKMODEL_MAKER_H

#include "examples/mkmodel/writer.h"

/* Loud tokens are as large as a layer's output, which keeps one token's rounding errors from spreading to the others.
 */
enum { TIED = 1, JOINED = 2, BIASES = 4, HEAD_NORMS = 8, LOUD_TOKENS = 16, LATENT = 32 };
enum { TURNED = 32 }; /* the part of a latent key that is not its value too */
enum { NAME_SIZE = 64 };

struct maker;

struct preset {
    const char *name, *architecture, *pretokenizer;
    int64_t width, layers, heads, kv_heads, head_size, ffn_width, vocabulary, experts, experts_used;
    unsigned traits;
    void (*add_layer)(struct maker *maker, int layer);
    void (*add_rest)(struct maker *maker); /* the architecture's own keys, and tensors of no layer; or NULL */
};

/* presets.c. The last is zeroed. */
extern const struct preset presets[];

struct maker {
    struct writer writer;
    const struct preset *preset;
    infer_type type;
    unsigned short random[3];
    char prefix[NAME_SIZE / 2]; /* of the tensors that follow */
    char name[NAME_SIZE];
};

/* Puts the architecture's name before a key's. It holds until the next call. */
const char *key_name(struct maker *maker, const char *name);

/* F32, with a deviation of a quarter of `scale`. `rows` is 0 for a lone vector. */
void add_values(struct maker *maker, const char *name, int64_t length, int64_t rows, float mean, float scale);
void add_vector(struct maker *maker, const char *name, int64_t length, float mean);
/* Scaled so that the result is about as large as the operand. `count` is 0 for a lone matrix. */
void add_matrix(struct maker *maker, const char *name, int64_t in, int64_t out, int64_t count);

void make_model(struct maker *maker, uint32_t file_type);

#endif
