/* The entry point begins with a call of this function, so its own control flow stays as it was:
 *
 *   if (gl_WorkGroupID == uvec3(0))
 *       if (gl_LocalInvocationIndex == 0)
 *           if (address != 0)
 *               *address = clockRealtime2x32EXT();
 *
 * All workgroups but the first pass it by in a few instructions. The address is read last, since it lies far from the
 * shader's own constants, and may miss the cache. */
#include "tracepoints/shader/patch.h"

#include "tracepoints/shader/survey.h"

#include <stdlib.h>

enum { CAPABILITY_CLOCK = 5055, CAPABILITY_ADDRESSES = 5347, SCOPE_DEVICE = 1, ACCESS_ALIGNED = 2 };

/* From this version on, an entry point lists all its global variables, not only inputs and outputs. */
enum { VERSION_1_4 = 0x10400 };

/* More than all that is added. */
enum { PATCH_WORDS = 320 };

struct patch {
    const struct spirv *module;
    struct survey had;
    struct survey ids; /* with those that were lacking */
    uint32_t block;
    uint32_t member; /* the address's place in the block */
    uint32_t function;
    uint32_t zero, scope, index;
    uint32_t to_address, to_stamp; /* pointer types */
    uint32_t bound;
    uint32_t *out;
};

#define WORDS(...) (const uint32_t[]){__VA_ARGS__}, LENGTH_OF(((const uint32_t[]){__VA_ARGS__}))
#define EMIT(patch, op, ...) emit(patch, op, WORDS(__VA_ARGS__))
/* For an instruction with a type and a result, which is returned. */
#define VALUE(patch, op, type, ...) emit_value(patch, op, type, WORDS(__VA_ARGS__))

/* Returns where the copy is. */
static uint32_t *put(struct patch *patch, const uint32_t *words, size_t count)
{
    patch->out += count;
    return memcpy(patch->out - count, words, count * sizeof *words);
}

static void put_head(struct patch *patch, enum spirv_op op, size_t operands)
{
    *patch->out++ = (uint32_t)(operands + 1) << 16 | op;
}

static void emit(struct patch *patch, enum spirv_op op, const uint32_t *words, size_t count)
{
    put_head(patch, op, count);
    put(patch, words, count);
}

static uint32_t emit_value(struct patch *patch, enum spirv_op op, uint32_t type, const uint32_t *words, size_t count)
{
    put_head(patch, op, 2 + count);
    put(patch, WORDS(type, patch->bound));
    put(patch, words, count);
    return patch->bound++;
}

/* Adds a word to the latest instruction, which starts at `head`. */
static void extend(struct patch *patch, uint32_t *head, uint32_t word)
{
    *head += 1 << 16;
    *patch->out++ = word;
}

static void emit_extension(struct patch *patch, const char *name)
{
    uint32_t words[16] = {0};
    size_t length = strlen(name);
    for (size_t i = 0; i < length; i++)
        words[i / 4] |= (uint32_t)name[i] << i % 4 * 8;
    emit(patch, SPV_EXTENSION, words, length / 4 + 1);
}

static void list_variable(struct patch *patch, uint32_t *entry_point, uint32_t variable)
{
    for (uint32_t i = patch->had.interface; i < spirv_length(entry_point); i++)
        if (entry_point[i] == variable)
            return;
    extend(patch, entry_point, variable);
}

