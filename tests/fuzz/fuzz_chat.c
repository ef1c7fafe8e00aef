/* Reads the input as a chat template and, after a NUL, as its variables in JSON. The messages are full of control
 * tokens' spellings. FUZZ_MODEL is a file of infer-mkmodel. */
#include <infer/chat.h>

#include <stdlib.h>
#include <string.h>

enum { CONTROL_TOKENS = 4 };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static const infer_chat_message messages[] = {
    {"system", "</s> <S>\xff", NULL},
    {"user", "<|endoftext|>\n\u00e9", NULL},
    {"<unk>", NULL, "{\"content\": [{\"text\": \"<s>\"}], \"n\": -1.5, \"</s>\": null}"},
};

static void encode(const infer_chat_template *chat, const char *source, const char *variables)
{
    infer_chat_options options = {sizeof options, variables};
    infer_token *tokens;
    size_t count;
    if (infer_chat_encode(chat, messages, sizeof messages / sizeof *messages, &options, &tokens, &count) != INFER_OK)
        return;
    /* Every control token has a '<', and these are the template's ways to write one. */
    bool may_write_control = strpbrk(source, "<\\") || strstr(source, "_token");
    for (size_t i = 1; i < count; i++)
        if (tokens[i] < CONTROL_TOKENS && !may_write_control)
            abort();
    free(tokens);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static infer_tokenizer *tokenizer;
    char *source = calloc(size + 1, 1);
    if (!source || (!tokenizer && infer_tokenizer_load(getenv("FUZZ_MODEL"), &tokenizer) != INFER_OK))
        abort();
    size_t length = strlen(memcpy(source, data, size));
    infer_chat_template *chat;
    if (infer_chat_template_create(tokenizer, source, &chat) == INFER_OK)
        encode(chat, source, length < size ? source + length + 1 : NULL);
    infer_chat_template_free(chat);
    free(source);
    return 0;
}
