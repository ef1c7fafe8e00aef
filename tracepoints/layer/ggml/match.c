/* Finds the tensors of a graph that each of its Vulkan commands computes. Both come in the same order.
 * Newer builds label each op. For the others, a kernel's name tells the op that it begins with, and whatever lies
 * between two such ops is fused with the first. */
#include "tracepoints/layer/ggml/graph.h"
#include "tracepoints/layer/ggml/layouts.h"

#include <strings.h>

struct matcher {
    const struct tensor *tensors;
    uint32_t tensor_count;
    const struct dispatch *dispatches;
    struct matches *matches;
    uint32_t next_tensor;
    uint32_t span;    /* its first command */
    uint32_t helpers; /* how many commands before this one had no tensor, and may have prepared its operands */
    struct plan_desc scratch;
    struct ggml_graph learnt;
};

static bool has_word(const char *words, const char *word)
{
    size_t length = strlen(word);
    for (const char *at = words; (at = strstr(at, word)); at += length)
        if ((at == words || at[-1] == ' ') && (!at[length] || at[length] == ' '))
            return true;
    return false;
}

/* Most kernels are named after their op, as "l2_norm_f32". The table has the others. */
static bool may_begin(const char *kernel, const struct tensor *tensor)
{
    static const char *const others[][2] = {
        {"matmul_id_", "MUL_MAT_ID"},
        {"mul_mat_vec_id_", "MUL_MAT_ID"},
        {"matmul_", "MUL_MAT"},
        {"mul_mat_vec_", "MUL_MAT"},
        {"flash_attn_", "FLASH_ATTN_EXT"},
        {"xe_fa_", "FLASH_ATTN_EXT"},
        {"multi_add_", "ADD"},
        {"add_id_", "ADD_ID"},
        {"cpy_", "CPY CONT DUP"},
        {"contig_cpy_", "CPY CONT DUP"},
        {"topk_moe_", "SOFT_MAX SIGMOID SOFTPLUS ARGSORT"},
        {"topk_", "TOP_K"},
        {"sum_rows_", "SUM_ROWS SUM MEAN"},
        {"conv2d_", "CONV_2D CONV_2D_DW"},
    };
    for (size_t i = 0; i < LENGTH_OF(others); i++)
        if (starts_with(kernel, others[i][0]))
            return has_word(others[i][1], tensor->activation);
    size_t length = strlen(tensor->activation);
    return strncasecmp(kernel, tensor->activation, length) == 0 && kernel[length] == '_';
}

/* No fusion has one of these but at its start. */
static bool is_anchor(const struct tensor *tensor)
{
    return starts_with(tensor->op, "MUL_MAT") || tensor_is(tensor, "FLASH_ATTN_EXT");
}

static uint32_t next_computed(const struct matcher *matcher, uint32_t at)
{
    while (at < matcher->tensor_count && matcher->tensors[at].kind != TENSOR_COMPUTED)
        at++;
    return at;
}

/* NULL unless its commands end just there, in this span. */
static struct match *match_ending_at(const struct matcher *matcher, uint32_t command)
{
    struct match *last = matcher->matches->count ? &matcher->matches->items[matcher->matches->count - 1] : NULL;
    return last && last->end_command == command && command > matcher->span ? last : NULL;
}

static bool add_match(struct matcher *matcher, struct match match)
{
    matcher->next_tensor = match.end_tensor;
    matcher->helpers = 0;
    return LIST_APPEND(*matcher->matches, match);
}

/* The label lists the ops of consecutive nodes, views too. Where a submit cuts an op in two, both halves have
 * the label, and the one that only prepares operands is left alone. */
static bool match_label(struct matcher *matcher, uint32_t first, uint32_t end)
{
    const char *label = matcher->dispatches[first].label;
    const char *name = strchr(label, ' ');
    size_t op_length = strcspn(label, "+ ");
    uint32_t at = matcher->next_tensor;
    for (; name && (at = next_computed(matcher, at)) < matcher->tensor_count; at++) {
        const struct tensor *tensor = &matcher->tensors[at];
        if (strcmp(tensor->name, name + 1) == 0 && strncmp(tensor->op, label, op_length) == 0 && !tensor->op[op_length])
            break;
    }
    uint32_t main = first;
    while (main + 1 < end && may_prepare_operands(matcher->dispatches + main))
        main++;
    if (!name || at >= matcher->tensor_count ||
        (is_anchor(&matcher->tensors[at]) && may_prepare_operands(matcher->dispatches + main)))
        return true;
    struct match match = {first, end, main, at, at + 1};
    for (const char *plus = label; (plus = strchr(plus + 1, '+')) && plus < name;)
        while (match.end_tensor < matcher->tensor_count && matcher->tensors[match.end_tensor++].kind == TENSOR_OPERAND)
            continue;
    return add_match(matcher, match);
}

