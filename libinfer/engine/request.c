#include "engine/request.h"

#include "base/error.h"
#include "base/util.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    KNOWN_FLAGS = INFER_REQUEST_IGNORE_END | INFER_REQUEST_NO_REUSE | INFER_REQUEST_LOGITS | INFER_REQUEST_WARM_UP |
                  INFER_REQUEST_CHAT
};

_Static_assert(INFER_MAX_LIKELIEST <= CANDIDATES, "the likeliest tokens are among the candidates");

static infer_status check(const struct request_rules *rules, const infer_request *asked)
{
    if (!asked->prompt || !asked->prompt_count)
        return FAIL(INFER_ERROR_ARGUMENT, "the prompt has no tokens");
    if (!asked->on_output || (asked->bias_count && !asked->biases))
        return FAIL(INFER_ERROR_ARGUMENT, "the request's callback or biases are NULL");
    if (asked->flags & ~(uint64_t)KNOWN_FLAGS)
        return FAIL(INFER_ERROR_UNSUPPORTED, "a flag is set that libinfer %s does not have", infer_version());
    if (asked->likeliest > INFER_MAX_LIKELIEST)
        return FAIL(INFER_ERROR_ARGUMENT, "at most the %d likeliest tokens can be listed", INFER_MAX_LIKELIEST);
    if (asked->id && strnlen(asked->id, INFER_MAX_LABEL) == INFER_MAX_LABEL)
        return FAIL(INFER_ERROR_ARGUMENT, "a request's id has at most %d bytes", INFER_MAX_LABEL - 1);
    if (asked->prompt_count >= rules->longest)
        return FAIL(INFER_ERROR_LIMIT,
                    "the prompt has %zu tokens, but a request has room for %" PRIu32 ", its answer included",
                    asked->prompt_count, rules->longest);
    for (size_t i = 0; i < asked->prompt_count; i++)
        if ((uint32_t)asked->prompt[i] >= rules->vocabulary)
            return FAIL(INFER_ERROR_ARGUMENT, "token id %" PRId32 " is outside the vocabulary, which has %" PRIu32,
                        asked->prompt[i], rules->vocabulary);
    return INFER_OK;
}

static infer_status set_up(struct request *request, const struct request_rules *rules, const infer_request *asked)
{
    TRY(answer_set_stops(&request->answer, asked->stops, asked->stop_count));
    if (asked->flags & INFER_REQUEST_CHAT)
        TRY(infer_reply_parser_create(rules->tokenizer, asked->prompt, asked->prompt_count, &request->parser));
    TRY(infer_sampler_create(rules->vocabulary, asked->sampler, &request->sampler));
    TRY(infer_sampler_add_prompt(request->sampler, asked->prompt, asked->prompt_count));
    for (size_t i = 0; i < asked->bias_count; i++)
        TRY(infer_sampler_bias(request->sampler, asked->biases[i].token, asked->biases[i].bias));
    for (size_t i = 0; i < rules->bannable_count; i++)
        if (asked->flags & INFER_REQUEST_IGNORE_END ||
            infer_tokenizer_is_suppressed(rules->tokenizer, rules->bannable[i]))
            TRY(infer_sampler_ban(request->sampler, rules->bannable[i]));
    TRY(ARRAY_RESERVE(request->tokens, request->token_room, asked->prompt_count));
    memcpy(request->tokens, asked->prompt, asked->prompt_count * sizeof *asked->prompt);
    /* Room for all the pages that it can come to have, so that scheduling cannot fail. */
    request->pages =
        reallocarray(NULL, div_up(asked->prompt_count + request->max_tokens, PAGE_TOKENS), sizeof(uint32_t));
    return request->pages ? INFER_OK : FAIL_NO_MEMORY();
}

