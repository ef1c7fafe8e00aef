#include "analyzer/base/settings.h"

#include <fnmatch.h>

enum { SETS_NAMED = 8 };

static void clear_setting(void *setting)
{
    g_free(((struct setting *)setting)->name);
    g_free(((struct setting *)setting)->value);
}

GArray *settings_parse(const char *settings)
{
    GArray *parsed = g_array_new(false, false, sizeof(struct setting));
    g_array_set_clear_func(parsed, clear_setting);
    g_auto(GStrv) parts = g_strsplit(settings, ";", -1);
    for (char **part = parts; *part; part++) {
        size_t length = strcspn(*part, "=");
        const char *value = *part + length + ((*part)[length] == '=');
        if (length)
            g_array_append_vals(parsed, &(struct setting){g_strndup(*part, length), g_strdup(value)}, 1);
    }
    return parsed;
}

const char *settings_find(const GArray *settings, const char *name)
{
    for (unsigned i = 0; i < settings->len; i++)
        if (strcmp(g_array_index(settings, struct setting, i).name, name) == 0)
            return g_array_index(settings, struct setting, i).value;
    return NULL;
}

/* A setting that is absent is empty, so "name=" takes the contexts that lack it. */
bool settings_match(const char *settings, const char *patterns)
{
    g_autofree char *joined = g_strdelimit(g_strdup(patterns), ",", ';');
    g_autoptr(GArray) wanted = settings_parse(joined);
    g_autoptr(GArray) parsed = settings_parse(settings);
    for (unsigned i = 0; i < wanted->len; i++) {
        const struct setting *pattern = &g_array_index(wanted, struct setting, i);
        const char *value = settings_find(parsed, pattern->name);
        if (g_strcmp0(pattern->value, value) != 0 && fnmatch(pattern->value, value ? value : "", 0) != 0)
            return false;
    }
    return true;
}

/* Adds the names of `of` that have another value in `against`. */
static void add_differing(GPtrArray *names, const GArray *of, const GArray *against)
{
    for (unsigned i = 0; i < of->len; i++) {
        const struct setting *setting = &g_array_index(of, struct setting, i);
        if (g_strcmp0(setting->value, settings_find(against, setting->name)) != 0 &&
            !g_ptr_array_find_with_equal_func(names, setting->name, g_str_equal, NULL))
            g_ptr_array_add(names, g_strdup(setting->name));
    }
}

char *settings_title(const char *settings, const char *const *all, size_t count)
{
    g_autoptr(GArray) own = settings_parse(settings);
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    for (size_t i = 0; i < count; i++) {
        g_autoptr(GArray) other = settings_parse(all[i]);
        add_differing(names, own, other);
        /* Where another has settings that this one lacks, one of them is enough to tell. */
        g_autoptr(GPtrArray) theirs = g_ptr_array_new_with_free_func(g_free);
        add_differing(theirs, other, own);
        if (theirs->len && !g_ptr_array_find_with_equal_func(names, theirs->pdata[0], g_str_equal, NULL))
            g_ptr_array_add(names, g_strdup(theirs->pdata[0]));
    }
    GString *title = g_string_new("");
    for (unsigned i = 0; i < names->len; i++) {
        const char *value = settings_find(own, names->pdata[i]);
        g_autofree char *pattern = g_strdelimit(g_strdup(value ? value : ""), ",", '?');
        g_string_append_printf(title, "%s%s=%s", i ? "," : "", (char *)names->pdata[i], pattern);
    }
    return g_string_free(title, false);
}

bool settings_filter_takes(struct settings_filter *filter, const char *settings)
{
    if (!filter)
        return true;
    if (!filter->sets)
        filter->sets = g_ptr_array_new_with_free_func(g_free);
    if (filter->sets->len <= SETS_NAMED && !g_ptr_array_find_with_equal_func(filter->sets, settings, g_str_equal, NULL))
        g_ptr_array_add(filter->sets, g_strdup(settings));
    return strcmp(settings, filter->sets->pdata[0]) == 0;
}

void settings_filter_finish(struct settings_filter *filter, struct diagnostics *diagnostics)
{
    g_autoptr(GPtrArray) sets = g_steal_pointer(&filter->sets);
    if (!sets || sets->len == 1)
        return;
    g_autoptr(GString) text = g_string_new("only the runs under ");
    for (unsigned i = 0; i < MIN(sets->len, SETS_NAMED); i++) {
        g_autofree char *title = settings_title(sets->pdata[i], (const char *const *)sets->pdata, sets->len);
        g_string_append_printf(text, "%s%s",
                               i > 1 ? " or "
                               : i   ? " are in the figures; for the others, use --setting "
                                     : "",
                               title);
    }
    diagnostics->has_other_settings = true;
    diagnostics_warn(diagnostics, "%s%s", text->str, sets->len > SETS_NAMED ? " and so on" : "");
}
