/* What the patch needs to know of a module, and whether it is safe there. */
#ifndef TRACEPOINTS_SHADER_SURVEY_H
#define TRACEPOINTS_SHADER_SURVEY_H

#include "tracepoints/shader/spirv.h"

enum { STORAGE_INPUT = 1, STORAGE_PUSH_CONSTANT = 9, STORAGE_PHYSICAL = 5349 };
enum { ADDRESSING_LOGICAL = 0, ADDRESSING_PHYSICAL = 5348 };
enum { BUILT_IN_WORKGROUP = 26, BUILT_IN_LOCAL_INDEX = 29 };

struct survey {
    const uint32_t *entry_point;
    uint32_t interface;       /* the word of that instruction where its list of variables starts */
    const uint32_t *function; /* the entry point's */
    const uint32_t *body;     /* what follows its variables */
    const uint32_t *block;    /* the type of the push constants, or NULL */

    /* Ids, or 0 for what the module lacks. SPIR-V allows only one of each. */
    uint32_t boolean, uint, uvec2, uvec3;
    uint32_t workgroup, local_index, push_constants;
};

/* False unless the module is one compute shader, whose push constants end by `offset` and can take another member. */
bool spirv_survey(const struct spirv *module, uint32_t offset, struct survey *survey);

#endif
