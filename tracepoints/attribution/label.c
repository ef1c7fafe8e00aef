#include "tracepoints/attribution/label.h"

#include "tracepoints/attribution/cost.h"

struct labeller {
    const struct plan_desc *desc;
    struct run_lengths lengths;
    const struct desc_node *principals[DESC_MAX_MEMBERS];
    uint32_t principal_count;
    struct label_storage *storage;
};

static void put_part(struct label_text *to, const char *text, size_t length)
{
    length = min_u64(length, LABEL_TEXT_MAX - 1 - to->length);
    memcpy(to->text + to->length, text, length);
    to->length += length;
    to->text[to->length] = '\0';
}

static void put(struct label_text *to, const char *text)
{
    put_part(to, text, strlen(text));
}

static void put_item(struct label_text *to, const char *text, size_t length)
{
    if (length && to->length)
        put(to, "+");
    put_part(to, text, length);
}

static void put_new_item(struct label_text *to, const char *text, size_t length)
{
    for (const char *item = to->text; *item; item += *item == '+') {
        size_t item_length = strcspn(item, "+");
        if (item_length == length && memcmp(item, text, length) == 0)
            return;
        item += item_length;
    }
    put_item(to, text, length);
}

static void put_number(struct label_text *to, uint64_t value)
{
    char digits[20];
    size_t first = sizeof digits;
    do {
        digits[--first] = (char)('0' + value % 10);
        value /= 10;
    } while (value);
    put_part(to, digits + first, sizeof digits - first);
}

/* The KV length grows with every token, so it is named and not given. */
static void put_extent(struct labeller *labeller, const char *prefix, const struct desc_node *node, int dim)
{
    struct label_text *shape = &labeller->storage->shape;
    put(shape, prefix);
    if (node->axis[dim] == AXIS_KV)
        put(shape, "KV");
    else
        put_number(shape, desc_extent(node, dim, &labeller->lengths));
}

static const struct desc_node *operand_of(const struct labeller *labeller, uint32_t principal, int operand)
{
    return desc_source(labeller->desc, labeller->principals[principal], operand);
}

/* "blk.3.ffn_down.weight" plays the role "ffn_down". */
static void put_role(struct labeller *labeller, const struct desc_node *weights)
{
    static const char prefix[] = "blk.";
    static const char suffix[] = ".weight";
    while (weights->kind == NODE_VIEW && weights->sources[0] != NO_NODE)
        weights = desc_source(labeller->desc, weights, 0);
    if (weights->kind != NODE_BUFFER)
        return;
    const char *role = weights->name;
    if (strncmp(role, prefix, strlen(prefix)) == 0) {
        const char *after = role + strlen(prefix) + strspn(role + strlen(prefix), "0123456789");
        role = *after == '.' ? after + 1 : role;
    }
    size_t length = strlen(role);
    if (length > strlen(suffix) && strcmp(role + length - strlen(suffix), suffix) == 0)
        length -= strlen(suffix);
    put_new_item(&labeller->storage->role, role, length);
}

static void put_type(struct labeller *labeller, const struct desc_node *node)
{
    put_new_item(&labeller->storage->type, node->type.name, strlen(node->type.name));
}

static void put_dimensions(struct labeller *labeller, const struct desc_node *node)
{
    int last = DESC_DIMS - 1;
    while (last > 0 && node->axis[last] == AXIS_FIXED && node->size[last] == 1)
        last--;
    for (int dim = 0; dim <= last; dim++)
        put_extent(labeller, dim ? "x" : "", node, dim);
}

static void label_workgroups(struct labeller *labeller, const struct desc_node *node)
{
    if (strcmp(node->op, SPLIT_OP) == 0) {
        if (node->size[0])
            put_extent(labeller, "nodes=", node, 0);
        return;
    }
    if (!node->size[3] && strcmp(node->op, "FILL") == 0)
        return; /* of a whole buffer, whose size is not known */
    put(&labeller->storage->shape, "groups=");
    if (node->size[3])
        put_dimensions(labeller, node);
    else
        put(&labeller->storage->shape, "indirect");
}

static void label_attention(struct labeller *labeller)
{
    const struct desc_node *node = labeller->principals[0];
    const struct desc_node *queries = operand_of(labeller, 0, 0);
    const struct desc_node *keys = operand_of(labeller, 0, 1);
    const struct desc_node *values = operand_of(labeller, 0, 2);
    put_type(labeller, keys);
    put_extent(labeller, "d=", keys, 0);
    if (values->size[0] != keys->size[0])
        put_extent(labeller, "/", values, 0);
    put_extent(labeller, " n=", queries, 1);
    put_extent(labeller, " heads=", queries, 2);
    put_extent(labeller, "/", keys, 2);
    if (queries->size[3] > 1)
        put_extent(labeller, " batch=", queries, 3);
    if (node->causal && node->reach) {
        put(&labeller->storage->role, "sliding");
        put(&labeller->storage->shape, " window=");
        put_number(&labeller->storage->shape, node->reach);
    }
}

