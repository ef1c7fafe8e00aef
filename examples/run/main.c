/* infer-run: load, tokenize, prefill, and then decode a token at a time. */
#include "examples/run/conversation.h"
#include "examples/run/reply.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

struct job {
    struct options options;
    struct prompt prompt;
    struct conversation conversation;
    struct reply reply;
    infer_tokenizer *tokenizer;
    infer_device *device;
    infer_model *model;
    infer_sequence *sequence;
    infer_sampler *sampler;
    infer_model_info model_info;
    infer_sequence_info sequence_info;
    const float *logits; /* of the latest token */
    infer_token *cached; /* the tokens that the sequence holds */
    size_t cached_count;
};

static bool read_prompt(struct job *job)
{
    const struct options *options = &job->options;
    if (options->token_ids && !prompt_from_ids(options->token_ids, &job->prompt))
        return false;
    if (options->token_ids && options->predict == 0)
        return true; /* no text goes in or out, so any tokenizer will do */
    return ok(infer_tokenizer_load(options->model, &job->tokenizer)) &&
           (options->token_ids || prompt_from_text(options, job->tokenizer, &job->prompt));
}

static bool print_ids(const struct prompt *prompt)
{
    for (size_t i = 0; i < prompt->count; i++)
        printf("%s%d", i ? " " : "", prompt->tokens[i]);
    putchar('\n');
    return true;
}

static bool open_model(struct job *job)
{
    infer_device_info device = INFER_DEVICE_INFO_INIT;
    infer_model_info *model = &job->model_info;
    if (!ok(infer_device_open(&job->options.device, &job->device)) ||
        !ok(infer_device_get_info(job->device, &device)) ||
        !load_model(job->device, job->options.model, job->options.gpu_layers, &job->model) ||
        !ok(infer_model_get_info(job->model, model)))
        return false;
    if (device.backend == INFER_BACKEND_CPU)
        note("%s (%s, %s) on the CPU backend", model->name, model->architecture, model->file_type);
    else
        note("%s (%s, %s), %u of %u layers on %s", model->name, model->architecture, model->file_type,
             model->gpu_layers, model->layers, device.name);
    return true;
}

static bool open_sequence(struct job *job)
{
    infer_context_options context = INFER_CONTEXT_OPTIONS_INIT;
    context.threads = job->options.threads;
    infer_sequence_options options = INFER_SEQUENCE_OPTIONS_INIT;
    options.capacity = job->options.context;
    options.batch = job->options.batch;
    options.context = &context;
    options.cache_type = job->options.cache_type;
    if (!ok(infer_sequence_create(job->model, &options, &job->sequence)) ||
        !ok(infer_sequence_get_info(job->sequence, &job->sequence_info)))
        return false;
    job->cached = calloc(job->sequence_info.capacity, sizeof *job->cached);
    return job->cached || fail("out of memory");
}

static bool eval(struct job *job, const infer_token *tokens, size_t count, infer_phase phase)
{
    if (!ok(infer_sequence_eval(job->sequence, tokens, count, phase, INFER_LOGITS_LAST, &job->logits)))
        return false;
    memcpy(job->cached + job->cached_count, tokens, count * sizeof *tokens);
    job->cached_count += count;
    return true;
}

/* A template may rewrite earlier turns, so only what still begins the prompt is kept. The last token runs again. */
static bool keep_common_start(struct job *job)
{
    size_t same = 0;
    while (same < job->cached_count && same + 1 < job->prompt.count && job->cached[same] == job->prompt.tokens[same])
        same++;
    /* Not every model can go back that far. */
    job->cached_count = infer_sequence_truncate(job->sequence, (uint32_t)same) == INFER_OK ? same : 0;
    return ok(infer_sequence_truncate(job->sequence, (uint32_t)job->cached_count));
}

static bool prompt_fits(const struct job *job)
{
    if (job->prompt.count > job->sequence_info.capacity)
        return fail("the prompt has %zu tokens, but the context holds %u: shorten it, or raise -c (the model was "
                    "trained on %u)",
                    job->prompt.count, job->sequence_info.capacity, job->model_info.trained_context);
    return true;
}

/* Opens the file only once there are logits, so that a refused prompt leaves it as it was. */
static bool prefill_into(struct job *job, FILE **file)
{
    size_t vocabulary = job->model_info.vocabulary;
    for (size_t done = 0, count; done < job->prompt.count; done += count) {
        count =
            job->prompt.count - done < job->sequence_info.batch ? job->prompt.count - done : job->sequence_info.batch;
        const float *rows;
        if (!ok(infer_sequence_eval(job->sequence, job->prompt.tokens + done, count, INFER_PHASE_PREFILL,
                                    INFER_LOGITS_ALL, &rows)))
            return false;
        *file = *file ? *file : fopen(job->options.logits_file, "wb");
        if (!*file || fwrite(rows, vocabulary * sizeof *rows, count, *file) != count)
            return fail("%s: %s", job->options.logits_file, strerror(errno));
        job->logits = rows + (count - 1) * vocabulary;
    }
    return true;
}

