#include "tracepoints/shader/survey.h"

enum { CAPABILITY_LINKAGE = 5, CAPABILITY_UNTYPED_POINTERS = 4473 };

/* The limits of SPIR-V, less room for the patch. */
enum { MAX_BOUND = 0x3fffff - 64, MAX_LENGTH = 16000 };

static bool set_once(uint32_t *id, uint32_t value)
{
    bool first = !*id;
    *id = value;
    return first && value;
}

static bool take_entry_point(struct survey *survey, const uint32_t *at)
{
    if (survey->entry_point || spirv_word(at, 1) != MODEL_COMPUTE)
        return false;
    survey->entry_point = at;
    /* The last word of a name ends in a zero byte. */
    for (survey->interface = 3; spirv_word(at, survey->interface++) >> 24;)
        continue;
    return survey->interface <= spirv_length(at) && spirv_length(at) < MAX_LENGTH;
}

static bool take_preamble(struct survey *survey, const uint32_t *at)
{
    switch (spirv_op(at)) {
    case SPV_CAPABILITY:
        return spirv_word(at, 1) != CAPABILITY_LINKAGE && spirv_word(at, 1) != CAPABILITY_UNTYPED_POINTERS;
    case SPV_MEMORY_MODEL:
        return spirv_length(at) == 3 && (at[1] == ADDRESSING_LOGICAL || at[1] == ADDRESSING_PHYSICAL);
    case SPV_ENTRY_POINT:
        return take_entry_point(survey, at);
    case SPV_DECORATE:
        if (spirv_word(at, 2) == DECORATION_BUILT_IN && spirv_word(at, 3) == BUILT_IN_WORKGROUP)
            return set_once(&survey->workgroup, at[1]);
        if (spirv_word(at, 2) == DECORATION_BUILT_IN && spirv_word(at, 3) == BUILT_IN_LOCAL_INDEX)
            return set_once(&survey->local_index, at[1]);
        return true;
    case SPV_MEMBER_DECORATE:
        return spirv_word(at, 3) != DECORATION_BUILT_IN;
    default:
        return spirv_op(at) != SPV_DECORATION_GROUP;
    }
}

static bool take_declaration(struct survey *survey, const uint32_t *at)
{
    uint32_t op = spirv_op(at);
    if (op == SPV_TYPE_BOOL)
        return set_once(&survey->boolean, spirv_word(at, 1));
    if (op == SPV_TYPE_INT && spirv_word(at, 2) == 32 && spirv_word(at, 3) == 0)
        return set_once(&survey->uint, at[1]);
    if (op == SPV_TYPE_VECTOR && (spirv_word(at, 3) == 2 || spirv_word(at, 3) == 3) && at[2] == survey->uint)
        return set_once(at[3] == 2 ? &survey->uvec2 : &survey->uvec3, at[1]);
    if (op == SPV_VARIABLE && spirv_word(at, 3) == STORAGE_PUSH_CONSTANT)
        return set_once(&survey->push_constants, at[2]);
    return true;
}

static uint32_t type_of_variable(const struct spirv *module, uint32_t variable)
{
    const uint32_t *pointer = spirv_find(module, spirv_word(spirv_find(module, variable), 1));
    return pointer && spirv_op(pointer) == SPV_TYPE_POINTER ? spirv_word(pointer, 3) : 0;
}

static bool is_absent_or_has_type(const struct spirv *module, uint32_t variable, uint32_t type)
{
    return !variable || (type && type_of_variable(module, variable) == type);
}

/* Whether the instruction would be wrong if the type had one more member. */
static bool counts_members(const uint32_t *at, uint32_t type)
{
    switch (spirv_op(at)) {
    case SPV_TYPE_POINTER:
        return spirv_word(at, 3) == type && at[2] != STORAGE_PUSH_CONSTANT;
    case SPV_TYPE_ARRAY:
    case SPV_TYPE_RUNTIME_ARRAY:
    case SPV_TYPE_STRUCT:
    case SPV_TYPE_FUNCTION:
        for (uint32_t i = 2; i < spirv_length(at); i++)
            if (at[i] == type)
                return true;
        return false;
    case SPV_LOAD: /* its result may go to an OpCopyLogical */
    case SPV_CONSTANT_COMPOSITE:
    case SPV_SPEC_CONSTANT_COMPOSITE:
    case SPV_COMPOSITE_CONSTRUCT:
    case SPV_COPY_LOGICAL:
        return spirv_word(at, 1) == type;
    default:
        return false;
    }
}

static bool take_block(const struct spirv *module, uint32_t offset, struct survey *survey)
{
    uint32_t type = type_of_variable(module, survey->push_constants);
    const uint32_t *block = survey->block = spirv_find(module, type);
    if (!block || spirv_op(block) != SPV_TYPE_STRUCT || spirv_length(block) > MAX_LENGTH ||
        spirv_extent(module, type) > offset)
        return false;
    SPIRV_EACH (at, module->declarations, module->end)
        if (counts_members(at, type))
            return false;
    return true;
}

/* A function's variables are all at the start of its first block. */
static bool find_body(const struct spirv *module, struct survey *survey)
{
    SPIRV_EACH (at, module->functions, module->end) {
        uint32_t op = spirv_op(at);
        if (op == SPV_FUNCTION && spirv_length(at) == 5 && at[2] == survey->entry_point[2])
            survey->function = at;
        else if (survey->function && op == SPV_FUNCTION_END)
            return survey->body;
        else if (survey->function && op == (survey->body ? SPV_VARIABLE : SPV_LABEL))
            survey->body = at + spirv_length(at);
    }
    return false;
}

bool spirv_survey(const struct spirv *module, uint32_t offset, struct survey *survey)
{
    *survey = (struct survey){0};
    SPIRV_EACH (at, module->preamble, module->functions)
        if (!(at < module->declarations ? take_preamble(survey, at) : take_declaration(survey, at)))
            return false;
    return survey->entry_point && module->code[SPIRV_BOUND_WORD] < MAX_BOUND && find_body(module, survey) &&
           is_absent_or_has_type(module, survey->workgroup, survey->uvec3) &&
           is_absent_or_has_type(module, survey->local_index, survey->uint) &&
           (!survey->push_constants || take_block(module, offset, survey));
}