/* "m=4096+1024+1024 n=1 k=4096" for three matmuls in one step. */
static void put_mnk(struct labeller *labeller, int token_dim)
{
    bool one_depth = true;
    for (uint32_t i = 0; i < labeller->principal_count; i++) {
        const struct desc_node *weights = operand_of(labeller, i, 0);
        put_type(labeller, weights);
        put_role(labeller, weights);
        put_extent(labeller, i ? "+" : "m=", weights, 1);
        one_depth = one_depth && weights->size[0] == operand_of(labeller, 0, 0)->size[0];
    }
    put_extent(labeller, " n=", labeller->principals[0], token_dim);
    for (uint32_t i = 0; i < (one_depth ? 1 : labeller->principal_count); i++)
        put_extent(labeller, i ? "+" : " k=", operand_of(labeller, i, 0), 0);
}

static void label_principals(struct labeller *labeller, enum op_form form)
{
    const struct desc_node *node = labeller->principals[0];
    const struct desc_node *operand = operand_of(labeller, 0, 0);
    if (form == FORM_EXPERTS) {
        put_mnk(labeller, 2);
        put_extent(labeller, " experts=", node, 1);
        if (operand->size[2])
            put_extent(labeller, "/", operand, 2);
    } else if (form == FORM_MATMUL) {
        put_mnk(labeller, 1);
        if (node->size[2] > 1 || node->size[3] > 1)
            put_extent(labeller, " batch=", node, 2);
        if (node->size[3] > 1)
            put_extent(labeller, "x", node, 3);
    } else if (form == FORM_ATTENTION) {
        label_attention(labeller);
    } else if (node->opaque) {
        label_workgroups(labeller, node);
    } else if (*node->type.name) {
        put_type(labeller, form == FORM_GATHER ? operand : node);
        put_dimensions(labeller, form == FORM_SCATTER ? operand : node);
        if (form == FORM_GATHER)
            put_role(labeller, operand);
    }
}

/* Inside a fusion, such as the routing of experts, a gather only picks a few values. */
static enum op_form form_in(const struct desc_step *step, const struct desc_node *member)
{
    return member->rule->form == FORM_GATHER && step->member_count > 1 ? FORM_PLAIN : member->rule->form;
}

/* Finds the members that give a step its type and shape: those of the highest form, or the first largest plain one. */
static enum op_form find_principals(struct labeller *labeller, const struct desc_step *step)
{
    enum op_form form = FORM_PLAIN;
    labeller->principals[0] = desc_member(labeller->desc, step, 0);
    for (uint32_t i = 0; step->kind == DESC_COMPUTE && i < step->member_count; i++) {
        const struct desc_node *member = desc_member(labeller->desc, step, i);
        if (form_in(step, member) > form) {
            form = form_in(step, member);
            labeller->principal_count = 0;
        }
        if (form_in(step, member) != form)
            continue;
        if (form != FORM_PLAIN)
            labeller->principals[labeller->principal_count++] = member;
        else if (node_elements(member, &labeller->lengths) > node_elements(labeller->principals[0], &labeller->lengths))
            labeller->principals[0] = member;
    }
    return form;
}

const char *step_name(const struct plan_desc *desc, const struct desc_step *step)
{
    if (desc_step_is_transfer(step))
        return step->kind == DESC_UPLOAD ? "UPLOAD" : "DOWNLOAD";
    if (*step->fusion)
        return step->fusion;
    return step->member_count > 1 ? SPLIT_OP : desc_member(desc, step, 0)->op;
}

struct step_label step_label(const struct plan_desc *desc, const struct desc_step *step,
                             const struct run_lengths *lengths, struct label_storage *storage)
{
    struct label_text *texts[] = {&storage->members, &storage->type, &storage->role, &storage->shape, &storage->tensor};
    for (size_t i = 0; i < LENGTH_OF(texts); i++) {
        texts[i]->length = 0;
        texts[i]->text[0] = '\0';
    }
    struct labeller labeller = {.desc = desc, .lengths = *lengths, .storage = storage};
    labeller.lengths.of[AXIS_KV] = 1;
    label_principals(&labeller, find_principals(&labeller, step));

    const char *name = step_name(desc, step);
    for (uint32_t i = 0; i < step->member_count; i++) {
        const struct desc_node *member = desc_member(desc, step, i);
        const char *op = desc_step_is_transfer(step) ? name : member->op;
        put_item(&storage->members, op, strlen(op));
        put_item(&storage->tensor, member->name, strlen(member->name));
        if (!storage->role.length && step->kind == DESC_COMPUTE)
            put(&storage->role, member->variant);
    }
    return (struct step_label){
        .name = name,
        .members = storage->members.text,
        .type = storage->type.text,
        .role = storage->role.text,
        .shape = storage->shape.text,
        .tensor = storage->tensor.text,
        .backend = desc->segments.items[step->segment].backend,
        .kernel = step->kernel,
        .layer = labeller.principals[0]->layer,
        .node = desc->links.items[step->first_link],
    };
}
