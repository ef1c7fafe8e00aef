/* Building one step of a plan's description from the commands that make it up. */
#ifndef TRACEPOINTS_LAYER_STEP_H
#define TRACEPOINTS_LAYER_STEP_H

#include "tracepoints/ggml/types.h"
#include "tracepoints/layer/dispatch.h"
#include "tracepoints/schema/desc.h"

struct shape {
    uint32_t size[DESC_DIMS];
};

/* Zeroed but for `desc`, it is ready. Once memory has run out, the functions do nothing. */
struct step {
    struct plan_desc *desc;
    const struct dispatch *main; /* names the kernel; the first, unless it is set */
    const char *fusion;          /* ggml's name for the members' ops, unless it is set */
    const char *tensor;          /* its name; the label, or a decoded step's workgroup counts, unless it is set */
    uint32_t members[DESC_MAX_MEMBERS];
    uint32_t inputs[DESC_MAX_INPUTS];
    uint32_t member_count;
    uint32_t input_count;
    uint32_t written;       /* besides the last member, which always is */
    struct desc_node spare; /* takes the writes after memory has run out */
    bool failed;
};

/* Both return the node's number. An operand may be NO_NODE. */
uint32_t step_input(struct step *step, const struct type_info *type, struct shape shape);
uint32_t step_op(struct step *step, const char *op, const struct type_info *type, struct shape shape, uint32_t first,
                 uint32_t second);

/* A copy that lasts as long as the description. */
const char *step_keep(struct step *step, const char *text, size_t length);

/* It holds until the next node is added. */
struct desc_node *step_node(struct step *step, uint32_t number);

/* A copy or a fill with its bytes, or a kernel of unknown work. */
void step_describe_undecoded(struct step *step, const struct dispatch *dispatch);

/* Adds it to the description. False where memory ran out. */
bool step_finish(struct step *step, const struct dispatch *dispatches, size_t count);

#endif
