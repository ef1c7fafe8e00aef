/* What compilers made of the kernels. One name may stand for several pipelines, or be compiled for several devices.
 * It then has the largest of each figure, and the constants that they share. */
#include "analyzer/analysis/summary.h"

enum { MAX_KERNELS = 1 << 16 };

static uint64_t largest_known(uint64_t a, uint64_t b)
{
    return a == FIGURE_UNKNOWN ? b : b == FIGURE_UNKNOWN ? a : max_u64(a, b);
}

static const char *shared_constants(struct summary *summary, const char *kept, const char *added)
{
    g_auto(GStrv) ours = g_strsplit(kept, ",", 0);
    g_auto(GStrv) theirs = g_strsplit(added, ",", 0);
    g_autoptr(GString) shared = g_string_new("");
    for (char **constant = ours; *constant; constant++)
        if (g_strv_contains((const char *const *)theirs, *constant))
            g_string_append_printf(shared, "%s%s", shared->len ? "," : "", *constant);
    return summary_intern(summary, shared->str);
}

void summary_add_kernel(struct summary *summary, const struct kernel_event *event)
{
    if (!summary->kernels)
        summary->kernels = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
    if (g_hash_table_size(summary->kernels) == MAX_KERNELS)
        return;
    struct kernel_event added = *event;
    added.kernel = summary_intern(summary, event->kernel);
    added.constants = summary_intern(summary, event->constants);
    struct kernel_event *kept = g_hash_table_lookup(summary->kernels, added.kernel);
    if (!kept) {
        g_hash_table_insert(summary->kernels, (char *)added.kernel, g_memdup2(&added, sizeof added));
        return;
    }
    kept->registers = largest_known(kept->registers, added.registers);
    kept->spills = largest_known(kept->spills, added.spills);
    kept->shared_bytes = largest_known(kept->shared_bytes, added.shared_bytes);
    kept->subgroup_size = largest_known(kept->subgroup_size, added.subgroup_size);
    if (kept->constants != added.constants)
        kept->constants = shared_constants(summary, kept->constants, added.constants);
}

void summary_describe_kernels(const struct summary *summary, struct phase_table *table)
{
    for (size_t i = 0; summary->kernels && i < table->count; i++) {
        const struct kernel_event *kernel = g_hash_table_lookup(summary->kernels, table->rows[i].label.kernel);
        if (kernel)
            table->rows[i].compiled = *kernel;
    }
}