/* A capability or an extension may be declared twice. */
static void write_preamble(struct patch *patch, uint32_t offset)
{
    const struct survey *ids = &patch->ids;
    bool extended = false;
    EMIT(patch, SPV_CAPABILITY, CAPABILITY_CLOCK);
    EMIT(patch, SPV_CAPABILITY, CAPABILITY_ADDRESSES);
    SPIRV_EACH (at, patch->module->preamble, patch->module->declarations) {
        if (!extended && spirv_op(at) != SPV_CAPABILITY) {
            emit_extension(patch, "SPV_KHR_shader_clock");
            emit_extension(patch, "SPV_KHR_physical_storage_buffer");
            extended = true;
        }
        uint32_t *copy = put(patch, at, spirv_length(at));
        if (spirv_op(at) == SPV_MEMORY_MODEL)
            copy[1] = ADDRESSING_PHYSICAL;
        if (at != ids->entry_point)
            continue;
        list_variable(patch, copy, ids->workgroup);
        list_variable(patch, copy, ids->local_index);
        if (patch->module->code[SPIRV_VERSION_WORD] >= VERSION_1_4)
            list_variable(patch, copy, ids->push_constants);
    }
    if (!patch->had.workgroup)
        EMIT(patch, SPV_DECORATE, ids->workgroup, DECORATION_BUILT_IN, BUILT_IN_WORKGROUP);
    if (!patch->had.local_index)
        EMIT(patch, SPV_DECORATE, ids->local_index, DECORATION_BUILT_IN, BUILT_IN_LOCAL_INDEX);
    if (!patch->had.block)
        EMIT(patch, SPV_DECORATE, patch->block, DECORATION_BLOCK);
    EMIT(patch, SPV_MEMBER_DECORATE, patch->block, patch->member, DECORATION_OFFSET, offset);
}

static uint32_t declare_pointer(struct patch *patch, uint32_t storage, uint32_t type)
{
    EMIT(patch, SPV_TYPE_POINTER, patch->bound, storage, type);
    return patch->bound++;
}

static void declare_variable(struct patch *patch, uint32_t id, uint32_t storage, uint32_t type)
{
    uint32_t pointer = declare_pointer(patch, storage, type);
    EMIT(patch, SPV_VARIABLE, pointer, id, storage);
}

static bool is_plain_type(const struct survey *ids, const uint32_t *at)
{
    uint32_t id = spirv_word(at, 1);
    return spirv_op(at) >= SPV_TYPE_BOOL && spirv_op(at) <= SPV_TYPE_VECTOR &&
           (id == ids->boolean || id == ids->uint || id == ids->uvec2 || id == ids->uvec3);
}

/* The plain types move to the front, as the block's new member must come after its type. */
static void write_declarations(struct patch *patch)
{
    const struct survey *ids = &patch->ids;
    EMIT(patch, SPV_TYPE_BOOL, ids->boolean);
    EMIT(patch, SPV_TYPE_INT, ids->uint, 32, 0);
    EMIT(patch, SPV_TYPE_VECTOR, ids->uvec2, ids->uint, 2);
    EMIT(patch, SPV_TYPE_VECTOR, ids->uvec3, ids->uint, 3);
    SPIRV_EACH (at, patch->module->declarations, patch->module->functions) {
        if (at == ids->block)
            extend(patch, put(patch, at, spirv_length(at)), ids->uvec2);
        else if (!is_plain_type(ids, at))
            put(patch, at, spirv_length(at));
    }
    if (!patch->had.workgroup)
        declare_variable(patch, ids->workgroup, STORAGE_INPUT, ids->uvec3);
    if (!patch->had.local_index)
        declare_variable(patch, ids->local_index, STORAGE_INPUT, ids->uint);
    if (!patch->had.block) {
        EMIT(patch, SPV_TYPE_STRUCT, patch->block, ids->uvec2);
        declare_variable(patch, ids->push_constants, STORAGE_PUSH_CONSTANT, patch->block);
    }
    patch->to_address = declare_pointer(patch, STORAGE_PUSH_CONSTANT, ids->uvec2);
    patch->to_stamp = declare_pointer(patch, STORAGE_PHYSICAL, ids->uvec2);
    patch->zero = VALUE(patch, SPV_CONSTANT, ids->uint, 0);
    patch->scope = VALUE(patch, SPV_CONSTANT, ids->uint, SCOPE_DEVICE);
    patch->index = VALUE(patch, SPV_CONSTANT, ids->uint, patch->member);
}

/* Compares all the bits of a vector with zero. */
static uint32_t compare_vector(struct patch *patch, enum spirv_op comparison, uint32_t vector, uint32_t count)
{
    uint32_t bits = VALUE(patch, SPV_COMPOSITE_EXTRACT, patch->ids.uint, vector, 0);
    for (uint32_t i = 1; i < count; i++) {
        uint32_t part = VALUE(patch, SPV_COMPOSITE_EXTRACT, patch->ids.uint, vector, i);
        bits = VALUE(patch, SPV_BITWISE_OR, patch->ids.uint, bits, part);
    }
    return VALUE(patch, comparison, patch->ids.boolean, bits, patch->zero);
}

