/* Patches the input as a shader, and checks that the result is a whole module which has only grown. */
#include "tracepoints/shader/patch.h"
#include "tracepoints/shader/statistics.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void name_constants(const struct spirv *module)
{
    static const VkSpecializationMapEntry entries[] = {{0, 0, 4}, {1, 4, 8}, {2, 0, 2}};
    static const uint32_t values[] = {1, 2, 3};
    char text[CONSTANTS_TEXT_MAX];
    statistics_name_constants(module, &(VkSpecializationInfo){LENGTH_OF(entries), entries, sizeof values, values},
                              text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    uint32_t *code = malloc(size);
    struct spirv module;
    if (code && spirv_open(&module, memcpy(code, data, size), size)) {
        name_constants(&module);
        size_t bytes;
        uint32_t *patched = spirv_patch(&module, 248, &bytes);
        if (patched && (bytes <= size || !spirv_open(&module, patched, bytes) || !spirv_has_compute_shader(&module)))
            abort();
        free(patched);
    }
    free(code);
    return 0;
}
