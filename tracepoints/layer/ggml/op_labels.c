/* Reads the names that llama.cpp gives its tensors. They come from the graph, or from the label that newer builds put
 * around each op, as "MUL_MAT+ADD ffn_out-3": its ops, and its first tensor's name. */
#include "tracepoints/layer/ggml/graph.h"
#include "tracepoints/layer/ggml/layouts.h"

#include <stdlib.h>

enum { MOST_DIGITS = 4 };

static const char digits[] = "0123456789";

static bool ends_with(const char *text, size_t length, const char *end)
{
    return length >= strlen(end) && memcmp(text + length - strlen(end), end, strlen(end)) == 0;
}

/* A copy of "inp_embd" is "Vulkan0#inp_embd#0". A layer is in "Qcur-3 (view)", "cache_k_l3" and "blk.3.attn_q.weight".
 * ggml numbers the tensors that have no name, as "node_17": any such number would give each layer a row of its own. */
struct tensor_name tensor_name_read(const char *name)
{
    const char *mark = strchr(name, '#');
    struct tensor_name read = {mark ? mark + 1 : name, .layer = -1, .is_copy = mark};
    const char *text = read.text;
    read.length = strcspn(text, "#");
    size_t length = strcspn(text, "# ");
    size_t stem = length;
    while (stem && strchr(digits, text[stem - 1]))
        stem--;
    bool numbered = stem < length && ends_with(text, stem, "-");
    if ((numbered || ends_with(text, stem, "_l")) && stem < length && length - stem <= MOST_DIGITS)
        read.layer = (int32_t)strtol(text + stem, NULL, 10);
    const char *block = starts_with(text, "blk.") ? text + strlen("blk.") : "";
    if (strspn(block, digits) && strspn(block, digits) <= MOST_DIGITS)
        read.layer = (int32_t)strtol(block, NULL, 10);
    read.role_length = numbered ? stem - 1 : (strcspn(text, digits) >= length ? length : 0);
    read.is_weights = *block || ends_with(text, length, ".weight");
    return read;
}

void ggml_name_step(struct step *step, const char *label)
{
    size_t ops = strcspn(label, " ");
    if (step->failed || !label[ops])
        return;
    struct tensor_name name = tensor_name_read(label + ops + 1);
    step->tensor = label + ops + 1;
    struct desc_node *head = step_node(step, step->members[0]);
    head->layer = name.layer;              /* ggml_finish_graph() passes it on to the other members */
    if (strcmp(head->variant, label) == 0) /* a kernel that is not known, a copy or a fill */
        head->variant = step_keep(step, label, ops);
    else if (starts_with(head->op, "MUL_MAT"))
        head->variant = step_keep(step, name.text, name.role_length);
}
