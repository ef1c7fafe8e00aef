/* json_pack() takes each "o" even when it fails, and fails if one is NULL. So a lack of memory needs one check. */
#include "examples/serve/reply.h"

#include <math.h>

enum { LEAST_LOGPROB = -9999 }; /* as OpenAI writes what is next to impossible */

enum { MAX_WHOLE_LOGPROBS = 1 << 18 }; /* each takes about a kilobyte until the reply is sent */

void reply_clear(struct reply *reply)
{
    for (size_t i = 0; i < MAX_CHOICES; i++) {
        free(reply->choices[i].text.data);
        free(reply->choices[i].reasoning.data);
        json_decref(reply->choices[i].logprobs);
    }
}

struct spelling {
    const char *bytes;
    size_t size;
};

static struct spelling spell(const struct reply *reply, infer_token token)
{
    struct spelling spelling = {"", 0};
    infer_tokenizer_decode(reply->model->tokenizer, token, &spelling.bytes, &spelling.size);
    return spelling;
}

/* A part of a character is written as OpenAI does: "bytes:\xe2\x80". */
static json_t *token_name(struct spelling spelling)
{
    json_t *name = memchr(spelling.bytes, 0, spelling.size) ? NULL : json_stringn(spelling.bytes, spelling.size);
    if (name)
        return name;
    name = json_string("bytes:");
    for (size_t i = 0; name && i < spelling.size; i++) {
        json_t *longer = json_sprintf("%s\\x%02x", json_string_value(name), (unsigned char)spelling.bytes[i]);
        json_decref(name);
        name = longer;
    }
    return name;
}

static json_t *logprob_value(infer_logprob entry)
{
    return json_real(fmin(fmax(entry.logprob, LEAST_LOGPROB), 0));
}

static json_t *append(json_t *array, json_t *value)
{
    if (json_array_append_new(array, value) == 0)
        return array;
    json_decref(array);
    return NULL;
}

/* `likeliest` is NULL in the entries of that list itself. */
static json_t *chat_entry(const struct reply *reply, infer_logprob entry, json_t *likeliest)
{
    struct spelling spelling = spell(reply, entry.token);
    json_t *bytes = json_array();
    for (size_t i = 0; i < spelling.size; i++)
        bytes = append(bytes, json_integer((unsigned char)spelling.bytes[i]));
    return json_pack("{s:o, s:o, s:o, s:o*}", "token", token_name(spelling), "logprob", logprob_value(entry), "bytes",
                     bytes, "top_logprobs", likeliest);
}

static bool add_chat_logprobs(const struct reply *reply, struct choice *choice, const infer_output *output)
{
    json_t *likeliest = json_array();
    for (size_t i = 0; i < output->likeliest_count; i++)
        likeliest = append(likeliest, chat_entry(reply, output->likeliest[i], NULL));
    return likeliest && json_array_append_new(json_object_get(choice->logprobs, "content"),
                                              chat_entry(reply, output->picked, likeliest)) == 0;
}

/* The picked token is always listed. Of tokens with the same text, the likeliest is. */
static bool add_text_logprobs(const struct reply *reply, struct choice *choice, const infer_output *output)
{
    json_t *likeliest = json_object();
    int failed = 0;
    for (size_t i = 0; i <= output->likeliest_count; i++) {
        infer_logprob entry = i < output->likeliest_count ? output->likeliest[i] : output->picked;
        json_t *name = token_name(spell(reply, entry.token));
        if (!json_object_get(likeliest, json_string_value(name)))
            failed |= json_object_set_new(likeliest, json_string_value(name), logprob_value(entry));
        json_decref(name);
    }
    struct spelling spelling = spell(reply, output->picked.token);
    const json_t *lists = choice->logprobs;
    failed |= json_array_append_new(json_object_get(lists, "tokens"), token_name(spelling));
    failed |= json_array_append_new(json_object_get(lists, "token_logprobs"), logprob_value(output->picked));
    failed |= json_array_append_new(json_object_get(lists, "top_logprobs"), likeliest);
    failed |=
        json_array_append_new(json_object_get(lists, "text_offset"), json_integer((json_int_t)choice->characters));
    for (size_t i = 0; i < spelling.size; i++)
        choice->characters += (spelling.bytes[i] & 0xc0) != 0x80;
    return !failed;
}

