/* The public face of chat templates: messages become a template's variables, and its output becomes tokens. */
#include "base/util.h"
#include "model/chat/render.h"
#include "model/tokenizer/tokenizer.h"

#include <infer/chat.h>

#include <stdlib.h>

struct infer_chat_template {
    const infer_tokenizer *tokenizer;
    locale_t locale;    /* numbers and dates must not follow the program's */
    struct text source; /* only while it is parsed */
    struct sandbox box;
    const struct node *statements;
};

static void parse(struct sandbox *box, void *user)
{
    infer_chat_template *chat = user;
    chat->statements = parse_template(box, chat->source);
}

infer_status infer_chat_template_create(const infer_tokenizer *tokenizer, const char *source,
                                        infer_chat_template **chat)
{
    if (!tokenizer || !chat)
        return FAIL(INFER_ERROR_ARGUMENT, "a chat template needs a tokenizer and a place for the result");
    *chat = NULL;
    if (!source && !tokenizer->chat_template)
        return FAIL(INFER_ERROR_UNSUPPORTED, "the model has no chat template: no string 'tokenizer.chat_template'");
    struct text text = text_of(source ? source : tokenizer->chat_template);
    if (text.size > INFER_MAX_CHAT_TEMPLATE)
        return FAIL(INFER_ERROR_LIMIT, "the chat template is longer than the limit, %d bytes", INFER_MAX_CHAT_TEMPLATE);
    infer_chat_template *created = malloc(sizeof *created);
    if (!created)
        return FAIL_NO_MEMORY();
    /* On a host without this locale, only ASCII letters have a case. */
    locale_t locale = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
    *created = (infer_chat_template){tokenizer, locale ? locale : newlocale(LC_ALL_MASK, "C", NULL), text,
                                     .box.subject = "chat template"};
    infer_status status = sandbox_run(&created->box, created->locale, parse, created);
    if (status == INFER_OK)
        *chat = created;
    else
        infer_chat_template_free(created);
    return status;
}

void infer_chat_template_free(infer_chat_template *chat)
{
    if (!chat)
        return;
    sandbox_release(&chat->box);
    freelocale(chat->locale);
    free(chat);
}

struct job {
    const infer_chat_template *chat;
    const infer_chat_message *messages;
    size_t count;
    infer_chat_options options;
    struct sandbox box;
    struct text text;
    const bool *foreign; /* for each byte of `text` */
};

static void set(struct sandbox *box, struct value *dict, const char *key, struct value value)
{
    dict_set(box, dict, STRING_OF(box, key), value);
}

static void set_from_json(struct sandbox *box, struct value *dict, const char *subject, const char *json)
{
    box->subject = subject;
    struct value object = json ? parse_json_object(box, text_of(json)) : EMPTY(DICT);
    for (size_t i = 0; i < object.size; i += 2)
        dict_set(box, dict, object.items[i], object.items[i + 1]);
    box->line = 0;
}

/* Some templates spell a control token as "<|" + role + "|>". So the usual roles count as the template's own text. */
static character mark_of_role(const char *role)
{
    static const char *const usual[] = {"system", "developer", "user", "assistant", "tool"};
    for (size_t i = 0; i < COUNT_OF(usual); i++)
        if (strcmp(role, usual[i]) == 0)
            return 0;
    return FOREIGN;
}

static struct value read_message(struct sandbox *box, const infer_chat_message *message)
{
    if (!message->role)
        RUN_ERROR(box, "a message has no role");
    struct value dict = EMPTY(DICT);
    set(box, &dict, "role", string_from(box, text_of(message->role), mark_of_role(message->role)));
    if (message->content)
        set(box, &dict, "content", string_from(box, text_of(message->content), FOREIGN));
    set_from_json(box, &dict, "a message's fields", message->fields);
    return dict;
}

static void set_token(struct job *job, struct value *variables, const char *name, infer_token token)
{
    if (token != INFER_NO_TOKEN)
        set(&job->box, variables, name, string_from(&job->box, job->chat->tokenizer->vocab.tokens[token].spelling, 0));
}

/* The variables are those of transformers' apply_chat_template(). */
static void run(struct sandbox *box, void *user)
{
    struct job *job = user;
    struct value variables = EMPTY(DICT), messages = EMPTY(LIST);
    for (size_t i = 0; i < job->count; i++)
        append_item(box, &messages, read_message(box, &job->messages[i]));
    set(box, &variables, "add_generation_prompt", BOOLEAN_OF(true));
    set(box, &variables, "tools", EMPTY(NONE));
    set(box, &variables, "documents", EMPTY(NONE));
    set_token(job, &variables, "bos_token", job->chat->tokenizer->bos);
    set_token(job, &variables, "eos_token", job->chat->tokenizer->eos);
    set_from_json(box, &variables, "the chat template's variables", job->options.variables);
    set(box, &variables, "messages", messages);

    box->subject = "chat template";
    job->text = string_to_utf8(box, render(box, job->chat->statements, variables), &job->foreign);
}

/* Release the job's sandbox whether this fails or not. */
static infer_status run_job(struct job *job, const infer_chat_options *options)
{
    if (!job->chat || (!job->messages && job->count))
        return FAIL(INFER_ERROR_ARGUMENT, "the chat template or the messages are NULL");
    TRY(sized_read(&job->options, sizeof job->options, options));
    job->box.subject = "the conversation";
    return sandbox_run(&job->box, job->chat->locale, run, job);
}

infer_status infer_chat_render(const infer_chat_template *chat, const infer_chat_message *messages, size_t count,
                               const infer_chat_options *options, char **text, size_t *size)
{
    if (!text || !size)
        return FAIL(INFER_ERROR_ARGUMENT, "rendering a chat needs places for the result");
    struct job job = {chat, messages, count, .options = INFER_CHAT_OPTIONS_INIT};
    infer_status status = run_job(&job, options);
    *size = job.text.size;
    *text = job.text.data ? malloc(*size + 1) : NULL;
    if (*text)
        memcpy(*text, job.text.data, *size + 1);
    sandbox_release(&job.box);
    return status == INFER_OK && !*text ? FAIL_NO_MEMORY() : status;
}

infer_status infer_chat_encode(const infer_chat_template *chat, const infer_chat_message *messages, size_t count,
                               const infer_chat_options *options, infer_token **tokens, size_t *token_count)
{
    if (!tokens || !token_count)
        return FAIL(INFER_ERROR_ARGUMENT, "encoding a chat needs places for the result");
    *tokens = NULL;
    *token_count = 0;
    struct job job = {chat, messages, count, .options = INFER_CHAT_OPTIONS_INIT};
    infer_status status = run_job(&job, options);
    if (status == INFER_OK)
        status = tokenizer_encode(chat->tokenizer, job.text, job.foreign, INFER_ENCODE_BOS | INFER_ENCODE_CONTROL,
                                  tokens, token_count);
    sandbox_release(&job.box);
    /* Most templates write the first token themselves. */
    if (*token_count > 1 && chat->tokenizer->wants_bos && (*tokens)[1] == (*tokens)[0])
        memmove(*tokens, *tokens + 1, --*token_count * sizeof **tokens);
    return status;
}
