#include "examples/run/conversation.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

bool conversation_open(struct conversation *conversation, const struct options *options,
                       const infer_tokenizer *tokenizer)
{
    conversation->options = options;
    return load_chat_template(tokenizer, options->chat_template, &conversation->template) &&
           (!options->system || conversation_add(conversation, "system", options->system));
}

void conversation_close(struct conversation *conversation)
{
    for (size_t i = 0; i < conversation->count; i++)
        free((char *)conversation->messages[i].content);
    free(conversation->messages);
    infer_chat_template_free(conversation->template);
}

bool conversation_add(struct conversation *conversation, const char *role, const char *text)
{
    infer_chat_message *grown = reallocarray(conversation->messages, conversation->count + 1, sizeof *grown);
    if (!grown)
        return fail("out of memory");
    conversation->messages = grown;
    grown[conversation->count] = (infer_chat_message){role, strdup(text), NULL};
    return grown[conversation->count++].content || fail("out of memory");
}

/* The next line that is not empty, or an empty text at the end of the input. */
static bool read_line(char **text, size_t *size)
{
    do {
        if (isatty(STDIN_FILENO))
            fputs("> ", stderr);
        free(*text);
        if (!read_text("-", '\n', text, size))
            return false;
        if (*size && (*text)[*size - 1] == '\r')
            (*text)[--*size] = '\0';
    } while (*size == 0 && !feof(stdin));
    return true;
}

bool conversation_listen(struct conversation *conversation, struct prompt *prompt)
{
    const struct options *options = conversation->options;
    free(prompt->tokens);
    *prompt = (struct prompt){0};
    bool is_single = options->prompt || options->prompt_file;
    if (is_single && conversation->count > (options->system != NULL))
        return true;

    char *text = NULL;
    size_t size = 0;
    bool success = options->prompt ||
                   ((is_single ? read_text(options->prompt_file, EOF, &text, &size) : read_line(&text, &size)) &&
                    check_text("the message", text, size));
    if (success && (is_single || size)) {
        infer_chat_options chat = INFER_CHAT_OPTIONS_INIT;
        chat.variables = options->chat_variables;
        success = conversation_add(conversation, "user", options->prompt ? options->prompt : text) &&
                  ok(infer_chat_encode(conversation->template, conversation->messages, conversation->count, &chat,
                                       &prompt->tokens, &prompt->count)) &&
                  (prompt->count || fail("the chat template wrote nothing"));
    }
    free(text);
    return success;
}
