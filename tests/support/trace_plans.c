#include "tests/support/trace_plans.h"
#include "tracepoints/attribution/desc_check.h"

#include <check.h>

static uint32_t add_node(struct plan_desc *desc, const char *op, enum node_kind kind, uint32_t source)
{
    struct desc_node *node = LIST_ADD(desc->nodes);
    ck_assert(node);
    *node = (struct desc_node){
        .op = op,
        .name = "",
        .variant = "",
        .type = {"f32", 1, 4},
        .kind = kind,
        .layer = -1,
        .size = {256 * ((uint32_t)desc->steps.count + 1), 1, 1, 1},
        .sources = {source, NO_NODE, NO_NODE, NO_NODE},
    };
    return (uint32_t)desc->nodes.count - 1;
}

static void add_step(struct plan_desc *desc, char letter)
{
    bool view = letter == 'v';
    uint32_t input = add_node(desc, "INPUT", NODE_INPUT, NO_NODE);
    uint32_t member = add_node(desc, view ? "VIEW" : "SCALE", view ? NODE_VIEW : NODE_COMPUTED, input);
    struct desc_step step = {
        .kind = view ? DESC_VIEW : DESC_COMPUTE,
        .fusion = "",
        .kernel = view ? "" : "scale",
        .dispatches = !view,
        .overlaps = letter == 'o',
        .written = !view,
        .member_count = 1,
        .input_count = !view,
    };
    ck_assert(desc_add_step(desc, step, &member, &input));
}

void sketch_plan(const char *layout, struct plan_desc *desc)
{
    *desc = (struct plan_desc){0};
    for (const char *at = layout; *at; at++) {
        if (at == layout || *at == '/') {
            struct desc_segment *segment = LIST_ADD(desc->segments);
            ck_assert(segment);
            segment->backend = desc->segments.count % 2 ? "vulkan" : "cpu";
        }
        if (at == layout || *at == '/' || *at == '|') {
            ck_assert(LIST_ADD(desc->submits));
            desc->segments.items[desc->segments.count - 1].submit_count++;
        }
        if (*at != '/' && *at != '|') {
            add_step(desc, *at);
            desc->submits.items[desc->submits.count - 1]++;
        }
    }
    ck_assert_pstr_eq(desc_check(desc), NULL);
}
