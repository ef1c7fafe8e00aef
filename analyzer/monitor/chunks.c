/* LTTng calls a chunk BEGIN-END-NUMBER, with times such as 20300131T140500+0100, and moves it into archives/ only once
 * it is whole. */
#include "analyzer/monitor/chunks.h"

#include "analyzer/input/ctf/ctf.h"
#include "analyzer/lttng/folders.h"

#include <glob.h>

enum { TIME_LENGTH = sizeof "20300131T140500+0100" - 1 };

static const char *base_of(const char *name)
{
    return strrchr(name, '/') + 1;
}

/* By number, since local time can go back. */
static int compare_chunks(const void *a, const void *b)
{
    const char *left = *(const char *const *)a;
    const char *right = *(const char *const *)b;
    size_t folder = (size_t)(base_of(left) - left);
    return strncmp(left, right, folder) ? strverscmp(left, right) : strverscmp(strrchr(left, '-'), strrchr(right, '-'));
}

GPtrArray *chunks_list(const char *root)
{
    g_autoptr(GString) pattern = g_string_new(NULL);
    for (const char *at = root; *at; at++)
        g_string_append_printf(pattern, *at == '/' ? "%c" : "\\%c", *at);
    g_string_append(pattern, "/*/*/archives/*T*-*T*-*");
    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
    glob_t found = {0};
    glob(pattern->str, GLOB_NOSORT, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++)
        g_ptr_array_add(names, g_strdup(found.gl_pathv[i] + strlen(root) + 1));
    globfree(&found);
    g_ptr_array_sort(names, compare_chunks);
    return names;
}

uint64_t chunk_end_ns(const char *name)
{
    const char *base = base_of(name);
    g_autofree char *text = g_strndup(base + MIN(strlen(base), TIME_LENGTH + 1), TIME_LENGTH);
    g_autoptr(GDateTime) end = g_date_time_new_from_iso8601(text, NULL);
    return end ? (uint64_t)g_date_time_to_unix(end) * SECOND_NS : 0;
}

bool chunk_read(const char *path, struct sink sink, struct selection *selection, struct diagnostics *diagnostics)
{
    return !folder_has_files(path) || ctf_read((char *[]){(char *)path, NULL},
                                               &(struct reader){sink, diagnostics, selection, .may_be_empty = true});
}