static bool is_same_file(const char *a, const char *b)
{
    struct stat first, second;
    return a && stat(a, &first) == 0 && stat(b, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

static bool prefill_with_logits(struct job *job)
{
    const char *path = job->options.logits_file;
    if (is_same_file(job->options.model, path) || is_same_file(job->options.prompt_file, path))
        return fail("--logits would overwrite the input %s", path);
    FILE *file = NULL;
    bool success = prefill_into(job, &file);
    if (file && fclose(file) != 0 && success)
        return fail("%s: %s", path, strerror(errno));
    return success;
}

static void report_speed(const char *phase, size_t tokens, double start)
{
    double seconds = seconds_now() - start;
    if (tokens)
        note("%s: %zu token%s in %.1f ms, %.1f tokens/s", phase, tokens, tokens == 1 ? "" : "s", seconds * 1e3,
             (double)tokens / seconds);
}

static bool prefill(struct job *job)
{
    if (!prompt_fits(job) || !keep_common_start(job))
        return false;
    size_t count = job->prompt.count - job->cached_count;
    /* Plans and kernels are built first, so that the speed is the model's. */
    if (!job->options.logits_file && !ok(infer_sequence_prepare(job->sequence, count, INFER_LOGITS_LAST)))
        return false;
    if (job->options.predict > 1 && !ok(infer_sequence_prepare(job->sequence, 1, INFER_LOGITS_LAST)))
        return false;
    if (job->options.logits_file)
        return prefill_with_logits(job);

    double start = seconds_now();
    if (!eval(job, job->prompt.tokens + job->cached_count, count, INFER_PHASE_PREFILL))
        return false;
    report_speed("prefill", count, start);
    return true;
}

static bool open_sampler(struct job *job)
{
    if (!ok(infer_sampler_create(job->model_info.vocabulary, &job->options.sampler, &job->sampler)))
        return false;
    for (infer_token token = 0; token < (infer_token)job->model_info.vocabulary; token++) {
        bool is_ignored = job->options.ignore_eos && infer_tokenizer_is_end(job->tokenizer, token);
        if ((is_ignored || infer_tokenizer_is_suppressed(job->tokenizer, token)) &&
            !ok(infer_sampler_ban(job->sampler, token)))
            return false;
    }
    return true;
}

static bool print_token(struct job *job, infer_token token)
{
    const char *text;
    size_t size;
    if (job->options.chat)
        return reply_print(&job->reply, token);
    return ok(infer_tokenizer_decode(job->tokenizer, token, &text, &size)) && fwrite(text, 1, size, stdout) == size &&
           fflush(stdout) == 0;
}

/* The prefill's logits give the first token, so N tokens take N - 1 decodes. */
static bool generate(struct job *job)
{
    size_t room = job->sequence_info.capacity - job->prompt.count, decodes = 0;
    bool full = false;
    if (!ok(infer_sampler_add_prompt(job->sampler, job->prompt.tokens, job->prompt.count)))
        return false;
    double start = seconds_now();
    for (;; decodes++) {
        infer_token token;
        if (!ok(infer_sampler_pick(job->sampler, job->logits, &token)))
            return false;
        if (infer_tokenizer_is_end(job->tokenizer, token))
            break;
        if (!print_token(job, token))
            return false;
        if (decodes + 1 == job->options.predict)
            break;
        full = decodes == room;
        if (full)
            break;
        if (!eval(job, &token, 1, INFER_PHASE_DECODE))
            return false;
    }
    if (job->options.chat && !reply_print(&job->reply, INFER_NO_TOKEN))
        return false;
    putchar('\n');
    fflush(stdout);
    report_speed("decode", decodes, start);
    if (full)
        note("stopped early, because the context of %u tokens is full: raise -c", job->sequence_info.capacity);
    return true;
}

static bool answer(struct job *job)
{
    bool success = reply_open(&job->reply, job->tokenizer, &job->prompt) && prefill(job) &&
                   (job->options.predict == 0 || generate(job)) &&
                   conversation_add(&job->conversation, "assistant", job->reply.text);
    reply_close(&job->reply);
    return success;
}

static bool chat(struct job *job)
{
    if (!ok(infer_tokenizer_load(job->options.model, &job->tokenizer)) ||
        !conversation_open(&job->conversation, &job->options, job->tokenizer))
        return false;
    if (job->options.tokenize)
        return conversation_listen(&job->conversation, &job->prompt) && print_ids(&job->prompt);
    if (!open_model(job) || !open_sequence(job) || !open_sampler(job))
        return false;
    while (conversation_listen(&job->conversation, &job->prompt)) {
        if (job->prompt.count == 0)
            return true;
        if (!answer(job))
            return false;
    }
    return false;
}

static bool run(struct job *job)
{
    if (!read_prompt(job))
        return false;
    if (job->options.tokenize)
        return print_ids(&job->prompt);
    if (job->prompt.count == 0)
        return fail("the prompt is empty, and this model has no token to begin a text with");
    if (!open_model(job) || !open_sequence(job) || !prefill(job))
        return false;
    return job->options.predict == 0 || (open_sampler(job) && generate(job));
}

int main(int argc, char **argv)
{
    struct job job = {
        .options = parse_options(argc, argv),
        .model_info = INFER_MODEL_INFO_INIT,
        .sequence_info = INFER_SEQUENCE_INFO_INIT,
    };
    bool success = job.options.chat ? chat(&job) : run(&job);
    infer_sampler_free(job.sampler);
    infer_sequence_free(job.sequence);
    infer_model_free(job.model);
    infer_device_close(job.device);
    conversation_close(&job.conversation);
    infer_tokenizer_free(job.tokenizer);
    free(job.prompt.tokens);
    free(job.cached);
    return exit_code(success);
}
