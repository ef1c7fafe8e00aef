#include "examples/serve/params.h"

#include "examples/common/cli.h"
#include "examples/serve/prompts.h"

#include <ctype.h>
#include <malloc.h>
#include <pthread.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

enum { TEXT_MAX_TOKENS = 16, MAX_BIAS = 100, LARGE_BODY = 1 << 20 };

/* Each choice gets a table of them, which the engine's thread fills while all requests wait. */
enum { MAX_BIASES = 1 << 18 };

struct field;
typedef bool read_fn(struct params *params, const struct field *field, json_t *value, struct problem *problem);

struct field {
    const char *name;
    unsigned endpoints;
    read_fn *read; /* NULL for one that prompts.c reads, or that has no bearing on the answer */
    size_t offset;
    double min, max;
    const char *feature; /* that we lack */
    const char *neutral; /* a JSON list of the values that do not ask for it */
};

static bool read_flag(struct params *params, const struct field *field, json_t *value, struct problem *problem)
{
    *((bool *)params + field->offset) = json_is_true(value);
    return json_is_boolean(value) || INVALID(problem, field->name, "'%s' must be true or false", field->name);
}

static bool is_in_range(const struct field *field, const json_t *value)
{
    return json_is_number(value) && json_number_value(value) >= field->min && json_number_value(value) <= field->max;
}

static bool read_real(struct params *params, const struct field *field, json_t *value, struct problem *problem)
{
    if (!is_in_range(field, value))
        return INVALID(problem, field->name, "'%s' must be a number from %g to %g", field->name, field->min,
                       field->max);
    *(float *)((char *)params + field->offset) = (float)json_number_value(value);
    return true;
}

static bool read_count(struct params *params, const struct field *field, json_t *value, struct problem *problem)
{
    double number = json_number_value(value);
    if (!is_in_range(field, value) || number != (double)(int64_t)number)
        return INVALID(problem, field->name, "'%s' must be a whole number from %.0f to %.0f", field->name, field->min,
                       field->max);
    *(uint32_t *)((char *)params + field->offset) = (uint32_t)number;
    return true;
}

/* Other servers take -1 for no limit, which is the engine's 0. */
static bool read_limit(struct params *params, const struct field *field, json_t *value, struct problem *problem)
{
    *(uint32_t *)((char *)params + field->offset) = 0;
    return json_number_value(value) == -1 || read_count(params, field, value, problem);
}

/* Clients of other servers send -1 for a new seed each time. */
static bool read_seed(struct params *params, const struct field *field, json_t *value, struct problem *problem)
{
    if (json_integer_value(value) != -1)
        params->sampler.seed = (uint64_t)json_integer_value(value);
    return json_is_integer(value) || INVALID(problem, field->name, "'seed' must be a whole number");
}

static bool read_text_logprobs(struct params *params, const struct field *field, json_t *value, struct problem *problem)
{
    params->logprobs = !json_is_false(value);
    return !params->logprobs || read_count(params, field, value, problem);
}

static bool read_stream_options(struct params *params, const struct field *field, json_t *value,
                                struct problem *problem)
{
    const json_t *usage = json_object_get(value, "include_usage");
    params->include_usage = json_is_true(usage);
    return (json_is_object(value) && (!usage || json_is_null(usage) || json_is_boolean(usage))) ||
           INVALID(problem, field->name, "'stream_options' must be an object such as {\"include_usage\": true}");
}

static bool read_stops(struct params *params, const struct field *field, json_t *value, struct problem *problem)
{
    size_t count = json_is_array(value) ? json_array_size(value) : 1;
    if (count > INFER_MAX_STOPS)
        return INVALID(problem, field->name, "'stop' has %zu strings, and the limit is %d", count, INFER_MAX_STOPS);
    for (size_t i = 0; i < count; i++) {
        const json_t *stop = json_is_array(value) ? json_array_get(value, i) : value;
        size_t size = json_string_length(stop);
        if (!json_is_string(stop) || size > INFER_MAX_STOP || strlen(json_string_value(stop)) != size)
            return INVALID(problem, field->name,
                           "'stop' must be a string or a list of strings, each of at most %d bytes and with no NUL",
                           INFER_MAX_STOP);
        if (size == 0)
            continue;
        params->stops[params->stop_count] = strdup(json_string_value(stop));
        if (!params->stops[params->stop_count++])
            return NO_MEMORY(problem);
    }
    return true;
}

