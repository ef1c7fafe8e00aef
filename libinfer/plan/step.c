/* What a step reads and writes. */
#include "plan/builder.h"

const infer_tensor *destination_of(const infer_tensor *node)
{
    if (tensor_class(node) != OP_CLASS_IN_PLACE)
        return NULL;
    int last = MAX_SRC - 1;
    while (!node->src[last])
        last--;
    return node->src[last];
}

const infer_tensor *origin_of(const infer_tensor *tensor)
{
    while (tensor_class(tensor) == OP_CLASS_VIEW)
        tensor = tensor->src[0];
    return tensor;
}

bool step_has_member(const struct step *step, const infer_tensor *node)
{
    for (uint32_t i = 0; i < step->member_count; i++)
        if (step->members[i] == node)
            return true;
    return false;
}

const infer_tensor *const *find_place(const struct step *step, enum op op)
{
    for (uint32_t i = 0; i < step->member_count; i++)
        if (step->members[i]->op == op)
            return &step->members[i];
    return NULL;
}

const infer_tensor *find_member(const struct step *step, enum op op)
{
    const infer_tensor *const *place = find_place(step, op);
    return place ? *place : NULL;
}

const infer_tensor *operand_of(const struct step *step, enum op op)
{
    const infer_tensor *const *place = find_place(step, op);
    return place ? other_operand(place[0], place[-1]) : NULL;
}

const infer_tensor *latest_member(const struct step *step)
{
    const infer_tensor *latest = step->members[0];
    for (uint32_t i = 1; i < step->member_count; i++)
        if (step->members[i]->index > latest->index)
            latest = step->members[i];
    return latest;
}

size_t step_inputs(const struct step *step, const infer_tensor *inputs[STEP_MAX_INPUTS])
{
    if (step->kind == STEP_VIEW)
        return 0;
    if (step->kind != STEP_COMPUTE) {
        inputs[0] = step->members[0];
        return 1;
    }
    size_t count = 0;
    for (uint32_t m = 0; m < step->member_count; m++) {
        const infer_tensor *member = step->members[m];
        for (int slot = 0; slot < MAX_SRC; slot++) {
            const infer_tensor *source = member->src[slot];
            if (!source || source == destination_of(member) || step_has_member(step, origin_of(source)))
                continue;
            size_t seen = 0;
            while (seen < count && inputs[seen] != source)
                seen++;
            if (seen == count)
                inputs[count++] = source;
        }
    }
    return count;
}

size_t step_accesses(const struct step *step, struct access accesses[STEP_MAX_ACCESSES])
{
    if (step->kind == STEP_UPLOAD || step->kind == STEP_DOWNLOAD) {
        accesses[0] = (struct access){step->members[0], SIDE_HOST, step->kind == STEP_DOWNLOAD};
        accesses[1] = (struct access){step->members[0], SIDE_DEVICE, step->kind == STEP_UPLOAD};
        return 2;
    }
    const infer_tensor *inputs[STEP_MAX_INPUTS];
    size_t count = step_inputs(step, inputs);
    for (size_t i = 0; i < count; i++)
        accesses[i] = (struct access){inputs[i]->base, step->side, false};
    for (uint32_t m = 0; m < step->member_count; m++)
        if (step->written >> m & 1)
            accesses[count++] = (struct access){step->members[m]->base, step->side, true};
    return count;
}
