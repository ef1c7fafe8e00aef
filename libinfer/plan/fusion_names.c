/* Fusions and reasons as text, both ways. */
#include "base/util.h"
#include "plan/patterns.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

const char *fusion_name(enum fusion fusion)
{
    return pattern_of(fusion)->name;
}

const char *fusion_reason_name(enum fusion_reason reason)
{
    static const char *const names[REASON_COUNT] = {
        [REASON_NONE] = "applied",        [REASON_MULTIPLE_USES] = "multiple_uses",
        [REASON_IS_OUTPUT] = "is_output", [REASON_IS_VIEW] = "is_view",
        [REASON_SHAPE] = "shape",         [REASON_TYPE] = "type",
        [REASON_LAYOUT] = "layout",       [REASON_BACKEND] = "backend",
        [REASON_OBSERVED] = "observed",   [REASON_DISABLED] = "disabled",
    };
    return NAME_OF(names, reason);
}

static enum fusion find_fusion(const char *name, size_t length)
{
    for (enum fusion fusion = FUSION_NONE + 1; fusion < FUSION_COUNT; fusion++)
        if (strlen(fusion_name(fusion)) == length && strncasecmp(fusion_name(fusion), name, length) == 0)
            return fusion;
    return FUSION_NONE;
}

static infer_status fail_unknown(const char *name, size_t length)
{
    error_set("no fusion is called '%.*s'; use on, off, or a comma list of", (int)MIN(length, INFER_MAX_NAME), name);
    for (enum fusion fusion = FUSION_NONE + 1; fusion < FUSION_COUNT; fusion++)
        error_set("%s %s", infer_last_error(), fusion_name(fusion));
    return INFER_ERROR_ARGUMENT;
}

infer_status fusion_set_parse(const char *text, fusion_set *set)
{
    static const char separators[] = ", ";
    if (strcasecmp(text, "on") == 0 || strcasecmp(text, "off") == 0) {
        *set = strcasecmp(text, "on") == 0 ? FUSION_SET_ALL : 0;
        return INFER_OK;
    }
    fusion_set found = 0;
    text += strspn(text, separators);
    do {
        size_t length = strcspn(text, separators);
        enum fusion fusion = find_fusion(text, length);
        if (fusion == FUSION_NONE)
            return fail_unknown(text, length);
        found |= 1U << fusion;
        text += length + strspn(text + length, separators);
    } while (*text);
    *set = found;
    return INFER_OK;
}
