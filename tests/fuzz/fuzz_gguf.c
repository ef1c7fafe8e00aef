/* Reads the input as a model file, as far as that goes without a device, and tokenizes parts of it.
 * It parses the bytes in place of a mapped file, whose end AddressSanitizer cannot see. */
#include "base/util.h"
#include "model/forward.h"
#include "model/rope.h"
#include "model/tokenizer/tokenizer.h"

#include <stdlib.h>

enum { TEXT_SIZE = 256, PADDED_SIZE = 8 << 20 };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void ignore_log(void *user, infer_log_level level, const char *message)
{
    (void)user, (void)level, (void)message;
}

static void require(bool condition)
{
    if (!condition)
        abort();
}

static void encode(const infer_tokenizer *tokenizer, const uint8_t *text, size_t size, uint32_t flags)
{
    infer_token *tokens;
    size_t count;
    require(infer_tokenizer_encode(tokenizer, (const char *)text, size, flags, &tokens, &count) ==
            tokenizer->encoder_status);
    for (size_t i = 0; i < count; i++) {
        struct text piece;
        require(infer_tokenizer_decode(tokenizer, tokens[i], &piece.data, &piece.size) == INFER_OK);
        hash_bytes(HASH_SEED, piece.data, piece.size); /* reads every byte */
    }
    free(tokens);
}

static void try_tokenizer(const struct gguf *gguf)
{
    infer_tokenizer *tokenizer;
    if (tokenizer_create(gguf, &tokenizer) != INFER_OK)
        return;
    const uint8_t *end = gguf->data + gguf->size;
    size_t size = MIN(gguf->size, TEXT_SIZE);
    encode(tokenizer, end - size, size, INFER_ENCODE_BOS);
    /* The list of tokens is a text that is rich in them. */
    const uint8_t *tokens = gguf_find_key(gguf, "tokenizer.ggml.tokens")->data;
    encode(tokenizer, tokens, MIN((size_t)(end - tokens), TEXT_SIZE), INFER_ENCODE_CONTROL);
    infer_tokenizer_free(tokenizer);
}

static void try_model(struct gguf *gguf)
{
    infer_model model = {.files = {gguf, 1}};
    const struct config *config = &model.config;
    if (gguf_locate_tensors(gguf) != INFER_OK || config_read(&model.files, &model.config) != INFER_OK)
        return;
    for (const struct gguf_tensor *tensor = gguf->tensors; tensor < gguf->tensors + gguf->tensor_count; tensor++)
        require(tensor->data >= gguf->data + gguf->header_size &&
                tensor->data + tensor->size <= gguf->data + gguf->size);
    if (weights_list(&model.files, &model.weights) == INFER_OK && forward_survey(&model) == INFER_OK &&
        rope_check(&config->rope[LAYER_FULL], &model.weights) == INFER_OK &&
        weights_refuse_unknown(&model.weights, config) == INFER_OK)
        for (enum layer_kind kind = 0; kind < ATTENTION_KINDS; kind++)
            rope_for_context(&config->rope[kind], &model.weights, config->context);
    weights_release(&model.weights);
}

/* The larger seeds are cut off after their headers, so that changes fall where they matter. Zeros stand for the rest.
 */
static void try_with_weights(const uint8_t *data, size_t size)
{
    static uint8_t file[PADDED_SIZE];
    size = MIN(size, sizeof file);
    struct gguf gguf;
    if (gguf_parse(&gguf, memcpy(file, data, size), sizeof file) == INFER_OK)
        try_model(&gguf);
    gguf_release(&gguf);
    memset(file, 0, size);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    infer_set_log(ignore_log, NULL);
    struct gguf gguf;
    if (gguf_parse(&gguf, data, size) == INFER_OK) {
        try_tokenizer(&gguf);
        try_model(&gguf);
        try_with_weights(data, size);
    }
    gguf_release(&gguf);
    return 0;
}
