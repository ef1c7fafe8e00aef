#include "examples/serve/problem.h"

#include "examples/common/json_text.h"

#include <stdarg.h>

void problem_set(struct problem *problem, unsigned status, const char *code, const char *param, const char *format, ...)
{
    if (problem->status)
        return;
    problem->status = status;
    problem->code = code;
    snprintf(problem->param, sizeof problem->param, "%s", param ? param : "");
    va_list args;
    va_start(args, format);
    vsnprintf(problem->message, sizeof problem->message, format, args);
    va_end(args);
}

bool problem_check(struct problem *problem, infer_status status, const char *param)
{
    if (status == INFER_OK)
        return true;
    if (status == INFER_ERROR_MEMORY || status == INFER_ERROR_DEVICE)
        return REFUSE(problem, MHD_HTTP_INTERNAL_SERVER_ERROR, NULL, NULL, "%s", infer_last_error());
    return INVALID(problem, param, "%s", infer_last_error());
}

json_t *problem_to_json(const struct problem *problem)
{
    const char *type = problem->status >= MHD_HTTP_INTERNAL_SERVER_ERROR ? "server_error"
                       : problem->status == MHD_HTTP_TOO_MANY_REQUESTS   ? "rate_limit_error"
                                                                         : "invalid_request_error";
    return json_pack("{s:{s:o, s:s, s:o, s:s?}}", "error", "message", json_text(problem->message), "type", type,
                     "param", *problem->param ? json_text(problem->param) : json_null(), "code", problem->code);
}
