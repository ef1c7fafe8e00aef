/* Finds things in a SPIR-V module. The numbers are those of the SPIR-V specification. */
#ifndef TRACEPOINTS_SHADER_SPIRV_H
#define TRACEPOINTS_SHADER_SPIRV_H

#include "tracepoints/base/support.h"

enum { SPIRV_VERSION_WORD = 1, SPIRV_BOUND_WORD = 3, SPIRV_HEADER_WORDS = 5, MODEL_COMPUTE = 5 };

/* clang-format off */
enum spirv_op {
    SPV_SOURCE_CONTINUED = 2, SPV_NAME = 5, SPV_STRING = 7, SPV_LINE = 8, SPV_EXTENSION = 10, SPV_EXT_INST_IMPORT = 11,
    SPV_MEMORY_MODEL = 14, SPV_ENTRY_POINT = 15, SPV_CAPABILITY = 17,
    SPV_TYPE_VOID = 19, SPV_TYPE_BOOL = 20, SPV_TYPE_INT = 21, SPV_TYPE_FLOAT = 22, SPV_TYPE_VECTOR = 23,
    SPV_TYPE_MATRIX = 24, SPV_TYPE_ARRAY = 28, SPV_TYPE_RUNTIME_ARRAY = 29, SPV_TYPE_STRUCT = 30,
    SPV_TYPE_POINTER = 32, SPV_TYPE_FUNCTION = 33,
    SPV_CONSTANT = 43, SPV_CONSTANT_COMPOSITE = 44, SPV_SPEC_CONSTANT_TRUE = 48, SPV_SPEC_CONSTANT = 50,
    SPV_SPEC_CONSTANT_COMPOSITE = 51, SPV_FUNCTION = 54, SPV_FUNCTION_END = 56, SPV_FUNCTION_CALL = 57,
    SPV_VARIABLE = 59, SPV_LOAD = 61, SPV_STORE = 62, SPV_ACCESS_CHAIN = 65,
    SPV_DECORATE = 71, SPV_MEMBER_DECORATE = 72, SPV_DECORATION_GROUP = 73,
    SPV_COMPOSITE_CONSTRUCT = 80, SPV_COMPOSITE_EXTRACT = 81, SPV_BITCAST = 124,
    SPV_EQUAL = 170, SPV_NOT_EQUAL = 171, SPV_BITWISE_OR = 197,
    SPV_SELECTION_MERGE = 247, SPV_LABEL = 248, SPV_BRANCH = 249, SPV_BRANCH_CONDITIONAL = 250, SPV_RETURN = 253,
    SPV_MODULE_PROCESSED = 330, SPV_DECORATE_ID = 332, SPV_COPY_LOGICAL = 400, SPV_READ_CLOCK = 5056,
    SPV_DECORATE_STRING = 5632, SPV_MEMBER_DECORATE_STRING = 5633,
};

enum spirv_decoration {
    DECORATION_SPEC_ID = 1, DECORATION_BLOCK = 2, DECORATION_ARRAY_STRIDE = 6, DECORATION_MATRIX_STRIDE = 7,
    DECORATION_BUILT_IN = 11, DECORATION_OFFSET = 35,
};
/* clang-format on */

/* Its three parts, each of which ends where the next begins. */
struct spirv {
    const uint32_t *code;
    const uint32_t *preamble;     /* capabilities, entry points, names and decorations */
    const uint32_t *declarations; /* types, constants and global variables */
    const uint32_t *functions;
    const uint32_t *end;
};

static inline uint32_t spirv_op(const uint32_t *at)
{
    return *at & 0xffff;
}

static inline uint32_t spirv_length(const uint32_t *at)
{
    return *at >> 16;
}

/* 0, which is no id, for a word that the instruction lacks, or with no instruction. */
static inline uint32_t spirv_word(const uint32_t *at, uint32_t index)
{
    return at && index < spirv_length(at) ? at[index] : 0;
}

/* NOLINTNEXTLINE(bugprone-macro-parentheses): `at` is a name */
#define SPIRV_EACH(at, first, limit) for (const uint32_t *at = (first); at < (limit); at += spirv_length(at))

/* False unless it has a known version, and its instructions fill it exactly. */
bool spirv_open(struct spirv *module, const uint32_t *code, size_t bytes);

bool spirv_has_compute_shader(const struct spirv *module);

/* The declaration of a type, a scalar constant or a global variable, or NULL. */
const uint32_t *spirv_find(const struct spirv *module, uint32_t id);

/* How far a type reaches from its start, at most, in bytes. FIGURE_UNKNOWN where that cannot be told. */
uint64_t spirv_extent(const struct spirv *module, uint32_t type);

#endif
