/* An engine answers many requests at once. They share each run of the model, and a KV cache of pages. */
#ifndef INFER_ENGINE_H
#define INFER_ENGINE_H

#include <infer/model.h>

/* One thread at a time uses an engine. */
typedef struct infer_engine infer_engine;

#define INFER_MAX_PARALLEL 1024 /* requests in one run */
#define INFER_MAX_STOPS 32      /* stop strings of one request */
#define INFER_MAX_STOP 256      /* bytes of one */
#define INFER_MAX_LIKELIEST 20  /* tokens in an output's `likeliest` */

typedef struct infer_engine_options {
    size_t size;
    /* The tokens that the cache holds, in all. 0 for 4,096 for each of `parallel`, or as many as fit in half of the
     * device's free memory. */
    uint32_t capacity;
    uint32_t longest;  /* the most tokens of one request, with its answer; 0 for the model's own context length */
    uint32_t parallel; /* the most requests that run at once; 0 for 16 */
    uint32_t batch;    /* the most tokens in one run, and at least `parallel`; 0 for 512 */
    const infer_context_options *context; /* may be NULL; `model` defaults to the model's name */
    infer_type cache_type;                /* F16, or Q8_0 for about half the memory; 0 for F16 */
    uint32_t reserved;                    /* 0 */
} infer_engine_options;

#define INFER_ENGINE_OPTIONS_INIT                                                                                      \
    {                                                                                                                  \
        .size = sizeof(infer_engine_options)                                                                           \
    }

/* The tokenizer must outlive the engine. It may be NULL: then outputs have no text, and no token ends an answer. */
INFER_API infer_status infer_engine_create(infer_model *model, const infer_tokenizer *tokenizer,
                                           const infer_engine_options *options, infer_engine **engine);

/* Cancels the requests that are left. */
INFER_API void infer_engine_free(infer_engine *engine);

/* Builds every plan and kernel that a step may need, so that no request waits for one. */
INFER_API infer_status infer_engine_prepare(infer_engine *engine);

typedef enum infer_finish {
    INFER_FINISH_NONE = 0,   /* more follows */
    INFER_FINISH_STOP = 1,   /* at an end token or a stop string */
    INFER_FINISH_LENGTH = 2, /* at `max_tokens`, or the engine's `longest` */
    INFER_FINISH_CANCELLED = 3,
    INFER_FINISH_ERROR = 4, /* during the callback, infer_last_error() says why */
} infer_finish;

INFER_API const char *infer_finish_name(infer_finish finish);

/* The log of the probability that the model gave the token, before any penalty or temperature. */
typedef struct infer_logprob {
    infer_token token;
    float logprob;
} infer_logprob;

/* It and all that it points to live until the callback returns. */
typedef struct infer_output {
    size_t size;
    uint64_t request;
    infer_logprob picked; /* INFER_NO_TOKEN if the request was cancelled or failed */
    /* What the answer grew by: whole UTF-8 characters with no terminator, and U+FFFD for a byte that is part of none.
     * What may become a stop string is held back, and a stop string is left out. */
    const char *text;
    size_t text_size;
    const char *reasoning; /* likewise, with INFER_REQUEST_CHAT; stop strings do not apply to it */
    size_t reasoning_size;
    const infer_logprob *likeliest; /* the likeliest first */
    size_t likeliest_count;
    const float *logits; /* the whole row, if the request wants it */
    infer_finish finish;
    uint32_t prompt_tokens;
    uint32_t cached_tokens;    /* those of them that came from the cache */
    uint32_t generated_tokens; /* so far, an end token included */
    uint32_t reasoning_tokens; /* those of them that were reasoning */
} infer_output;

/* Gets an output for each token, and exactly one with a `finish`, which is the last. It must not call the engine. */
typedef void infer_output_fn(void *user, const infer_output *output);

typedef struct infer_bias {
    infer_token token;
    float bias; /* as for infer_sampler_bias() */
} infer_bias;

typedef enum infer_request_flags {
    INFER_REQUEST_IGNORE_END = 1, /* never pick an end token */
    INFER_REQUEST_NO_REUSE = 2,   /* neither take pages from other requests, nor leave any for them */
    INFER_REQUEST_LOGITS = 4,     /* give whole rows of logits, which is slow on a GPU */
    INFER_REQUEST_WARM_UP = 8,    /* leave it out of the trace's requests, and call its runs "warmup" */
    INFER_REQUEST_CHAT = 16,      /* the prompt is a chat: split the answer as an infer_reply_parser does */
} infer_request_flags;

/* The engine copies what it needs. */
typedef struct infer_request {
    size_t size;
    const infer_token *prompt;
    size_t prompt_count;
    infer_output_fn *on_output;
    void *user;
    const infer_sampler_options *sampler; /* may be NULL */
    const infer_bias *biases;
    size_t bias_count;
    const char *const *stops; /* UTF-8, and not empty */
    size_t stop_count;
    const char *id;      /* NULL, or its name in the trace, of under INFER_MAX_LABEL bytes */
    uint64_t arrived_ns; /* when the caller got it, by CLOCK_MONOTONIC; 0 for now */
    uint32_t max_tokens; /* 0 for no limit */
    uint32_t likeliest;  /* how many to list in each output */
    uint64_t flags;
} infer_request;

#define INFER_REQUEST_INIT                                                                                             \
    {                                                                                                                  \
        .size = sizeof(infer_request)                                                                                  \
    }

/* Puts the request at the end of the queue, and gives its number unless `number` is NULL. A prompt that leaves no room
 * for an answer is INFER_ERROR_LIMIT. After a failure there is no output. */
INFER_API infer_status infer_engine_submit(infer_engine *engine, const infer_request *request, uint64_t *number);

/* Frees the request's pages and gives its last output. Does nothing to one that has finished. */
INFER_API infer_status infer_engine_cancel(infer_engine *engine, uint64_t number);

/* One run of the model, with a token for each request that is answering and prompt tokens in the rest of the batch.
 * Blocks until the outputs have been given. `*more`, unless NULL, says whether requests are left.
 * If the run fails, the requests that were running finish with an error, and those that wait stay. */
INFER_API infer_status infer_engine_step(infer_engine *engine, bool *more);

typedef struct infer_engine_info {
    size_t size;
    uint32_t capacity; /* tokens, as are the next two */
    uint32_t used;     /* in pages that requests hold */
    uint32_t longest;
    uint32_t parallel;
    uint32_t running;
    uint32_t waiting;
    uint64_t preemptions;
    uint64_t cache_bytes;
    infer_context *context; /* for its statistics and labels; the engine owns it */
} infer_engine_info;

#define INFER_ENGINE_INFO_INIT                                                                                         \
    {                                                                                                                  \
        .size = sizeof(infer_engine_info)                                                                              \
    }

INFER_API infer_status infer_engine_get_info(const infer_engine *engine, infer_engine_info *info);

#endif
