/* Builds and frees a plan's description. */
#include "tracepoints/schema/desc.h"

#include <stdlib.h>

bool desc_add_step(struct plan_desc *desc, struct desc_step step, const uint32_t *members, const uint32_t *inputs)
{
    step.first_link = (uint32_t)desc->links.count;
    for (uint32_t i = 0; i < step.member_count + step.input_count; i++)
        if (!LIST_APPEND(desc->links, i < step.member_count ? members[i] : inputs[i - step.member_count]))
            return false;
    return LIST_APPEND(desc->steps, step);
}

void desc_clear(struct plan_desc *desc)
{
    free(desc->nodes.items);
    free(desc->steps.items);
    free(desc->links.items);
    free(desc->submits.items);
    free(desc->segments.items);
    free(desc->decisions.items);
    string_pool_clear(&desc->strings);
    *desc = (struct plan_desc){0};
}