static bool read_biases(struct params *params, const struct field *field, json_t *value, struct problem *problem)
{
    params->biases = calloc(json_object_size(value) + 1, sizeof *params->biases);
    if (!params->biases)
        return NO_MEMORY(problem);
    bool valid = json_is_object(value);
    for (void *at = json_object_iter(value); at && valid; at = json_object_iter_next(value, at)) {
        const char *key = json_object_iter_key(at);
        const json_t *bias = json_object_iter_value(at);
        char *end;
        unsigned long token = strtoul(key, &end, 10);
        valid = isdigit((unsigned char)*key) && !*end && token <= INT32_MAX && is_in_range(field, bias);
        params->biases[params->bias_count++] = (infer_bias){(infer_token)token, (float)json_number_value(bias)};
    }
    return valid || INVALID(problem, field->name, "'logit_bias' must map token ids to numbers from %g to %g",
                            field->min, field->max);
}

static bool read_lacking(struct params *params, const struct field *field, json_t *value, struct problem *problem)
{
    (void)params;
    json_t *neutral = json_loads(field->neutral, 0, NULL);
    bool is_neutral = false;
    for (size_t i = 0; i < json_array_size(neutral); i++)
        is_neutral |= json_equal(value, json_array_get(neutral, i));
    json_decref(neutral);
    return is_neutral || REFUSE(problem, MHD_HTTP_BAD_REQUEST, "unsupported_parameter", field->name,
                                "'%s' is not supported: this server has no %s", field->name, field->feature);
}

#define AT(member) .offset = offsetof(struct params, member)
#define RANGE(least, most) .min = (least), .max = (most)
#define LACKS(what, harmless) .read = read_lacking, .feature = (what), .neutral = (harmless)

/* They are read in this order, so max_completion_tokens overrules max_tokens. */
static const struct field fields[] = {
    {"tools", BOTH, LACKS("tool calls", "[[]]")},
    {"tool_choice", BOTH, LACKS("tool calls", "[\"none\", \"auto\"]")},
    {"functions", BOTH, LACKS("tool calls", "[[]]")},
    {"function_call", BOTH, LACKS("tool calls", "[\"none\", \"auto\"]")},
    {"response_format", BOTH, LACKS("JSON mode or structured output", "[{\"type\": \"text\"}]")},
    {"json_schema", BOTH, LACKS("JSON mode or structured output", "[]")},
    {"grammar", BOTH, LACKS("grammars", "[\"\"]")},
    {"modalities", CHAT, LACKS("output but text", "[[\"text\"]]")},
    {"audio", CHAT, LACKS("audio", "[]")},
    {"prediction", CHAT, LACKS("predicted outputs", "[]")},
    {"web_search_options", CHAT, LACKS("web search", "[]")},
    {"store", CHAT, LACKS("stored completions", "[false]")},
    {"best_of", TEXT, LACKS("ranking of choices", "[1]")},
    {"echo", TEXT, LACKS("echo of the prompt", "[false]")},
    {"suffix", TEXT, LACKS("filling in before a suffix", "[\"\"]")},

    {"max_tokens", BOTH, read_limit, AT(max_tokens), RANGE(1, INT32_MAX)},
    {"max_completion_tokens", BOTH, read_limit, AT(max_tokens), RANGE(1, INT32_MAX)},
    {"n", BOTH, read_count, AT(n), RANGE(1, MAX_CHOICES)},
    {"stream", BOTH, read_flag, AT(stream)},
    {"stream_options", BOTH, .read = read_stream_options},
    {"stop", BOTH, .read = read_stops},
    {"seed", BOTH, .read = read_seed},
    {"temperature", BOTH, read_real, AT(sampler.temperature), RANGE(0, 2)},
    {"top_p", BOTH, read_real, AT(sampler.top_p), RANGE(0, 1)},
    {"presence_penalty", BOTH, read_real, AT(sampler.presence_penalty), RANGE(-2, 2)},
    {"frequency_penalty", BOTH, read_real, AT(sampler.frequency_penalty), RANGE(-2, 2)},
    {"logit_bias", BOTH, read_biases, RANGE(-MAX_BIAS, MAX_BIAS)},
    {"logprobs", CHAT, read_flag, AT(logprobs)},
    {"top_logprobs", CHAT, read_count, AT(likeliest), RANGE(0, INFER_MAX_LIKELIEST)},
    {"logprobs", TEXT, read_text_logprobs, AT(likeliest), RANGE(0, INFER_MAX_LIKELIEST)},

    /* As vLLM and llama-server have them. */
    {"top_k", BOTH, read_limit, AT(sampler.top_k), RANGE(0, INT32_MAX)},
    {"min_p", BOTH, read_real, AT(sampler.min_p), RANGE(0, 1)},
    {"repetition_penalty", BOTH, read_real, AT(sampler.repetition_penalty), RANGE(0, 10)},
    {"repeat_penalty", BOTH, read_real, AT(sampler.repetition_penalty), RANGE(0, 10)},
    {"ignore_eos", BOTH, read_flag, AT(ignore_eos)},
    {"cache_prompt", BOTH, read_flag, AT(cache_prompt)},

    {"prompt", .endpoints = TEXT},
    {"messages", .endpoints = CHAT},
    {"chat_template_kwargs", .endpoints = CHAT},
    {"reasoning_effort", .endpoints = CHAT},
    {"model", .endpoints = BOTH},
    {"user", .endpoints = BOTH},
    {"metadata", .endpoints = BOTH},
    {"parallel_tool_calls", .endpoints = CHAT},
    {"prompt_cache_key", .endpoints = CHAT},
    {"prompt_cache_retention", .endpoints = CHAT},
    {"safety_identifier", .endpoints = CHAT},
    {"service_tier", .endpoints = CHAT},
};