/* A router's kernel does all that follows on its few values, up to the experts. */
static uint32_t router_end(const struct matcher *matcher, uint32_t head)
{
    uint32_t end = head + 1;
    for (uint32_t at; (at = next_computed(matcher, end)) < matcher->tensor_count; end = at + 1)
        if (!has_word("SQRT ADD ARGSORT GET_ROWS SOFT_MAX SUM_ROWS CLAMP DIV SCALE", matcher->tensors[at].op) ||
            elements_of(matcher->tensors[at].shape) > elements_of(matcher->tensors[head].shape))
            break;
    return end;
}

/* `decoded` is the first node that the push constants tell of, or NULL. A matmul of known size is looked for to the
 * graph's end, so that one mistake does not spoil the rest. A copy may be a matmul's own, so it must be the very next.
 */
static uint32_t find_head(const struct matcher *matcher, const struct dispatch *main, const struct desc_node *decoded)
{
    bool is_sized = decoded && (starts_with(decoded->op, "MUL_MAT") || is_copy(main));
    for (uint32_t at = matcher->next_tensor; (at = next_computed(matcher, at)) < matcher->tensor_count; at++) {
        const struct tensor *tensor = &matcher->tensors[at];
        if (may_begin(main->kernel->name, tensor) &&
            (!is_sized || elements_of(tensor->shape) == node_elements(decoded, &(struct run_lengths){0})))
            return at;
        if (is_copy(main) || (is_anchor(tensor) && !is_sized))
            break;
    }
    return NO_NODE;
}

/* Returns how many commands it has dealt with, or 0 without memory. */
static uint32_t match_kernel(struct matcher *matcher, uint32_t first, uint32_t end)
{
    const struct dispatch *dispatch = matcher->dispatches + first;
    struct step step = {.desc = &matcher->scratch};
    matcher->scratch.nodes.count = 0;
    uint32_t taken = (uint32_t)ggml_decode(&matcher->learnt, &step, dispatch, end - first);
    const struct dispatch *main = step.main ? step.main : dispatch;
    const struct desc_node *decoded = taken && !step.failed ? step_node(&step, step.members[0]) : NULL;
    taken += !taken;
    uint32_t head = main->kernel ? find_head(matcher, main, decoded) : NO_NODE;
    struct match *previous = match_ending_at(matcher, first);
    if (head == NO_NODE) {
        if (previous && main->kernel && !may_prepare_operands(main) &&
            (strstr(main->kernel->name, "_reduce") ||
             may_begin(main->kernel->name, &matcher->tensors[previous->first_tensor])))
            previous->end_command += taken;
        matcher->helpers = may_prepare_operands(main) ? matcher->helpers + taken : 0;
        return taken;
    }
    bool skips_anchor = false;
    for (uint32_t at = matcher->next_tensor; at < head; at++)
        skips_anchor |= matcher->tensors[at].kind == TENSOR_COMPUTED && is_anchor(&matcher->tensors[at]);
    struct match *last = matcher->matches->count ? &matcher->matches->items[matcher->matches->count - 1] : NULL;
    if (last && !skips_anchor && last->end_command + matcher->helpers == first)
        last->end_tensor = head;
    struct match match = {first - (is_anchor(&matcher->tensors[head]) ? matcher->helpers : 0), first + taken,
                          (uint32_t)(main - matcher->dispatches), head, head + 1};
    if (is_kernel(main, "topk_moe_"))
        match.end_tensor = router_end(matcher, head);
    else
        for (uint32_t i = 1; i < step.member_count; i++)
            match.end_tensor = (uint32_t)min_u64(next_computed(matcher, match.end_tensor) + 1, matcher->tensor_count);
    return add_match(matcher, match) ? taken : 0;
}

static bool match_span(struct matcher *matcher, uint32_t end)
{
    matcher->helpers = 0;
    for (uint32_t at = matcher->span, taken; at < end; at += taken) {
        const char *label = matcher->dispatches[at].label;
        for (taken = 1; *label && at + taken < end && matcher->dispatches[at + taken].label == label;)
            taken++;
        if (*label ? !match_label(matcher, at, at + taken) : !(taken = match_kernel(matcher, at, end)))
            return false;
    }
    return true;
}

bool graph_match(const struct graph *graph, const struct dispatch *dispatches, size_t count, struct matches *matches)
{
    struct matcher matcher = {graph->tensors.items, (uint32_t)graph->tensors.count, dispatches, .matches = matches};
    bool matched = true;
    for (uint32_t end; matched && matcher.span < count; matcher.span = end) {
        end = (uint32_t)span_end(dispatches, matcher.span, count);
        matched = match_span(&matcher, end);
    }
    desc_clear(&matcher.scratch);
    return matched;
}
