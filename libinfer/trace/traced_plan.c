#include "trace/traced_plan.h"

#include "base/util.h"
#include "tracepoints/attribution/cost.h"
#include "tracepoints/attribution/desc_check.h"
#include "tracepoints/schema/codec.h"

#include <stdlib.h>

_Static_assert((int)INFER_LENGTH_TOKENS == AXIS_TOKENS && (int)INFER_LENGTH_KV == AXIS_KV &&
                   (int)INFER_LENGTH_OUTPUTS == AXIS_OUTPUTS && (int)LENGTH_COUNT == AXIS_COUNT,
               "lengths are traced by value");
_Static_assert((int)FUSION_MAX_MEMBERS <= DESC_MAX_MEMBERS && (int)STEP_MAX_INPUTS <= DESC_MAX_INPUTS,
               "a description has room for every step");
_Static_assert(STAMP_UNKNOWN == FIGURE_UNKNOWN, "unknown stamps are packed as they are");

enum clock_kind clock_kind_of(enum stamp_method method)
{
    static const enum clock_kind kinds[] = {
        [STAMP_NONE] = CLOCK_KIND_NONE,
        [STAMP_HOST] = CLOCK_KIND_HOST,
        [STAMP_CLOCK] = CLOCK_KIND_DEVICE,
        [STAMP_QUERY] = CLOCK_KIND_QUERY,
    };
    return kinds[method];
}

static enum node_kind kind_of(const infer_tensor *tensor)
{
    if (tensor_class(tensor) == OP_CLASS_LEAF)
        return tensor->op == OP_BUFFER ? NODE_BUFFER : NODE_INPUT;
    return tensor_class(tensor) == OP_CLASS_VIEW ? NODE_VIEW : NODE_COMPUTED;
}

/* Only the parameters that change a cost. */
static void describe_parameters(const infer_tensor *tensor, struct desc_node *node)
{
    if (tensor->op == OP_UNARY || tensor->op == OP_GLU)
        node->variant = infer_activation_name(tensor->params.activation);
    if (tensor->op == OP_SSM_CONV || tensor->op == OP_GATED_DELTA_NET)
        node->variant = RECURRENT_VARIANT;
    if (tensor->op == OP_ROPE)
        node->reach = (uint32_t)tensor->params.rope.dims;
    if (op_is_attention(tensor->op)) {
        node->causal = tensor->params.attention.causal;
        node->reach = (uint32_t)tensor->params.attention.window;
    }
}

static bool describe_node(const infer_tensor *tensor, struct plan_desc *desc)
{
    struct desc_node *node = LIST_ADD(desc->nodes);
    if (!node)
        return false;
    const struct type_info *type = type_info(tensor->type);
    *node = (struct desc_node){
        .op = op_info(tensor->op)->name,
        .name = tensor->name,
        .variant = "",
        .type = {type->name, type->block, type->block_bytes},
        .kind = kind_of(tensor),
        .layer = MAX(tensor->layer, -1),
        .output = tensor->is_output,
    };
    for (int dim = 0; dim < DESC_DIMS; dim++) {
        node->size[dim] = (uint32_t)tensor->ne[dim];
        node->axis[dim] = (uint8_t)tensor->length[dim];
    }
    for (int i = 0; i < DESC_SOURCES; i++)
        node->sources[i] = tensor->src[i] ? tensor->src[i]->index : NO_NODE;
    describe_parameters(tensor, node);
    return true;
}

static bool describe_step(const struct step *step, bool overlaps, struct plan_desc *desc)
{
    static const enum desc_step_kind kinds[] = {
        [STEP_COMPUTE] = DESC_COMPUTE,
        [STEP_VIEW] = DESC_VIEW,
        [STEP_UPLOAD] = DESC_UPLOAD,
        [STEP_DOWNLOAD] = DESC_DOWNLOAD,
    };
    const infer_tensor *tensors[STEP_MAX_INPUTS];
    struct desc_step described = {
        .kind = kinds[step->kind],
        .fusion = step->fusion == FUSION_NONE ? "" : fusion_name(step->fusion),
        .kernel = step->kernel,
        .dispatches = step->dispatches,
        .overlaps = overlaps,
        .written = step->kind == STEP_COMPUTE ? step->written : 0,
        .member_count = step->member_count,
        .input_count = step->kind == STEP_COMPUTE ? (uint32_t)step_inputs(step, tensors) : 0,
    };
    uint32_t members[FUSION_MAX_MEMBERS];
    uint32_t inputs[STEP_MAX_INPUTS];
    for (uint32_t i = 0; i < described.member_count; i++)
        members[i] = step->members[i]->index;
    for (uint32_t i = 0; i < described.input_count; i++)
        inputs[i] = tensors[i]->index;
    return desc_add_step(desc, described, members, inputs);
}

static bool describe_segment(const struct plan *plan, const struct segment *segment, struct plan_desc *desc)
{
    struct desc_segment *described = LIST_ADD(desc->segments);
    if (!described)
        return false;
    described->backend = segment->side == SIDE_DEVICE ? "vulkan" : "cpu";
    described->submit_count = segment->submit_count;
    for (uint32_t i = 0; i < segment->submit_count; i++) {
        uint32_t *steps = LIST_ADD(desc->submits);
        if (!steps)
            return false;
        *steps = plan->submits[segment->first_submit + i].step_count;
    }
    return true;
}

