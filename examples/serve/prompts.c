#include "examples/serve/prompts.h"

#include <stdlib.h>
#include <string.h>

#define UNSUPPORTED(problem, ...) REFUSE(problem, MHD_HTTP_BAD_REQUEST, "unsupported_value", "messages", __VA_ARGS__)

static bool is_text(const json_t *value, const char *text)
{
    return json_string_length(value) == strlen(text) && strcmp(json_string_value(value), text) == 0;
}

static bool read_prompt(const struct served_model *model, const json_t *value, struct prompt *prompt,
                        struct problem *problem)
{
    if (json_is_string(value))
        return problem_check(problem,
                             infer_tokenizer_encode(model->tokenizer, json_string_value(value),
                                                    json_string_length(value), INFER_ENCODE_BOS | INFER_ENCODE_CONTROL,
                                                    &prompt->tokens, &prompt->count),
                             "prompt");
    prompt->count = json_array_size(value);
    prompt->tokens = calloc(prompt->count + 1, sizeof *prompt->tokens);
    if (!prompt->tokens)
        return NO_MEMORY(problem);
    bool valid = prompt->count > 0;
    for (size_t i = 0; valid && i < prompt->count; i++) {
        const json_t *token = json_array_get(value, i);
        prompt->tokens[i] = (infer_token)json_integer_value(token);
        valid = json_is_integer(token) && prompt->tokens[i] == json_integer_value(token);
    }
    return valid || INVALID(problem, "prompt", "'prompt' must be a string, a list of token ids, or a list of either");
}

static bool read_text_prompts(struct params *params, const struct served_model *model, const json_t *value,
                              struct problem *problem)
{
    const json_t *first = json_array_get(value, 0);
    bool several = json_is_string(first) || json_is_array(first);
    size_t count = several ? json_array_size(value) : 1;
    if (count * params->n > MAX_CHOICES)
        return INVALID(problem, "prompt", "%zu prompts with 'n' of %u make more than %d choices", count, params->n,
                       MAX_CHOICES);
    for (size_t i = 0; i < count; i++)
        if (!read_prompt(model, several ? json_array_get(value, i) : value, &params->prompts[params->prompt_count++],
                         problem))
            return false;
    return true;
}

static bool write_part(FILE *out, const json_t *part, size_t index, struct problem *problem)
{
    const json_t *type = member(part, "type");
    const json_t *text = member(part, is_text(type, "refusal") ? "refusal" : "text");
    if (json_is_string(type) && !is_text(type, "text") && !is_text(type, "refusal"))
        return UNSUPPORTED(problem,
                           "messages[%zu] has a part of type '%.40s', which is not supported: this server takes no "
                           "images, audio or files",
                           index, json_string_value(type));
    if (!json_is_string(type) || !json_is_string(text))
        return INVALID(problem, "messages", "a part of messages[%zu] is not {\"type\": \"text\", \"text\": \"...\"}",
                       index);
    fwrite(json_string_value(text), 1, json_string_length(text), out);
    return true;
}

/* Most templates know only a string, so the parts become its lines. */
static bool join_parts(json_t *message, const json_t *parts, size_t index, struct problem *problem)
{
    char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    if (!out)
        return NO_MEMORY(problem);
    bool success = true;
    for (size_t i = 0; success && i < json_array_size(parts); i++) {
        fputs(i ? "\n" : "", out);
        success = write_part(out, json_array_get(parts, i), index, problem);
    }
    if (fclose(out) != 0 || json_object_set_new(message, "content", json_stringn(text, size)) != 0)
        success = NO_MEMORY(problem);
    free(text);
    return success;
}

static const char *role_of(const json_t *role)
{
    if (is_text(role, "system") || is_text(role, "developer"))
        return "system";
    return is_text(role, "user") ? "user" : is_text(role, "assistant") ? "assistant" : NULL;
}

/* Clients send replies back whole, with such as "tool_calls": null, and templates ask only whether a key is there. */
static void drop_empty_members(json_t *message)
{
    for (void *at = json_object_iter(message), *next; at; at = next) {
        next = json_object_iter_next(message, at);
        const json_t *value = json_object_iter_value(at);
        if (json_is_null(value) || (json_is_array(value) && json_array_size(value) == 0))
            json_object_del(message, json_object_iter_key(at));
    }
}

