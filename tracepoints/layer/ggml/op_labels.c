/* Newer builds put a label around each op, as "MUL_MAT+ADD ffn_out-3": its ops, and its first tensor's name. */
#include "tracepoints/layer/ggml/layouts.h"

#include <stdlib.h>

static const char digits[] = "0123456789";

/* The part before any " (view)", and how much of that is left without the number at its end. */
struct tensor_name {
    const char *text;
    size_t length;
    size_t stem;
};

static struct tensor_name read_name(const char *text)
{
    struct tensor_name name = {text, strcspn(text, " "), 0};
    for (name.stem = name.length; name.stem && strchr(digits, text[name.stem - 1]);)
        name.stem--;
    return name;
}

static bool numbered_after(struct tensor_name name, const char *mark)
{
    size_t length = strlen(mark);
    return name.stem < name.length && name.stem >= length && memcmp(name.text + name.stem - length, mark, length) == 0;
}

/* llama.cpp writes "Qcur-3" and "cache_k_l3". */
static int32_t layer_of(struct tensor_name name)
{
    enum { MOST_DIGITS = 4 };
    bool has_layer =
        (numbered_after(name, "-") || numbered_after(name, "_l")) && name.length - name.stem <= MOST_DIGITS;
    return has_layer ? (int32_t)strtol(name.text + name.stem, NULL, 10) : -1;
}

/* ggml numbers the tensors that have no name, as "node_17". Any such number would give each layer a row of its own. */
static size_t role_length(struct tensor_name name)
{
    if (numbered_after(name, "-"))
        return name.stem - 1;
    return strcspn(name.text, digits) >= name.length ? name.length : 0;
}

void ggml_name_step(struct step *step, const char *label)
{
    size_t ops = strcspn(label, " ");
    if (step->failed || !label[ops])
        return;
    struct tensor_name name = read_name(label + ops + 1);
    step->tensor = name.text;
    struct desc_node *head = step_node(step, step->members[0]);
    head->layer = layer_of(name);          /* ggml_finish_graph() passes it on to the other members */
    if (strcmp(head->variant, label) == 0) /* a kernel that is not known, a copy or a fill */
        head->variant = step_keep(step, label, ops);
    else if (starts_with(head->op, "MUL_MAT"))
        head->variant = step_keep(step, name.text, role_length(name));
}