static bool add_logprobs(const struct reply *reply, struct choice *choice, const infer_output *output)
{
    bool chat = reply->params->endpoint == CHAT;
    if (!choice->logprobs)
        choice->logprobs =
            chat ? json_pack("{s:[], s:n}", "content", "refusal")
                 : json_pack("{s:[], s:[], s:[], s:[]}", "tokens", "token_logprobs", "top_logprobs", "text_offset");
    if (infer_tokenizer_is_end(reply->model->tokenizer, output->picked.token))
        return choice->logprobs;
    return chat ? add_chat_logprobs(reply, choice, output) : add_text_logprobs(reply, choice, output);
}

static json_t *take_text(struct bytes *text)
{
    json_t *string = json_stringn(text->data, text->size);
    text->size = 0;
    return string;
}

/* Clients take any content in a delta for the end of the reasoning, so an empty one is left out. */
static json_t *take_message(struct choice *choice, bool is_delta)
{
    json_t *message = is_delta ? json_object() : json_pack("{s:s, s:n}", "role", "assistant", "refusal");
    bool has_reasoning = choice->reasoning.size, has_content = choice->text.size || !is_delta;
    if ((has_reasoning && json_object_set_new(message, "reasoning_content", take_text(&choice->reasoning)) != 0) ||
        (has_content && json_object_set_new(message, "content", take_text(&choice->text)) != 0)) {
        json_decref(message);
        return NULL;
    }
    return message;
}

/* Takes the choice's texts and logprobs. */
static json_t *choice_to_json(struct reply *reply, uint32_t index, infer_finish finish)
{
    struct choice *choice = &reply->choices[index];
    bool chat = reply->params->endpoint == CHAT, stream = reply->params->stream;
    const char *key = !chat ? "text" : stream ? "delta" : "message";
    json_t *content = chat ? take_message(choice, stream) : take_text(&choice->text), *logprobs = choice->logprobs;
    choice->logprobs = NULL;
    return json_pack("{s:i, s:o, s:o?, s:s?}", "index", index, key, content, "logprobs", logprobs, "finish_reason",
                     finish ? infer_finish_name(finish) : NULL);
}

/* A prompt counts once, however many choices it has. */
static json_t *usage_to_json(const struct reply *reply)
{
    json_int_t prompt = 0, cached = 0, generated = 0, reasoning = 0;
    for (uint32_t i = 0; i < choice_count(reply->params); i++) {
        const infer_output *latest = &reply->choices[i].latest;
        generated += latest->generated_tokens;
        reasoning += latest->reasoning_tokens;
        prompt += i % reply->params->n ? 0 : latest->prompt_tokens;
        cached += i % reply->params->n ? 0 : latest->cached_tokens;
    }
    return json_pack("{s:I, s:I, s:I, s:{s:I}, s:{s:I}}", "prompt_tokens", prompt, "completion_tokens", generated,
                     "total_tokens", prompt + generated, "prompt_tokens_details", "cached_tokens", cached,
                     "completion_tokens_details", "reasoning_tokens", reasoning);
}

/* Without `usage` there is no such member. */
static json_t *envelope(const struct reply *reply, json_t *choices, json_t *usage)
{
    const char *object = reply->params->endpoint == TEXT ? "text_completion"
                         : reply->params->stream         ? "chat.completion.chunk"
                                                         : "chat.completion";
    return json_pack("{s:s, s:s, s:I, s:O, s:o, s:o*}", "id", reply->id, "object", object, "created",
                     (json_int_t)reply->created, "model", reply->model->name, "choices", choices, "usage", usage);
}