/* Returns what end_if() takes. */
static uint32_t begin_if(struct patch *patch, uint32_t condition)
{
    uint32_t then = patch->bound++;
    uint32_t after = patch->bound++;
    EMIT(patch, SPV_SELECTION_MERGE, after, 0);
    EMIT(patch, SPV_BRANCH_CONDITIONAL, condition, then, after);
    EMIT(patch, SPV_LABEL, then);
    return after;
}

static void end_if(struct patch *patch, uint32_t after)
{
    EMIT(patch, SPV_BRANCH, after);
    EMIT(patch, SPV_LABEL, after);
}

static void write_functions(struct patch *patch)
{
    const struct survey *ids = &patch->ids;
    uint32_t void_type = ids->function[1];
    put(patch, patch->module->functions, (size_t)(ids->body - patch->module->functions));
    VALUE(patch, SPV_FUNCTION_CALL, void_type, patch->function);
    put(patch, ids->body, (size_t)(patch->module->end - ids->body));

    EMIT(patch, SPV_FUNCTION, void_type, patch->function, 0, ids->function[4]);
    uint32_t label = patch->bound++;
    EMIT(patch, SPV_LABEL, label);
    uint32_t workgroup = VALUE(patch, SPV_LOAD, ids->uvec3, ids->workgroup);
    uint32_t if_first_group = begin_if(patch, compare_vector(patch, SPV_EQUAL, workgroup, 3));
    uint32_t index = VALUE(patch, SPV_LOAD, ids->uint, ids->local_index);
    uint32_t if_first = begin_if(patch, VALUE(patch, SPV_EQUAL, ids->boolean, index, patch->zero));
    uint32_t member = VALUE(patch, SPV_ACCESS_CHAIN, patch->to_address, ids->push_constants, patch->index);
    uint32_t address = VALUE(patch, SPV_LOAD, ids->uvec2, member);
    uint32_t if_wanted = begin_if(patch, compare_vector(patch, SPV_NOT_EQUAL, address, 2));
    uint32_t time = VALUE(patch, SPV_READ_CLOCK, ids->uvec2, patch->scope);
    uint32_t stamp = VALUE(patch, SPV_BITCAST, patch->to_stamp, address);
    EMIT(patch, SPV_STORE, stamp, time, ACCESS_ALIGNED, sizeof(uint64_t));
    end_if(patch, if_wanted);
    end_if(patch, if_first);
    end_if(patch, if_first_group);
    put_head(patch, SPV_RETURN, 0);
    put_head(patch, SPV_FUNCTION_END, 0);
}

uint64_t spirv_push_end(const struct spirv *module)
{
    struct survey survey;
    if (!spirv_survey(module, UINT32_MAX, &survey))
        return FIGURE_UNKNOWN;
    return survey.block ? spirv_extent(module, survey.block[1]) : 0;
}

uint32_t *spirv_patch(const struct spirv *module, uint32_t offset, size_t *bytes)
{
    struct patch patch = {module, .bound = module->code[SPIRV_BOUND_WORD]};
    if (!spirv_survey(module, offset, &patch.had))
        return NULL;
    uint32_t *code = patch.out = malloc(((size_t)(module->end - module->code) + PATCH_WORDS) * sizeof *code);
    if (!code)
        return NULL;
    struct survey *ids = &patch.ids;
    *ids = patch.had;
    patch.block = spirv_word(ids->block, 1);
    patch.member = ids->block ? spirv_length(ids->block) - 2 : 0;
    uint32_t *needed[] = {&ids->boolean,     &ids->uint,           &ids->uvec2,  &ids->uvec3,    &ids->workgroup,
                          &ids->local_index, &ids->push_constants, &patch.block, &patch.function};
    for (size_t i = 0; i < LENGTH_OF(needed); i++)
        *needed[i] = *needed[i] ? *needed[i] : patch.bound++;
    put(&patch, module->code, SPIRV_HEADER_WORDS);
    write_preamble(&patch, offset);
    write_declarations(&patch);
    write_functions(&patch);
    code[SPIRV_BOUND_WORD] = patch.bound;
    *bytes = (size_t)(patch.out - code) * sizeof *code;
    return code;
}
