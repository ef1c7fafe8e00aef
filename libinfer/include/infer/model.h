/* Language models in GGUF files: a tokenizer turns text into tokens, a sequence runs them through a
 * model, and a sampler picks the next token from the logits. */
#ifndef INFER_MODEL_H
#define INFER_MODEL_H

#include <infer/context.h>

/* Any number of threads may share a tokenizer or a model. */
typedef struct infer_tokenizer infer_tokenizer;
typedef struct infer_model infer_model;
/* One thread at a time uses a sequence or a sampler. */
typedef struct infer_sequence infer_sequence;
typedef struct infer_sampler infer_sampler;

typedef int32_t infer_token;

#define INFER_NO_TOKEN (-1)
#define INFER_MAX_VOCABULARY (1 << 22) /* tokens */
#define INFER_MAX_TEXT (1 << 26)       /* bytes in one call to infer_tokenizer_encode() */
#define INFER_MAX_CONTEXT (1 << 24)    /* tokens */
#define INFER_MAX_BATCH (1 << 14)      /* tokens */

/* Reads only the file's header, so it needs neither weights nor a device. What only encoding needs, such as a
 * pre-tokenizer that this version has, is not demanded here: infer_tokenizer_encode() fails without it. */
INFER_API infer_status infer_tokenizer_load(const char *path, infer_tokenizer **tokenizer);
INFER_API void infer_tokenizer_free(infer_tokenizer *tokenizer);

typedef enum infer_encode_flags {
    INFER_ENCODE_BOS = 1,     /* start with the beginning-of-text token, if the model expects one */
    INFER_ENCODE_CONTROL = 2, /* text that spells a control token, such as "<|im_start|>", becomes that token */
} infer_encode_flags;

/* `text` is any bytes, valid UTF-8 or not. Release `*tokens` with free(); it may be NULL if there are none. */
INFER_API infer_status infer_tokenizer_encode(const infer_tokenizer *tokenizer, const char *text, size_t size,
                                              uint32_t flags, infer_token **tokens, size_t *count);

/* The bytes that a token stands for: none for a control token, and maybe a part of a character.
 * They have no terminator, and live as long as the tokenizer. */
INFER_API infer_status infer_tokenizer_decode(const infer_tokenizer *tokenizer, infer_token token, const char **text,
                                              size_t *size);

/* Whether the token ends a text or a turn. */
INFER_API bool infer_tokenizer_is_end(const infer_tokenizer *tokenizer, infer_token token);

/* Whether the file says never to generate it, as Gemma 4 does of the marks of images. Ban it in your sampler; an engine
 * does that itself. */
INFER_API bool infer_tokenizer_is_suppressed(const infer_tokenizer *tokenizer, infer_token token);

/* `done` and `total` are bytes of weights. False stops the load. */
typedef bool infer_progress_fn(void *user, uint64_t done, uint64_t total);

typedef struct infer_model_options {
    size_t size;
    int32_t gpu_layers; /* the last so many layers go to a Vulkan device, and the rest stay on the CPU; -1 for all */
    infer_progress_fn *progress;
    void *progress_user;
} infer_model_options;

#define INFER_MODEL_OPTIONS_INIT                                                                                       \
    {                                                                                                                  \
        sizeof(infer_model_options), -1, NULL, NULL                                                                    \
    }

/* `path` is a GGUF file, or the first of a split one. Layers on the CPU read it through a mapping,
 * so it must not be cut short or overwritten while the model lives. */
INFER_API infer_status infer_model_load(infer_device *device, const char *path, const infer_model_options *options,
                                        infer_model **model);

/* The model lives on until its sequences are freed too. */
INFER_API void infer_model_free(infer_model *model);

/* The strings live as long as the model. */
typedef struct infer_model_info {
    size_t size;
    const char *name;
    const char *architecture;
    const char *file_type; /* what the file calls its mix of types, such as "Q4_K_M" */
    uint64_t parameters;
    uint64_t weight_bytes;
    uint32_t vocabulary; /* the length of a row of logits */
    uint32_t layers;
    uint32_t gpu_layers;
    uint32_t trained_context;
} infer_model_info;

#define INFER_MODEL_INFO_INIT                                                                                          \
    {                                                                                                                  \
        .size = sizeof(infer_model_info)                                                                               \
    }

INFER_API infer_status infer_model_get_info(const infer_model *model, infer_model_info *info);

