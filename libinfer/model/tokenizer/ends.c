#include "model/tokenizer/ends.h"

#include "base/error.h"
#include "base/util.h"

static const char *const keys[] = {
    "tokenizer.ggml.eot_token_id",     "tokenizer.ggml.eom_token_id",     "tokenizer.ggml.fim_pad_token_id",
    "tokenizer.ggml.fim_rep_token_id", "tokenizer.ggml.fim_sep_token_id",
};

/* Files often do not say that these end a turn, or a file when code is filled in. */
static const char *const spellings[] = {
    "</s>",
    "<eos>",
    "<EOT>",
    "_<EOT>",
    "[EOT]",
    "[EOS]",
    "[e~[",
    "<|endoftext|>",
    "<|end_of_text|>",
    "<|end|>",
    "<|eot|>",
    "<|eot_id|>",
    "<|eom_id|>",
    "<|im_end|>",
    "<|ifm|im_end|>",
    "<end_of_turn>",
    "<end_of_utterance>",
    "<turn|>",
    "<|tool_response>",
    "<|return|>",
    "<|call|>",
    "<|calls|>",
    "<|flush|>",
    "<\uff5cend\u2581of\u2581sentence\uff5c>",
    "<|fim_pad|>",
    "<fim-pad>",
    "<fim_pad>",
    "<PAD>",
    "[PAD]",
    "<|fim_repo|>",
    "<|repo_name|>",
    "<fim-repo>",
    "<REPO>",
    "<reponame>",
    "<|file_sep|>",
    "<|plamo:file_separator|>",
};

/* A spelling means something else in a vocabulary that has a certain other token. */
static const struct {
    const char *spelling, *beside;
} exceptions[] = {
    {"<|end|>", "<|return|>"},    /* in gpt-oss it closes a channel, and the turn goes on */
    {"<|end|>", "<|flush|>"},     /* the same in Solar Open */
    {"</s>", "<|tool_response>"}, /* in Gemma 4 it is HTML */
    {"</s>", "<|plamo:eos|>"},
};

static bool is_exception(const struct vocab *vocab, const char *spelling)
{
    for (size_t i = 0; i < COUNT_OF(exceptions); i++)
        if (strcmp(spelling, exceptions[i].spelling) == 0 &&
            vocab_find(vocab, text_of(exceptions[i].beside)) != INFER_NO_TOKEN)
            return true;
    return false;
}

infer_status ends_mark(struct vocab *vocab, const struct gguf *gguf, infer_token eos)
{
    if (eos != INFER_NO_TOKEN)
        vocab->tokens[eos].is_end = true;
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        infer_token id = INFER_NO_TOKEN;
        TRY(vocab_read_id(vocab, gguf, keys[i], &id));
        if (id != INFER_NO_TOKEN)
            vocab->tokens[id].is_end = true;
    }
    for (size_t i = 0; i < COUNT_OF(spellings); i++) {
        infer_token id = vocab_find(vocab, text_of(spellings[i]));
        if (id != INFER_NO_TOKEN && !is_exception(vocab, spellings[i])) {
            vocab->tokens[id].is_end = true;
            vocab->tokens[id].type = TOKEN_CONTROL;
        }
    }
    return INFER_OK;
}