static bool describe_decision(const struct fusion_decision *decision, struct plan_desc *desc)
{
    struct desc_decision *described = LIST_ADD(desc->decisions);
    if (!described)
        return false;
    described->pattern = fusion_name(decision->fusion);
    described->reason = decision->reason == REASON_NONE ? "" : fusion_reason_name(decision->reason);
    described->first = decision->first->index;
    described->cause = decision->cause->index;
    return true;
}

static bool describe(const struct plan *plan, struct plan_desc *desc)
{
    bool ok = true;
    for (size_t i = 0; ok && i < plan->node_count; i++)
        ok = describe_node(&plan->nodes[i], desc);
    const struct step *timed = NULL;
    for (size_t i = 0; ok && i < plan->step_count; i++) {
        const struct step *step = &plan->steps[i];
        ok = describe_step(step, step->kind != STEP_VIEW && timed && timed->group == step->group, desc);
        if (step->kind != STEP_VIEW)
            timed = step;
    }
    for (size_t i = 0; ok && i < plan->segment_count; i++)
        ok = describe_segment(plan, &plan->segments[i], desc);
    for (size_t i = 0; ok && i < plan->decision_count; i++)
        ok = describe_decision(&plan->decisions[i], desc);
    return ok;
}

static infer_status fill(struct traced_plan *traced)
{
    const struct plan *plan = traced->plan;
    if (!describe(plan, &traced->desc))
        return FAIL_NO_MEMORY();
    const char *problem = desc_check(&traced->desc);
    if (problem)
        return FAIL(INFER_ERROR_ARGUMENT, "the plan cannot be traced: %s", problem);
    traced->definition = desc_encode(&traced->desc, &traced->definition_words);
    traced->timed_steps = calloc(plan->step_count + 1, sizeof *traced->timed_steps);
    traced->timings =
        calloc(2 * plan->segment_count + plan->submit_count + plan->step_count + 1, sizeof *traced->timings);
    if (!traced->definition || !traced->timed_steps || !traced->timings)
        return FAIL_NO_MEMORY();
    uint32_t *next = traced->timed_steps;
    for (uint32_t i = 0; i < plan->step_count; i++)
        if (plan->steps[i].kind != STEP_VIEW)
            *next++ = i;
    *next = UINT32_MAX;
    return INFER_OK;
}

infer_status traced_plan_create(const struct plan *plan, struct traced_plan **traced)
{
    *traced = calloc(1, sizeof **traced);
    if (!*traced)
        return FAIL_NO_MEMORY();
    (*traced)->plan = plan;
    infer_status status = fill(*traced);
    if (status != INFER_OK) {
        traced_plan_free(*traced);
        *traced = NULL;
    }
    return status;
}

void traced_plan_free(struct traced_plan *traced)
{
    attribution_free(traced->attribution);
    desc_clear(&traced->desc);
    free(traced->definition);
    free(traced->timed_steps);
    free(traced->timings);
    free(traced);
}

static uint64_t longest_time(const struct plan *plan, const struct run_timings *timings)
{
    uint64_t longest = 0;
    for (size_t i = 0; i < plan->segment_count; i++) {
        const struct segment *segment = &plan->segments[i];
        longest = MAX(longest, timings->segments[i].host_end - timings->segments[0].host_start);
        if (timings->segments[i].method == STAMP_NONE || !segment->submit_count)
            continue;
        uint64_t end = timings->submits[segment->first_submit + segment->submit_count - 1].end;
        if (end != STAMP_UNKNOWN)
            longest = MAX(longest, end);
    }
    return longest;
}

/* This may run between the fence and the next submit, so it walks `timed_steps` and not the plan's large steps. */
void traced_plan_pack(struct traced_plan *traced, const struct run_timings *timings, struct run_timings_event *event)
{
    const struct plan *plan = traced->plan;
    for (const struct segment_timing *timing = timings->segments; timing < timings->segments + plan->segment_count;
         timing++)
        if (timing->read)
            timing->read(timing->source, timings);
    uint64_t origin = event->start_ns;
    uint8_t shift = stamps_shift(longest_time(plan, timings));
    uint64_t *word = traced->timings;
    const uint32_t *step = traced->timed_steps;
    for (size_t i = 0; i < plan->segment_count; i++) {
        const struct segment *segment = &plan->segments[i];
        const struct segment_timing *timing = &timings->segments[i];
        bool stepwise = timing->method != STAMP_NONE && timing->stepwise;
        *word++ = clock_kind_of(timing->method) | (stepwise ? HEADER_STEPWISE : 0);
        *word++ = stamps_pack(timing->host_start - origin, timing->host_end - origin, shift);
        for (uint32_t j = segment->first_submit; j < segment->first_submit + segment->submit_count; j++) {
            if (timing->method != STAMP_NONE)
                *word++ = stamps_pack(timings->submits[j].start, timings->submits[j].end, shift);
            for (uint32_t end = plan->submits[j].first_step + plan->submits[j].step_count; *step < end; step++)
                if (stepwise)
                    *word++ = stamps_pack(timings->steps[*step].start, timings->steps[*step].end, shift);
        }
    }
    uint32_t count = (uint32_t)(word - traced->timings);
    event->shift = shift;
    event->chunk = (struct chunk){.total = count, .count = count, .words = traced->timings};
}
