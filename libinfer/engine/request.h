/* One request, from its submission to its last output. */
#ifndef ENGINE_REQUEST_H
#define ENGINE_REQUEST_H

#include "engine/answer.h"
#include "engine/pages.h"
#include "engine/pick.h"
#include "trace/requests.h"

#include <infer/chat.h>

struct request {
    TAILQ_ENTRY(request) link;
    struct request_facts facts;
    infer_output_fn *on_output;
    void *user;
    uint64_t flags;
    uint32_t max_tokens, likeliest;
    const infer_tokenizer *tokenizer;
    infer_sampler *sampler;
    infer_reply_parser *parser; /* NULL unless it is a chat */
    struct answer answer, reasoning;
    uint32_t reasoning_tokens;
    infer_token *tokens; /* the prompt, and then the answer */
    size_t token_room;

    /* The scheduler's. A request that waits has no pages. */
    uint32_t *pages;
    uint32_t page_count;
    uint32_t computed; /* the tokens that are in the cache, or in the run being put together */
    uint32_t slot;     /* while it runs */
    uint64_t prefix;   /* that ends with the last full page of those */
};

/* What all of an engine's requests share. */
struct request_rules {
    const infer_tokenizer *tokenizer;
    infer_token *bannable; /* the tokens that end a turn, or are suppressed */
    size_t bannable_count;
    uint32_t vocabulary, longest;
};

static inline uint32_t request_length(const struct request *request)
{
    return request->facts.prompt_tokens + request->facts.generated_tokens;
}

infer_status request_create(const struct request_rules *rules, const infer_request *theirs, struct request **request);
void request_free(struct request *request);

/* Picks the next token and gives it out. Returns how the request finished, which its caller has then been told. */
infer_finish request_advance(struct request *request, const struct cut_row *row);

/* Gives the last output of a request that gets no further token. */
void request_abort(struct request *request, infer_finish finish);

#endif