/* All but the role goes to the template as JSON, which can hold a NUL. Release `out->fields` with free(). */
static bool read_message(json_t *message, size_t index, infer_chat_message *out, struct problem *problem)
{
    drop_empty_members(message);
    const json_t *role = member(message, "role"), *content = member(message, "content");
    if (is_text(role, "tool") || is_text(role, "function") || member(message, "tool_calls") ||
        member(message, "function_call"))
        return UNSUPPORTED(problem, "messages[%zu] is not supported: this server has no tool calls", index);
    if (member(message, "images") || member(message, "audio"))
        return UNSUPPORTED(problem, "messages[%zu] is not supported: this server takes no images or audio", index);
    out->role = role_of(role);
    if (!out->role)
        return INVALID(problem, "messages", "messages[%zu] needs a 'role': system, developer, user or assistant",
                       index);
    if (!content && is_text(role, "assistant"))
        out->content = "";
    else if (!json_is_string(content) && !json_is_array(content))
        return INVALID(problem, "messages", "messages[%zu] needs a 'content': a string or a list of parts", index);
    if (json_is_array(content) && !join_parts(message, content, index, problem))
        return false;
    json_object_del(message, "role");
    out->fields = json_dumps(message, JSON_COMPACT);
    return out->fields || NO_MEMORY(problem);
}

/* gpt-oss reads reasoning_effort, and most other templates know only enable_thinking. */
static bool read_variables(const struct served_model *model, const json_t *body, char **variables,
                           struct problem *problem)
{
    json_t *given = member(body, "chat_template_kwargs"), *effort = member(body, "reasoning_effort");
    if (given && !json_is_object(given))
        return INVALID(problem, "chat_template_kwargs", "'chat_template_kwargs' must be an object");
    if (effort && !json_is_string(effort))
        return INVALID(problem, "reasoning_effort", "'reasoning_effort' must be a string, such as \"low\" or \"none\"");
    json_t *all = effort
                      ? json_pack("{s:O, s:b}", "reasoning_effort", effort, "enable_thinking", !is_text(effort, "none"))
                      : json_object();
    if ((!given || json_object_update(all, given) == 0) && json_object_update_missing(all, model->variables) == 0)
        *variables = json_dumps(all, JSON_COMPACT);
    json_decref(all);
    return *variables || NO_MEMORY(problem);
}

static bool read_chat(const struct served_model *model, const json_t *body, struct prompt *prompt,
                      struct problem *problem)
{
    const json_t *list = member(body, "messages");
    size_t count = json_array_size(list);
    if (count == 0)
        return INVALID(problem, "messages", "'messages' must be a list of at least one message");
    infer_chat_message *messages = calloc(count, sizeof *messages);
    if (!messages)
        return NO_MEMORY(problem);
    char *variables = NULL;
    bool success = read_variables(model, body, &variables, problem);
    for (size_t i = 0; success && i < count; i++)
        success = read_message(json_array_get(list, i), i, &messages[i], problem);
    if (success && !model->chat)
        success = UNSUPPORTED(problem, "the model has no usable chat template: use /v1/completions, or start "
                                       "infer-serve with --chat-template FILE");
    infer_chat_options options = INFER_CHAT_OPTIONS_INIT;
    options.variables = variables;
    success = success &&
              problem_check(problem,
                            infer_chat_encode(model->chat, messages, count, &options, &prompt->tokens, &prompt->count),
                            "messages");
    for (size_t i = 0; i < count; i++)
        free((char *)messages[i].fields);
    free(messages);
    free(variables);
    return success;
}

bool read_prompts(struct params *params, const struct served_model *model, json_t *body, struct problem *problem)
{
    if (params->endpoint == TEXT)
        return read_text_prompts(params, model, member(body, "prompt"), problem);
    return read_chat(model, body, &params->prompts[params->prompt_count++], problem);
}
