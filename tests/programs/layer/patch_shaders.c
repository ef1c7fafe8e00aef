/* Finds the SPIR-V modules within a file, such as a library, and patches each as the layer does.
 *
 *   patch-shaders FILE OFFSET FOLDER
 *
 * It writes FOLDER/N.spv, and the module as it was to FOLDER/N.original. One that is refused has only the latter. */
#include "tracepoints/shader/patch.h"

#include <glib.h>
#include <stdlib.h>

/* A module ends with a function that no other follows. */
static size_t count_words(const char *start, size_t bytes)
{
    uint32_t previous = 0;
    for (size_t count = SPIRV_HEADER_WORDS;; count += spirv_length(&previous)) {
        uint32_t word = 0;
        if ((count + 1) * sizeof word <= bytes)
            memcpy(&word, start + count * sizeof word, sizeof word);
        if (spirv_op(&previous) == SPV_FUNCTION_END && word != (5 << 16 | SPV_FUNCTION) && word != (4 << 16 | SPV_LINE))
            return count;
        if (!spirv_length(&word))
            return 0;
        previous = word;
    }
}

static void save(const char *folder, unsigned number, const char *ending, const uint32_t *code, size_t bytes)
{
    g_autofree char *path = g_strdup_printf("%s/%u.%s", folder, number, ending);
    g_autoptr(GError) error = NULL;
    if (!g_file_set_contents_full(path, (const char *)code, (gssize)bytes, G_FILE_SET_CONTENTS_NONE, 0666, &error))
        g_error("%s", error->message);
}

int main(int argc, char **argv)
{
    static const char magic[] = {3, 2, 0x23, 7};
    g_autofree char *file = NULL;
    size_t size;
    if (argc != 4 || !g_file_get_contents(argv[1], &file, &size, NULL))
        g_error("usage: patch-shaders FILE OFFSET FOLDER");
    const char *end = file + size;
    unsigned number = 0;
    for (const char *at = file; (at = memmem(at, (size_t)(end - at), magic, sizeof magic)); at += sizeof magic) {
        size_t bytes = count_words(at, (size_t)(end - at)) * sizeof(uint32_t);
        g_autofree uint32_t *code = g_memdup2(at, bytes);
        struct spirv module;
        if (!spirv_open(&module, code, bytes))
            continue;
        save(argv[3], ++number, "original", code, bytes);
        uint32_t *patched = spirv_patch(&module, (uint32_t)strtoul(argv[2], NULL, 10), &bytes);
        if (patched)
            save(argv[3], number, "spv", patched, bytes);
        free(patched);
    }
    return 0;
}
