/* reference MODEL CONTEXT ID...: llama.cpp's logits on the CPU, a float32 row for each token, on stdout.
 * reference MODEL: the ids on which it stops generating. */
#include <llama.h>
#include <stdio.h>
#include <stdlib.h>

static void print_if_error(enum ggml_log_level level, const char *text, void *stream)
{
    if (level == GGML_LOG_LEVEL_ERROR)
        fputs(text, stream);
}

static struct llama_context *open_context(const char *path, uint32_t length)
{
    static ggml_backend_dev_t cpu_only[1];
    struct llama_model_params load = llama_model_default_params();
    load.devices = cpu_only;
    struct llama_model *model = llama_model_load_from_file(path, load);

    struct llama_context_params options = llama_context_default_params();
    options.n_ctx = options.n_batch = length;
    options.n_threads = options.n_threads_batch = 1;
    options.flash_attn_type = LLAMA_FLASH_ATTN_TYPE_DISABLED; /* its flash attention sums in F16 */
    return model ? llama_init_from_model(model, options) : NULL;
}

static int print_ends(const char *path)
{
    struct llama_model_params load = llama_model_default_params();
    load.vocab_only = true;
    struct llama_model *model = llama_model_load_from_file(path, load);
    if (!model)
        return EXIT_FAILURE;
    const struct llama_vocab *vocab = llama_model_get_vocab(model);
    for (llama_token id = 0; id < llama_vocab_n_tokens(vocab); id++)
        if (llama_vocab_is_eog(vocab, id))
            printf("%d\n", id);
    return EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
    if (argc != 2 && argc < 4) {
        fputs("usage: reference MODEL [CONTEXT ID...]\n", stderr);
        return 2;
    }
    llama_log_set(print_if_error, stderr);
    llama_backend_init();
    if (argc == 2)
        return print_ends(argv[1]);
    struct llama_context *context = open_context(argv[1], strtoul(argv[2], NULL, 10));

    int count = argc - 3;
    struct llama_batch batch = llama_batch_init(count, 0, 1);
    batch.n_tokens = count;
    for (int i = 0; i < count; i++) {
        batch.token[i] = (llama_token)strtol(argv[3 + i], NULL, 10);
        batch.pos[i] = i;
        batch.n_seq_id[i] = 1;
        batch.seq_id[i][0] = 0;
        batch.logits[i] = true;
    }
    if (!context || llama_decode(context, batch) != 0)
        return EXIT_FAILURE;
    size_t row = sizeof(float) * llama_vocab_n_tokens(llama_model_get_vocab(llama_get_model(context)));
    bool written = fwrite(llama_get_logits(context), row, count, stdout) == (size_t)count;
    return written && fflush(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
