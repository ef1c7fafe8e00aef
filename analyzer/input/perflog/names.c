/* The names of a log's rows. Each is worked out once, since every block repeats them. */
#include "analyzer/input/perflog/blocks.h"
#include "tracepoints/base/plain_text.h"
#include "tracepoints/ggml/ops.h"

struct log_names log_names_new(void)
{
    return (struct log_names){g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free), g_string_chunk_new(4096),
                              0};
}

void log_names_clear(struct log_names *names)
{
    g_hash_table_unref(names->by_text);
    g_string_chunk_free(names->texts);
}

static const char *keep(struct log_names *names, const char *text)
{
    char plain[PLAIN_TEXT_MAX];
    g_strlcpy(plain, text, sizeof plain);
    plain_text_fix(plain);
    return g_string_chunk_insert_const(names->texts, plain);
}

static struct log_name *describe_fork_row(struct log_names *names, const char *text)
{
    g_auto(GStrv) parts = g_strsplit(text, "\t", 3);
    const char *op = keep(names, parts[0]);
    struct log_name *name = g_new0(struct log_name, 1);
    name->label = (struct step_label){op, op, "", "", keep(names, parts[1]), "", keep(names, parts[2]), "", -1, 0};
    name->cost = (struct cost){FIGURE_UNKNOWN, FIGURE_UNKNOWN, 0};
    name->understood = ggml_is_op(op, strlen(op));
    return name;
}

static struct log_name *describe(struct log_names *names, const char *text)
{
    g_autoptr(GString) joined = g_string_new("");
    g_autoptr(GString) shapes = g_string_new("");
    struct log_name *name = g_new0(struct log_name, 1);
    struct log_op op = {0};
    name->understood = true;
    while (log_op_next(&text, &op)) {
        name = g_realloc(name, sizeof *name + (name->op_count + 1) * sizeof *name->ops);
        name->ops[name->op_count].name = keep(names, op.name);
        name->ops[name->op_count++].members = keep(names, op.members);
        name->cost = (struct cost){figure_add(name->cost.flops, op.cost.flops),
                                   figure_add(name->cost.bytes, op.cost.bytes), name->cost.marks | op.cost.marks};
        name->understood &= op.understood;
        name->quirks |= op.quirks;
        name->evidence = op.evidence.role > name->evidence.role ? op.evidence : name->evidence;
        g_string_append_printf(joined, "%s%s", joined->len ? ", " : "", op.name);
        if (*op.type || *op.shape)
            g_string_append_printf(shapes, "%s%s%s%s", shapes->len ? ", " : "", op.type,
                                   *op.type && *op.shape ? " " : "", op.shape);
    }
    bool several = name->op_count > 1;
    const char *members = several ? "" : keep(names, op.members), *type = several ? "" : keep(names, op.type);
    const char *shape = keep(names, several ? shapes->str : op.shape);
    name->label = (struct step_label){keep(names, joined->str), members, type, "", shape, "", "vulkan", "", -1, 0};
    if (several) {
        name->cost.marks |= MARK_BYTES_BOUND; /* they may read the same input */
        name->quirks |= QUIRK_CONCURRENT;
        name->evidence.height = 0; /* the output's matmul overlaps nothing */
    }
    if (name->cost.flops == FIGURE_UNKNOWN)
        name->cost.marks &= (uint8_t)~MARK_FLOPS_BOUND;
    if (name->cost.bytes == FIGURE_UNKNOWN)
        name->cost.marks &= (uint8_t)~MARK_BYTES_BOUND;
    return name;
}

struct log_name *log_names_get(struct log_names *names, const char *text)
{
    struct log_name *name = g_hash_table_lookup(names->by_text, text);
    if (name)
        return name;
    name = strchr(text, '\t') ? describe_fork_row(names, text) : describe(names, text);
    name->text = g_string_chunk_insert(names->texts, text);
    names->bytes += strlen(text);
    g_hash_table_insert(names->by_text, (char *)name->text, name);
    return name;
}
