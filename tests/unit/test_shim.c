/* The shim, linked in ahead of a library with llama.cpp's names. The test stands in for the layer's library. */
#include "tests/programs/layer/fake_llama.h"
#include "tests/support/main.h"
#include "tracepoints/shim/shim.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/wait.h>
#include <unistd.h>

static struct batch_info latest, seen;
static bool in_batch;

static bool begin_batch(const struct batch_info *info)
{
    latest = *info;
    return in_batch = true;
}

static void end_batch(bool succeeded)
{
    (void)succeeded;
    in_batch = false;
}

static void write_request(const void *context, struct request_event *event)
{
    (void)context, (void)event;
}

static void end_context(const void *context)
{
    (void)context;
}

const struct tracer *tracer_load(void)
{
    static const struct tracer tracer = {begin_batch, end_batch, .write_request = write_request,
                                         .end_context = end_context};
    return &tracer;
}

static void look(void)
{
    ck_assert(in_batch);
    seen = latest.phase ? latest : (struct batch_info){.phase = "none"};
}

/* A token is its sequence's digit, with `!` after it if it has logits. */
static const char *batch_phase(struct fake_context *context, const char *tokens)
{
    static const int32_t ids[] = {0, 1, 2};
    const int32_t *sequences[16];
    int8_t logits[16];
    int32_t count = 0;
    for (; *tokens; tokens += 1 + logits[count++]) {
        sequences[count] = &ids[*tokens - '0'];
        logits[count] = (int8_t)(tokens[1] == '!');
    }
    ck_assert_int_eq(llama_decode(context, (struct fake_batch){count, .sequences = sequences, .logits = logits}), 0);
    ck_assert_int_eq(context->evaluated, count);
    ck_assert_int_eq(seen.tokens, count);
    return seen.phase;
}

START_TEST(the_shim_tells_tokens_and_phase)
{
    struct fake_context context = {"toy 1B", .inside = look};
    ck_assert_str_eq(batch_phase(&context, "000!"), "prefill");
    ck_assert_str_eq(batch_phase(&context, "0!1!2!"), "decode");
    ck_assert_str_eq(batch_phase(&context, "0!0!0!"), "decode");
    ck_assert_str_eq(batch_phase(&context, "0!111"), "mixed");
    ck_assert_uint_eq(seen.outputs, 1);
    ck_assert_str_eq(seen.model, "toy 1B");
    ck_assert_int_eq(llama_decode(&context, (struct fake_batch){.count = 512}), 0);
    ck_assert(strcmp(seen.phase, "prefill") == 0 && seen.tokens == 512 && seen.outputs == 1);
    llama_set_warmup(&context, true);
    ck_assert(context.warming_up);
    ck_assert_str_eq(batch_phase(&context, "00!"), "warmup");
    llama_set_warmup(&context, false);
    ck_assert_str_eq(batch_phase(&context, "0!"), "decode");
    ck_assert(!in_batch);
}
END_TEST

START_TEST(the_shim_tells_the_length_of_a_lone_sequence)
{
    static const struct {
        const char *tokens;
        uint32_t length;
    } batches[] = {{"0!", 41}, {"111!", 3}, {"0!1!", 0}, {"2!", 0}, {"", 0}};
    for (size_t i = 0; i < sizeof batches / sizeof *batches; i++) {
        batch_phase(&(struct fake_context){"toy 1B", .inside = look}, batches[i].tokens);
        ck_assert_uint_eq(seen.sequence_length, batches[i].length);
    }
}
END_TEST

/* These are the calls of llama-bench. The second of its three tests is as with --no-warmup. */
START_TEST(the_warm_up_of_llama_bench_is_apart)
{
    char *programs[] = {"llama-completion", "llama-bench"};
    program_invocation_short_name = programs[_i];
    struct fake_context context = {"toy 1B", .inside = look};
    int clears = 0;
    for (int test = 0; test < 3; test++) {
        llama_memory_clear(&clears, true);
        llama_attach_threadpool(&context, NULL, NULL);
        if (test != 1) {
            ck_assert_str_eq(batch_phase(&context, "000!"), _i ? "warmup" : "prefill");
            ck_assert_str_eq(batch_phase(&context, "0!"), _i ? "warmup" : "decode");
        }
        llama_memory_clear(&clears, true);
        ck_assert_str_eq(batch_phase(&context, "000!"), "prefill");
        ck_assert_str_eq(batch_phase(&context, "0!"), "decode");
    }
    ck_assert_int_eq(clears, 6);
}
END_TEST

static void assert_processed(struct fake_opaque_batch *batch, const char *phase, uint32_t tokens, uint32_t outputs)
{
    struct fake_context context = {"toy 1B", .inside = look};
    ck_assert_int_eq(llama_process(&context, 1, batch), 0);
    ck_assert_int_eq(context.evaluated, batch->count);
    ck_assert_str_eq(seen.phase, phase);
    ck_assert_uint_eq(seen.tokens, tokens);
    ck_assert_uint_eq(seen.outputs, outputs);
    ck_assert(!in_batch);
}