static bool is_known(const char *name, enum endpoint endpoint)
{
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        if ((fields[i].endpoints & endpoint) && strcmp(fields[i].name, name) == 0)
            return true;
    return false;
}

/* A null is as good as absent. */
static bool read_fields(struct params *params, json_t *body, struct problem *problem)
{
    for (const struct field *field = fields; field < fields + COUNT_OF(fields); field++) {
        json_t *value = member(body, field->name);
        if (value && field->read && (field->endpoints & params->endpoint) &&
            !field->read(params, field, value, problem))
            return false;
    }
    for (void *at = json_object_iter(body); at; at = json_object_iter_next(body, at)) {
        const char *name = json_object_iter_key(at);
        if (member(body, name) && !is_known(name, params->endpoint))
            return REFUSE(problem, MHD_HTTP_BAD_REQUEST, "unknown_parameter", name,
                          "'%.60s' is not a parameter of this endpoint", name);
    }
    return params->logprobs || !params->likeliest ||
           INVALID(problem, "top_logprobs", "'top_logprobs' needs 'logprobs' to be true");
}

static json_t *parse_body(const char *text, size_t size, struct problem *problem)
{
    /* Some editors begin a file with a byte order mark. */
    size_t start = size >= 3 && memcmp(text, "\ufeff", 3) == 0 ? 3 : 0;
    json_error_t error;
    json_t *body = json_loadb(text + start, size - start, JSON_ALLOW_NUL, &error);
    if (!body)
        problem_set(problem, MHD_HTTP_BAD_REQUEST, "invalid_json", NULL, "the body is not valid JSON: line %d: %s",
                    error.line, error.text);
    else if (!json_is_object(body))
        problem_set(problem, MHD_HTTP_BAD_REQUEST, "invalid_json", NULL, "the body must be a JSON object");
    return body;
}

static bool check_biases(const struct params *params, struct problem *problem)
{
    return params->bias_count * choice_count(params) <= MAX_BIASES ||
           INVALID(problem, "logit_bias",
                   "'logit_bias' has %zu tokens for each of %u choices, and the limit is %d in all", params->bias_count,
                   choice_count(params), MAX_BIASES);
}

static bool read_body(struct params *params, const struct served_model *model, const struct bytes *body,
                      struct problem *problem)
{
    json_t *object = parse_body(body->data ? body->data : "", body->size, problem);
    if (params->endpoint == BOTH)
        params->endpoint = member(object, "messages") ? CHAT : TEXT;

    /* OpenAI's defaults. */
    params->n = 1;
    params->max_tokens = params->endpoint == TEXT ? TEXT_MAX_TOKENS : 0;
    params->cache_prompt = true;
    params->sampler.size = sizeof params->sampler;
    params->sampler.temperature = params->sampler.top_p = 1;

    bool success = json_is_object(object) && read_fields(params, object, problem) &&
                   read_prompts(params, model, object, problem) && check_biases(params, problem);
    json_decref(object);
    return success;
}

/* Parsing and tokenizing may take a hundred times a body's size, so large ones take turns. */
bool params_read(struct params *params, const struct served_model *model, const struct bytes *body,
                 struct problem *problem)
{
    static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
    if (body->size < LARGE_BODY)
        return read_body(params, model, body, problem);
    pthread_mutex_lock(&turn);
    bool success = read_body(params, model, body, problem);
    malloc_trim(0); /* or each thread's arena keeps that much */
    pthread_mutex_unlock(&turn);
    return success;
}

void params_clear(struct params *params)
{
    for (size_t i = 0; i < params->prompt_count; i++)
        free(params->prompts[i].tokens);
    for (size_t i = 0; i < params->stop_count; i++)
        free(params->stops[i]);
    free(params->biases);
}