typedef struct infer_sequence_options {
    size_t size;
    uint32_t capacity; /* the context length: the most tokens it holds. 0 for the model's own, up to 4096 */
    uint32_t batch;    /* the most tokens in one run; 0 for 512 */
    const infer_context_options *context; /* may be NULL; `model` defaults to the model's name */
    infer_type cache_type;                /* F16, or Q8_0 for about half the memory; 0 for F16 */
    uint32_t reserved;                    /* 0 */
} infer_sequence_options;

#define INFER_SEQUENCE_OPTIONS_INIT                                                                                    \
    {                                                                                                                  \
        .size = sizeof(infer_sequence_options)                                                                         \
    }

/* One text in progress: a KV cache, and a context of its own. */
INFER_API infer_status infer_sequence_create(infer_model *model, const infer_sequence_options *options,
                                             infer_sequence **sequence);
INFER_API void infer_sequence_free(infer_sequence *sequence);

typedef enum infer_logits {
    INFER_LOGITS_NONE = 0,
    INFER_LOGITS_LAST = 1, /* one row */
    INFER_LOGITS_ALL = 2,  /* a row for each token, of which there may be one batch at most */
} infer_logits;

/* Appends the tokens, a batch at a time, and blocks until the logits are in host memory. They stay
 * valid until the sequence next runs or prepares. `logits` may be NULL. On failure the sequence
 * holds what it held before; but nothing, if it could not be cut back to that. */
INFER_API infer_status infer_sequence_eval(infer_sequence *sequence, const infer_token *tokens, size_t count,
                                           infer_phase phase, infer_logits wanted, const float **logits);

/* Builds what such a call to infer_sequence_eval() needs, so that the call does not stall. */
INFER_API infer_status infer_sequence_prepare(infer_sequence *sequence, size_t count, infer_logits wanted);

/* Forgets all but the first `length` tokens. INFER_ERROR_UNSUPPORTED says that the model no longer has what it would
 * need: a recurrent one can forget only all or none, and one with both sliding and full layers is sure to go back only
 * one batch from its greatest length. A cut to 0 always works. */
INFER_API infer_status infer_sequence_truncate(infer_sequence *sequence, uint32_t length);

typedef struct infer_sequence_info {
    size_t size;
    uint32_t length;
    uint32_t capacity;
    uint32_t batch;
    uint64_t cache_bytes;
    infer_context *context; /* for its statistics and labels; the sequence owns it */
} infer_sequence_info;

#define INFER_SEQUENCE_INFO_INIT                                                                                       \
    {                                                                                                                  \
        .size = sizeof(infer_sequence_info)                                                                            \
    }

INFER_API infer_status infer_sequence_get_info(const infer_sequence *sequence, infer_sequence_info *info);

/* Logits get their penalties and biases, are divided by the temperature, and are then cut down by top_k, top_p and
 * min_p, in that order. */
typedef struct infer_sampler_options {
    size_t size;
    float temperature; /* 0 always takes the likeliest token */
    uint32_t top_k;    /* keep so many of the likeliest; 0 for all */
    float top_p;       /* keep the fewest of those that hold this share of their probability; 1 for all */
    uint64_t seed;
    float min_p;             /* keep those with at least this share of the likeliest one's probability */
    float presence_penalty;  /* is taken off the logit of each token that the sampler has picked */
    float frequency_penalty; /* likewise, once for each time */
    /* Divides a positive logit, and multiplies a negative one, of tokens picked or in the prompt. 0 or 1 for none. */
    float repetition_penalty;
} infer_sampler_options;

#define INFER_SAMPLER_OPTIONS_INIT                                                                                     \
    {                                                                                                                  \
        .size = sizeof(infer_sampler_options), .top_k = 40, .top_p = 0.95F                                             \
    }

/* For rows of `vocabulary` logits. */
INFER_API infer_status infer_sampler_create(uint32_t vocabulary, const infer_sampler_options *options,
                                            infer_sampler **sampler);
INFER_API void infer_sampler_free(infer_sampler *sampler);

/* Never picks the token from now on. */
INFER_API infer_status infer_sampler_ban(infer_sampler *sampler, infer_token token);

/* Adds to the token's logit from now on. */
INFER_API infer_status infer_sampler_bias(infer_sampler *sampler, infer_token token, float bias);

/* Tells the repetition penalty of tokens that the sampler did not pick. */
INFER_API infer_status infer_sampler_add_prompt(infer_sampler *sampler, const infer_token *tokens, size_t count);

/* Never picks a NaN or minus infinity, and fails if the row has nothing else. */
INFER_API infer_status infer_sampler_pick(infer_sampler *sampler, const float *logits, infer_token *token);

#endif