START_TEST(opaque_batches_are_followed_as_they_are_filled)
{
    enum { LONG = 3000 };
    struct fake_opaque_batch prompt = {.room = LONG};
    ck_assert_ptr_eq(llama_batch_ext_init(&prompt), &prompt);
    struct fake_opaque_batch tokens = {.room = LONG};
    for (int32_t i = 0; i < LONG; i++) {
        ck_assert_int_eq(llama_batch_ext_add_token(&prompt, 0, 7), i);
        if (i < 3)
            ck_assert(llama_batch_ext_set_output_logits(&tokens, llama_batch_ext_add(&tokens, i), true));
    }
    ck_assert_int_eq(llama_batch_ext_add_token(&prompt, 0, 7), -1);
    ck_assert(llama_batch_ext_set_output_embd(&prompt, LONG - 1, true));
    ck_assert(!llama_batch_ext_set_output_logits(&prompt, LONG, true));
    ck_assert(!llama_batch_ext_set_output_logits(&prompt, -1, true));
    assert_processed(&prompt, "prefill", LONG, 1);
    assert_processed(&tokens, "decode", 3, 3);

    ck_assert_int_eq(llama_batch_ext_add_embd(&tokens, 3, (struct fake_embedding){NULL, 1, 64}), 3);
    ck_assert_uint_eq(tokens.width, 64);
    assert_processed(&tokens, "mixed", 4, 3);

    tokens.count = 0; /* as clearing does, which the shim does not see */
    llama_batch_ext_add_token(&tokens, 0, 7);
    assert_processed(&tokens, "prefill", 1, 0);
    llama_batch_ext_free(&prompt);
    llama_batch_ext_free(&tokens);
}
END_TEST

START_TEST(a_batch_that_was_not_seen_whole_is_not_described)
{
    struct fake_opaque_batch batch = {.room = 8};
    llama_batch_ext_add(&batch, 0);
    batch.count++;
    llama_batch_ext_add(&batch, 0);
    assert_processed(&batch, "none", 0, 0);

    batch.count = 0;
    llama_batch_ext_add(&batch, 0);
    llama_batch_ext_free(&batch);
    ck_assert_int_eq(batch.room, 0);
    assert_processed(&batch, "none", 0, 0);
}
END_TEST

static jmp_buf handler;

static void throw(void)
{
    longjmp(handler, 1);
}

START_TEST(a_batch_that_ends_in_an_exception_is_followed_by_the_next)
{
    if (!setjmp(handler))
        batch_phase(&(struct fake_context){"toy 1B", .inside = throw}, "000!");
    if (_i)
        assert_processed(&(struct fake_opaque_batch){0}, "none", 0, 0);
    else
        ck_assert_str_eq(batch_phase(&(struct fake_context){"toy 1B", .inside = look}, "0!"), "decode");
}
END_TEST

static atomic_bool started, stop;

static void *fill_batches(void *unused)
{
    struct fake_opaque_batch batch = {.room = 1};
    for (; !stop; started = true) {
        batch.count = 0;
        llama_batch_ext_add(&batch, 0);
    }
    llama_batch_ext_free(&batch);
    return unused;
}

START_TEST(a_child_can_fill_a_batch_whatever_another_thread_did_at_the_fork)
{
    enum { FORKS = 20, HANG_SECONDS = 60 };
    struct fake_opaque_batch batch = {.room = 2};
    llama_batch_ext_add(&batch, 0);
    pthread_t thread;
    ck_assert_int_eq(pthread_create(&thread, NULL, fill_batches, NULL), 0);
    while (!started) /* a sanitizer's allocator does not outlast a fork, and the first token allocates */
        sched_yield();
    int status = 0;
    for (int i = 0; i < FORKS && !status; i++) {
        pid_t child = fork();
        if (child == 0) {
            signal(SIGALRM, SIG_DFL);
            alarm(HANG_SECONDS);
            _exit(llama_batch_ext_add(&batch, 0) != 1);
        }
        ck_assert_int_eq(waitpid(child, &status, 0), child);
    }
    stop = true;
    pthread_join(thread, NULL);
    llama_batch_ext_free(&batch);
    ck_assert_int_eq(status, 0);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("shim");
    TCase *tcase = add_case(suite, "shim");
    tcase_add_test(tcase, the_shim_tells_tokens_and_phase);
    tcase_add_test(tcase, the_shim_tells_the_length_of_a_lone_sequence);
    tcase_add_loop_test(tcase, the_warm_up_of_llama_bench_is_apart, 0, 2);
    tcase_add_test(tcase, opaque_batches_are_followed_as_they_are_filled);
    tcase_add_test(tcase, a_batch_that_was_not_seen_whole_is_not_described);
    tcase_add_loop_test(tcase, a_batch_that_ends_in_an_exception_is_followed_by_the_next, 0, 2);
    tcase_add_test(tcase, a_child_can_fill_a_batch_whatever_another_thread_did_at_the_fork);
    return suite;
}
