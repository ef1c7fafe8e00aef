/* Chat templates: a model's own recipe, in Jinja, for turning a conversation into a prompt. */
#ifndef INFER_CHAT_H
#define INFER_CHAT_H

#include <infer/model.h>

/* Any number of threads may share one. */
typedef struct infer_chat_template infer_chat_template;

#define INFER_MAX_CHAT_TEMPLATE (1 << 20) /* bytes */

/* `source` is the template's text, or NULL for the one in the tokenizer's file. The tokenizer must outlive the result.
 * Bad syntax is INFER_ERROR_FORMAT, and a part of Jinja that libinfer lacks is INFER_ERROR_UNSUPPORTED. */
INFER_API infer_status infer_chat_template_create(const infer_tokenizer *tokenizer, const char *source,
                                                  infer_chat_template **chat);
INFER_API void infer_chat_template_free(infer_chat_template *chat);

/* This struct never grows: whatever else a message has goes into `fields`. */
typedef struct infer_chat_message {
    const char *role;    /* such as "system", "user" or "assistant" */
    const char *content; /* NULL for none, or where `fields` has it */
    const char *fields;  /* NULL, or a JSON object such as {"reasoning_content": "..."} */
} infer_chat_message;

typedef struct infer_chat_options {
    size_t size;
    /* NULL, or a JSON object of the template's variables, such as {"enable_thinking": false}. Unless
     * "add_generation_prompt" is false there, the prompt ends with the start of the assistant's turn. */
    const char *variables;
} infer_chat_options;

#define INFER_CHAT_OPTIONS_INIT                                                                                        \
    {                                                                                                                  \
        .size = sizeof(infer_chat_options)                                                                             \
    }

/* The prompt's tokens, with one beginning-of-text token if the model expects it. Release `*tokens` with free().
 * Only the template's own text becomes control tokens, never that of a message or a variable.
 * If the template rejects the conversation, that is INFER_ERROR_ARGUMENT. */
INFER_API infer_status infer_chat_encode(const infer_chat_template *chat, const infer_chat_message *messages,
                                         size_t count, const infer_chat_options *options, infer_token **tokens,
                                         size_t *token_count);

/* The prompt as text with a terminator, for people to read. Release `*text` with free().
 * Do not encode it: it no longer tells the template's control tokens from a message's text. */
INFER_API infer_status infer_chat_render(const infer_chat_template *chat, const infer_chat_message *messages,
                                         size_t count, const infer_chat_options *options, char **text, size_t *size);

/* Tells a reply's reasoning from its content, by markers such as "<think>". One thread at a time uses it. */
typedef struct infer_reply_parser infer_reply_parser;

/* It looks at the prompt's end, where a template may have opened the reasoning. The tokenizer must outlive it. */
INFER_API infer_status infer_reply_parser_create(const infer_tokenizer *tokenizer, const infer_token *prompt,
                                                 size_t count, infer_reply_parser **parser);
INFER_API void infer_reply_parser_free(infer_reply_parser *parser);

/* Bytes as from infer_tokenizer_decode(), which live until the parser's next call. This struct never grows. */
typedef struct infer_reply_part {
    const char *reasoning;
    size_t reasoning_size;
    const char *content;
    size_t content_size;
    bool is_reasoning; /* the token is part of the reasoning, or opens or closes it */
} infer_reply_part;

/* Leaves out the markers and the white space after them, and holds back what may become one until the `last` token.
 * An end token and INFER_NO_TOKEN add nothing. */
INFER_API infer_status infer_reply_parser_add(infer_reply_parser *parser, infer_token token, bool last,
                                              infer_reply_part *part);

#endif