infer_status request_create(const struct request_rules *rules, const infer_request *theirs, struct request **request)
{
    infer_request asked = INFER_REQUEST_INIT;
    TRY(sized_read(&asked, sizeof asked, theirs));
    TRY(check(rules, &asked));
    struct request *created = malloc(sizeof *created);
    if (!created)
        return FAIL_NO_MEMORY();
    uint32_t room = rules->longest - (uint32_t)asked.prompt_count;
    uint64_t now = now_ns();
    *created = (struct request){
        .facts.arrived_ns = asked.arrived_ns ? MIN(asked.arrived_ns, now) : now,
        .facts.prompt_tokens = (uint32_t)asked.prompt_count,
        .facts.hidden = asked.flags & INFER_REQUEST_WARM_UP,
        .on_output = asked.on_output,
        .user = asked.user,
        .flags = asked.flags,
        .max_tokens = asked.max_tokens ? MIN(asked.max_tokens, room) : room,
        .likeliest = asked.likeliest,
        .tokenizer = rules->tokenizer,
    };
    if (asked.id)
        memcpy(created->facts.id, asked.id, strlen(asked.id));
    infer_status status = set_up(created, rules, &asked);
    if (status == INFER_OK)
        *request = created;
    else
        request_free(created);
    return status;
}

void request_free(struct request *request)
{
    infer_sampler_free(request->sampler);
    infer_reply_parser_free(request->parser);
    answer_clear(&request->answer);
    answer_clear(&request->reasoning);
    free(request->tokens);
    free(request->pages);
    free(request);
}

static void give(const struct request *request, infer_output *output)
{
    output->size = sizeof *output;
    output->request = request->facts.number;
    output->prompt_tokens = request->facts.prompt_tokens;
    output->cached_tokens = request->facts.cached_tokens;
    output->generated_tokens = request->facts.generated_tokens;
    output->reasoning_tokens = request->reasoning_tokens;
    request->on_output(request->user, output);
}

void request_abort(struct request *request, infer_finish finish)
{
    give(request, &(infer_output){.picked.token = INFER_NO_TOKEN, .text = "", .reasoning = "", .finish = finish});
}

/* A model may have more logits than its tokenizer has tokens. Those stand for no text. */
static infer_status decode(struct request *request, infer_token token, bool last, infer_reply_part *part)
{
    if (request->parser)
        return infer_reply_parser_add(request->parser, token, last, part);
    *part = (infer_reply_part){0};
    if (request->tokenizer && !infer_tokenizer_is_end(request->tokenizer, token))
        infer_tokenizer_decode(request->tokenizer, token, &part->content, &part->content_size);
    return INFER_OK;
}

static infer_status add_token(struct request *request, infer_token token, infer_output *output)
{
    TRY(ARRAY_RESERVE(request->tokens, request->token_room, request_length(request) + 1));
    request->tokens[request_length(request)] = token;
    bool ends = infer_tokenizer_is_end(request->tokenizer, token), stopped;
    bool full = ++request->facts.generated_tokens == request->max_tokens;

    infer_reply_part part;
    struct text text;
    TRY(decode(request, token, ends || full, &part));
    request->reasoning_tokens += part.is_reasoning;
    TRY(answer_add(&request->reasoning, (struct text){part.reasoning, part.reasoning_size}, ends || full, &text,
                   &stopped));
    output->reasoning = text.data;
    output->reasoning_size = text.size;
    TRY(answer_add(&request->answer, (struct text){part.content, part.content_size}, ends || full, &text, &stopped));
    output->text = text.data;
    output->text_size = text.size;
    output->finish = ends || stopped ? INFER_FINISH_STOP : full ? INFER_FINISH_LENGTH : INFER_FINISH_NONE;
    return INFER_OK;
}

static infer_status fill_output(struct request *request, const struct cut_row *row, infer_output *output)
{
    struct pick pick;
    TRY(pick_token(request->sampler, row, &pick));
    if (request->flags & INFER_REQUEST_LOGITS)
        TRY(row->read(row->user, &output->logits));
    output->picked = (infer_logprob){pick.token, pick.logit - row->candidates->log_total};
    return add_token(request, pick.token, output);
}

infer_finish request_advance(struct request *request, const struct cut_row *row)
{
    const struct candidates *candidates = row->candidates;
    infer_logprob likeliest[INFER_MAX_LIKELIEST];
    size_t count = 0;
    for (; count < request->likeliest && candidates->tokens[count] >= 0; count++)
        likeliest[count] =
            (infer_logprob){candidates->tokens[count], candidates->logits[count] - candidates->log_total};
    infer_output output = {.likeliest = likeliest, .likeliest_count = count};
    if (fill_output(request, row, &output) != INFER_OK) {
        request_abort(request, INFER_FINISH_ERROR);
        return INFER_FINISH_ERROR;
    }
    give(request, &output);
    return output.finish;
}