json_t *reply_whole(struct reply *reply)
{
    json_t *choices = json_array();
    for (uint32_t i = 0; i < choice_count(reply->params); i++)
        choices = append(choices, choice_to_json(reply, i, reply->choices[i].latest.finish));
    return envelope(reply, choices, usage_to_json(reply));
}

json_t *prompt_to_json(const struct prompt *prompt)
{
    json_t *tokens = json_array();
    for (size_t i = 0; i < prompt->count; i++)
        tokens = append(tokens, json_integer(prompt->tokens[i]));
    return json_pack("{s:I, s:o}", "count", (json_int_t)prompt->count, "tokens", tokens);
}

static int write_json(const char *text, size_t size, void *events)
{
    return bytes_append(events, text, size) ? 0 : -1;
}

static bool append_text(struct bytes *events, const char *text)
{
    return bytes_append(events, text, strlen(text));
}

bool append_event(struct bytes *events, json_t *data)
{
    size_t before = events->size;
    bool success = append_text(events, "data: ") && json_dump_callback(data, write_json, events, JSON_STYLE) == 0 &&
                   append_text(events, "\n\n");
    if (!success)
        events->size = before;
    json_decref(data);
    return success;
}

static bool append_chunk(const struct reply *reply, json_t *choice, struct bytes *events)
{
    return append_event(events,
                        envelope(reply, json_pack("[o]", choice), reply->params->include_usage ? json_null() : NULL));
}

/* A chat's role and its finish each have a chunk of their own. */
static bool append_bare_chunk(const struct reply *reply, uint32_t index, infer_finish finish, struct bytes *events)
{
    json_t *delta = finish ? json_object() : json_pack("{s:s, s:s}", "role", "assistant", "content", "");
    return append_chunk(reply,
                        json_pack("{s:i, s:o, s:n, s:s?}", "index", index, "delta", delta, "logprobs", "finish_reason",
                                  finish ? infer_finish_name(finish) : NULL),
                        events);
}

static bool append_chunks(struct reply *reply, const struct piece *piece, struct bytes *events)
{
    const infer_output *output = &piece->output;
    bool chat = reply->params->endpoint == CHAT;
    infer_finish finish = chat ? INFER_FINISH_NONE : output->finish;
    if (chat && output->generated_tokens == 1 && !append_bare_chunk(reply, piece->choice, INFER_FINISH_NONE, events))
        return false;
    if ((output->text_size || output->reasoning_size || reply->params->logprobs || finish) &&
        !append_chunk(reply, choice_to_json(reply, piece->choice, finish), events))
        return false;
    if (chat && output->finish && !append_bare_chunk(reply, piece->choice, output->finish, events))
        return false;
    if (reply->finished < choice_count(reply->params))
        return true;
    return (!reply->params->include_usage ||
            append_event(events, envelope(reply, json_array(), usage_to_json(reply)))) &&
           append_text(events, "data: [DONE]\n\n");
}

bool reply_add(struct reply *reply, const struct piece *piece, struct bytes *events, struct problem *problem)
{
    const struct params *params = reply->params;
    const infer_output *output = &piece->output;
    reply->logprobs += params->logprobs && !params->stream ? 1 + output->likeliest_count : 0;
    if (reply->logprobs > MAX_WHOLE_LOGPROBS)
        return INVALID(problem, "logprobs", "the reply has more than %d logprobs: stream it, or ask for fewer",
                       MAX_WHOLE_LOGPROBS);
    struct choice *choice = &reply->choices[piece->choice];
    choice->latest = *output;
    reply->finished += output->finish != INFER_FINISH_NONE;
    bool added = bytes_append(&choice->text, output->text, output->text_size) &&
                 bytes_append(&choice->reasoning, output->reasoning, output->reasoning_size) &&
                 (!params->logprobs || add_logprobs(reply, choice, output)) &&
                 (!params->stream || append_chunks(reply, piece, events));
    return added || NO_MEMORY(problem);
}
