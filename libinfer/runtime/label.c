/* Naming a range of runs. */
#include "base/util.h"
#include "runtime/context.h"

#include <string.h>

infer_status infer_context_set_label(infer_context *context, const char *label)
{
    if (!context)
        return FAIL(INFER_ERROR_ARGUMENT, "the context is NULL");
    if (context->running)
        return FAIL(INFER_ERROR_ARGUMENT, "the context is in the middle of a run");
    if (label && strnlen(label, INFER_MAX_LABEL) == INFER_MAX_LABEL)
        return FAIL(INFER_ERROR_LIMIT, "a label has at most %d bytes", INFER_MAX_LABEL - 1);
    tracer_set_label(context->tracer, label ? label : "");
    return INFER_OK;
}
