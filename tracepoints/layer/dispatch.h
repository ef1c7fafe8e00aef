/* A recorded dispatch, copy or fill, without Vulkan's types, so that the decoder can be tested alone. */
#ifndef TRACEPOINTS_LAYER_DISPATCH_H
#define TRACEPOINTS_LAYER_DISPATCH_H

#include "tracepoints/base/support.h"

enum { KERNEL_CONSTANTS = 16, MAX_PUSH_WORDS = 64 };

/* Whether the next dispatch is of the same op as one with these push constants. */
typedef bool op_continues_test(const uint32_t *words, uint32_t count);

/* What a compute pipeline runs. Equal ones are kept once, for as long as their device. */
struct kernel {
    const char *text;                     /* the name, the SPIR-V's hash and the specialisation constants */
    const char *name;                     /* the debug name, or one made from the hash */
    const char *identity;                 /* the end of `text`, after the name */
    uint32_t constants[KERNEL_CONSTANTS]; /* by id; 0 where none was given */
    uint64_t code;                        /* the SPIR-V's hash */
    bool named;
    op_continues_test *op_continues; /* or NULL */
};

enum dispatch_kind { DISPATCH_DIRECT, DISPATCH_INDIRECT, DISPATCH_COPY, DISPATCH_FILL };

struct dispatch {
    enum dispatch_kind kind;
    const struct kernel *kernel;
    uint32_t groups[3];
    uint64_t bytes;        /* of a copy or a fill */
    const uint32_t *words; /* the push constants, which are kept only for ggml */
    uint32_t word_count;
    const char *label; /* the commands inside one label share the pointer */
    bool overlaps;     /* no barrier lies between it and the one before, other than within an op */
    bool opens;        /* it begins a span: commands with a query before and after them */
};

static inline bool is_transfer(enum dispatch_kind kind)
{
    return kind == DISPATCH_COPY || kind == DISPATCH_FILL;
}

#endif
