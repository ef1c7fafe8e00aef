#include "analyzer/input/perflog/names.h"

#include "tracepoints/base/plain_text.h"

#include <stdio.h>
#include <stdlib.h>

static void put(char list[PLAIN_TEXT_MAX], const char *separator, const char *text)
{
    size_t length = strlen(list);
    if (*text)
        snprintf(list + length, PLAIN_TEXT_MAX - length, "%s%s", length ? separator : "", text);
}

static void take_evidence(struct log_name *name, const struct log_op *op)
{
    name->cost.flops = figure_add(name->cost.flops, op->cost.flops);
    name->cost.bytes = figure_add(name->cost.bytes, op->cost.bytes);
    name->cost.marks |= op->cost.marks;
    name->understood &= op->understood;
    name->hides_batch |= op->hides_batch;
    if ((int)op->role > name->role || ((int)op->role == name->role && op->height > name->height)) {
        name->role = (int)op->role;
        name->tokens = op->tokens;
        name->sequences = op->sequences;
        name->height = op->height;
    }
}

static bool add_fusion(struct log_name *name, struct string_pool *texts, const struct log_op *op)
{
    struct joined_fusion *fusion = LIST_ADD(name->fusions);
    if (!fusion)
        return false;
    fusion->pattern = plain_text_add(texts, op->name);
    fusion->members = plain_text_add(texts, op->members);
    return fusion->pattern && fusion->members;
}

static bool describe(struct log_name *name, struct string_pool *texts, const char *text)
{
    char names[PLAIN_TEXT_MAX] = "";
    char shapes[PLAIN_TEXT_MAX] = "";
    struct log_op op = {0};
    size_t count = 0;
    name->understood = true;
    for (; log_op_next(&text, &op); count++) {
        take_evidence(name, &op);
        put(names, ", ", op.name);
        put(shapes, ", ", *op.type ? op.type : op.shape);
        put(shapes, " ", *op.type ? op.shape : "");
        if ((count || *text) && strchr(op.members, '+') && !add_fusion(name, texts, &op))
            return false;
    }
    name->label = (struct step_label){names, op.members, op.type, "", op.shape, "", "vulkan", "", -1, 0};
    if (count > 1) {
        name->label.members = name->label.type = "";
        name->label.shape = shapes;
        name->cost.marks |= MARK_BYTES_BOUND; /* they may read the same input */
    }
    if (name->cost.flops == FIGURE_UNKNOWN)
        name->cost.marks &= (uint8_t)~MARK_FLOPS_BOUND;
    if (name->cost.bytes == FIGURE_UNKNOWN)
        name->cost.marks &= (uint8_t)~MARK_BYTES_BOUND;
    return label_keep(texts, &name->label);
}

struct log_name *log_names_get(struct log_names *names, const char *text)
{
    const char *pooled = string_pool_add(&names->pool, text);
    if (!pooled)
        return NULL;
    if (string_pool_index(pooled) < names->all.count)
        return names->all.items[string_pool_index(pooled)];
    struct log_name **slot = LIST_ADD(names->all);
    if (!slot)
        return NULL;
    names->bytes += strlen(text);
    *slot = calloc(1, sizeof **slot);
    return *slot && describe(*slot, &names->texts, text) ? *slot : NULL;
}

void log_names_clear(struct log_names *names)
{
    for (size_t i = 0; i < names->all.count; i++) {
        if (names->all.items[i])
            free(names->all.items[i]->fusions.items);
        free(names->all.items[i]);
    }
    free(names->all.items);
    string_pool_clear(&names->pool);
    string_pool_clear(&names->texts);
}
