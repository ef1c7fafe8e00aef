/* Builds one step of a plan's description from the commands that make it up. */
#include "tracepoints/attribution/label.h"
#include "tracepoints/ggml/ops.h"
#include "tracepoints/layer/plans.h"

#include <inttypes.h>
#include <stdio.h>

const char *step_keep(struct step *step, const char *text, size_t length)
{
    char part[LABEL_TEXT_MAX];
    *(char *)mempcpy(part, text, strnlen(text, min_u64(length, sizeof part - 1))) = '\0';
    const char *kept = string_pool_add(&step->desc->strings, part);
    step->failed |= !kept;
    return kept ? kept : "";
}

static uint32_t add_node(struct step *step, const char *op, const struct type_info *type, struct shape shape)
{
    struct desc_node *node = step->failed ? NULL : LIST_ADD(step->desc->nodes);
    step->failed = !node;
    if (!node)
        return NO_NODE;
    *node = (struct desc_node){.op = op, .name = "", .variant = "", .layer = -1};
    node->type = (struct desc_type){type->name, type->block, type->block_bytes};
    memcpy(node->size, shape.size, sizeof node->size);
    for (int i = 0; i < DESC_SOURCES; i++)
        node->sources[i] = NO_NODE;
    return (uint32_t)step->desc->nodes.count - 1;
}

struct desc_node *step_node(struct step *step, uint32_t number)
{
    return step->failed ? &step->spare : &step->desc->nodes.items[number];
}

uint32_t step_input(struct step *step, const struct type_info *type, struct shape shape)
{
    step->failed |= step->input_count == DESC_MAX_INPUTS;
    uint32_t number = add_node(step, "INPUT", type, shape);
    step_node(step, number)->kind = NODE_INPUT;
    if (!step->failed)
        step->inputs[step->input_count++] = number;
    return number;
}

uint32_t step_op(struct step *step, const char *op, const struct type_info *type, struct shape shape, uint32_t first,
                 uint32_t second)
{
    step->failed |= step->member_count == DESC_MAX_MEMBERS;
    uint32_t number = add_node(step, op, type, shape);
    step_node(step, number)->sources[0] = first;
    step_node(step, number)->sources[1] = second;
    if (!step->failed)
        step->members[step->member_count++] = number;
    return number;
}

/* A dimension has 32 bits, so what is larger is rounded to whole MiB. */
static struct shape shape_of_bytes(uint64_t bytes)
{
    enum { MIB = 1 << 20 };
    return bytes <= UINT32_MAX ? (struct shape){{(uint32_t)bytes, 1, 1, 1}}
                               : (struct shape){{MIB, (uint32_t)((bytes + MIB / 2) / MIB), 1, 1}};
}

void step_describe_undecoded(struct step *step, const struct dispatch *dispatch)
{
    static const struct type_info bytes = {"bytes", 1, 1};
    static const struct type_info none = {"", 1, 0};
    const uint32_t *groups = dispatch->groups;
    uint32_t number;
    if (is_transfer(dispatch->kind) && dispatch->bytes != FIGURE_UNKNOWN) {
        struct shape shape = shape_of_bytes(dispatch->bytes);
        uint32_t source = dispatch->kind == DISPATCH_COPY ? step_input(step, &bytes, shape) : NO_NODE;
        number = step_op(step, dispatch->kind == DISPATCH_COPY ? "CPY" : "FILL", &bytes, shape, source, NO_NODE);
    } else {
        struct shape shape = {{groups[0], groups[1], groups[2], dispatch->kind == DISPATCH_DIRECT}};
        number = step_op(step, dispatch->kernel ? dispatch->kernel->name : "FILL", &none, shape, NO_NODE, NO_NODE);
        step_node(step, number)->opaque = true;
    }
    const char *label = step_keep(step, dispatch->label, SIZE_MAX);
    step_node(step, number)->variant = label;
}

static bool only_adds(struct step *step)
{
    for (uint32_t i = 0; i < step->member_count; i++)
        if (strcmp(step_node(step, step->members[i])->op, "ADD") != 0)
            return false;
    return true;
}

/* ggml's names for its fusions give an activation in the place of UNARY, and leave out a router's last scaling. */
static const char *fusion_name(struct step *step)
{
    char text[LABEL_TEXT_MAX] = "";
    if (step->fusion || step->member_count < 2)
        return step->fusion ? step->fusion : "";
    if (only_adds(step))
        return "MULTI_ADD";
    const char *name = NULL;
    for (uint32_t i = 0; i < step->member_count; i++) {
        const struct desc_node *member = step_node(step, step->members[i]);
        bool scales_router = name && strstr(name, "TOPK_MOE") && strcmp(member->op, "SCALE") == 0;
        snprintf(text + strlen(text), sizeof text - strlen(text), "%s%s", i ? "+" : "",
                 strcmp(member->op, "UNARY") == 0 ? member->variant : member->op);
        name = scales_router ? name : ggml_fusion_name(text);
    }
    return name ? name : step_keep(step, text, SIZE_MAX);
}

static const char *node_name(struct step *step, const struct dispatch *main)
{
    char text[LABEL_TEXT_MAX];
    if (step->tensor)
        return step_keep(step, step->tensor, SIZE_MAX);
    if (main->kind != DISPATCH_DIRECT || step_node(step, step->members[0])->opaque)
        return step_keep(step, main->label, SIZE_MAX);
    snprintf(text, sizeof text, "groups=%" PRIu32 "x%" PRIu32 "x%" PRIu32, main->groups[0], main->groups[1],
             main->groups[2]);
    return step_keep(step, text, SIZE_MAX);
}

bool step_add(struct step *step, const char *kernel, uint32_t dispatches, bool overlaps)
{
    if (step->failed || !step->member_count)
        return false;
    uint32_t written = step->written | 1U << (step->member_count - 1);
    struct desc_step described = {
        .kind = step->kind,
        .fusion = fusion_name(step),
        .kernel = kernel,
        .dispatches = dispatches,
        .overlaps = overlaps,
        .written = written,
        .member_count = step->member_count,
        .input_count = step->input_count,
    };
    step->desc->submits.items[step->desc->submits.count - 1]++;
    return !step->failed && desc_add_step(step->desc, described, step->members, step->inputs);
}

bool step_finish(struct step *step, const struct dispatch *dispatches, size_t count)
{
    if (step->failed)
        return false;
    const struct dispatch *main = step->main ? step->main : dispatches;
    const char *name = node_name(step, main);
    step_node(step, step->members[0])->name = name;
    return step_add(step, kernel_text(main), (uint32_t)count, dispatches->overlaps);
}
