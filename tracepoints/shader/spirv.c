#include "tracepoints/shader/spirv.h"

enum { MAGIC = 0x07230203, OLDEST_VERSION = 0x10000, NEWEST_VERSION = 0x10600, MAX_TYPE_DEPTH = 16 };

static bool is_preamble(uint32_t op)
{
    return (op >= SPV_SOURCE_CONTINUED && op <= SPV_STRING) || op == SPV_EXTENSION || op == SPV_EXT_INST_IMPORT ||
           (op >= SPV_MEMORY_MODEL && op <= SPV_CAPABILITY) || (op >= SPV_DECORATE && op <= SPV_DECORATION_GROUP) ||
           (op >= SPV_MODULE_PROCESSED && op <= SPV_DECORATE_ID) || op == SPV_DECORATE_STRING ||
           op == SPV_MEMBER_DECORATE_STRING;
}

bool spirv_open(struct spirv *module, const uint32_t *code, size_t bytes)
{
    size_t count = bytes / sizeof *code;
    if (bytes % sizeof *code || count < SPIRV_HEADER_WORDS || *code != MAGIC ||
        code[SPIRV_VERSION_WORD] < OLDEST_VERSION || code[SPIRV_VERSION_WORD] > NEWEST_VERSION)
        return false;
    *module = (struct spirv){code, code + SPIRV_HEADER_WORDS, .end = code + count};
    SPIRV_EACH (at, module->preamble, module->end) {
        if (!spirv_length(at) || spirv_length(at) > module->end - at)
            return false;
        if (!module->declarations && !is_preamble(spirv_op(at)))
            module->declarations = at;
        if (!module->functions && spirv_op(at) == SPV_FUNCTION)
            module->functions = at;
    }
    return module->functions;
}

bool spirv_has_compute_shader(const struct spirv *module)
{
    SPIRV_EACH (at, module->preamble, module->declarations)
        if (spirv_op(at) == SPV_ENTRY_POINT && spirv_word(at, 1) == MODEL_COMPUTE)
            return true;
    return false;
}

const uint32_t *spirv_find(const struct spirv *module, uint32_t id)
{
    SPIRV_EACH (at, module->declarations, module->functions) {
        uint32_t op = spirv_op(at);
        bool is_type = op >= SPV_TYPE_VOID && op <= SPV_TYPE_FUNCTION;
        bool is_value =
            op == SPV_CONSTANT || op == SPV_VARIABLE || (op >= SPV_SPEC_CONSTANT_TRUE && op <= SPV_SPEC_CONSTANT);
        if (id && (is_type || is_value) && spirv_word(at, is_type ? 1 : 2) == id)
            return at;
    }
    return NULL;
}

static uint64_t array_extent(const struct spirv *module, const uint32_t *type)
{
    const uint32_t *length = spirv_find(module, spirv_word(type, 3));
    if (!length || spirv_op(length) != SPV_CONSTANT)
        return FIGURE_UNKNOWN;
    SPIRV_EACH (at, module->preamble, module->declarations)
        if (spirv_op(at) == SPV_DECORATE && spirv_word(at, 1) == type[1] &&
            spirv_word(at, 2) == DECORATION_ARRAY_STRIDE)
            return (uint64_t)spirv_word(at, 3) * spirv_word(length, 3);
    return FIGURE_UNKNOWN;
}

/* The member's decoration that has the highest value, or NULL. */
static const uint32_t *highest(const struct spirv *module, uint32_t type, enum spirv_decoration decoration)
{
    const uint32_t *found = NULL;
    SPIRV_EACH (at, module->preamble, module->declarations)
        if (spirv_op(at) == SPV_MEMBER_DECORATE && spirv_word(at, 1) == type && spirv_word(at, 3) == decoration &&
            spirv_word(at, 4) >= spirv_word(found, 4))
            found = at;
    return found;
}

/* Follows a structure's last member down to something that is no structure. */
uint64_t spirv_extent(const struct spirv *module, uint32_t type)
{
    uint64_t offset = 0;
    uint64_t matrix_stride = 0;
    for (int depth = 0; depth < MAX_TYPE_DEPTH; depth++) {
        const uint32_t *at = spirv_find(module, type);
        const uint32_t *last;
        switch (at ? spirv_op(at) : 0) {
        case SPV_TYPE_INT:
        case SPV_TYPE_FLOAT:
            return offset + spirv_word(at, 2) / 8;
        case SPV_TYPE_VECTOR:
            return offset + (uint64_t)spirv_word(at, 3) * (spirv_word(spirv_find(module, spirv_word(at, 2)), 2) / 8);
        case SPV_TYPE_MATRIX:
            return offset + 4 * matrix_stride;
        case SPV_TYPE_POINTER:
            return offset + sizeof(uint64_t);
        case SPV_TYPE_ARRAY:
            return figure_add(offset, array_extent(module, at));
        case SPV_TYPE_STRUCT:
            last = highest(module, type, DECORATION_OFFSET);
            if (!last)
                return FIGURE_UNKNOWN;
            offset += spirv_word(last, 4);
            matrix_stride = spirv_word(highest(module, type, DECORATION_MATRIX_STRIDE), 4);
            type = spirv_word(at, 2 + last[2]);
            break;
        default:
            return FIGURE_UNKNOWN;
        }
    }
    return FIGURE_UNKNOWN;
}
