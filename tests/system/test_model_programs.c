/* infer-run, infer-bench and infer-mkmodel, as a user runs them. */
#include "tests/support/model_files.h"

#include <stdlib.h>
#include <string.h>

#define RUN "infer-run -m " MODEL " --backend cpu -t 1 "
#define CHAT                                                                                                           \
    "echo '{% for m in messages %}{{ m.role[0] + m.content }}</s>{% endfor %}{{ v }}' >chat; " RUN                     \
    "--chat --chat-template chat "
#define BENCH "infer-bench -m " MODEL " --backend cpu -t 1 "

struct command {
    const char *line;
    int status;
    const char *out; /* a part of stdout; NULL if there must be none */
    const char *err;
};

static const struct command commands[] = {
    {"infer-run --help", 0, "Usage: infer-run", ""},
    {"infer-bench -h", 0, "Usage: infer-bench", ""},
    {"infer-mkmodel --version", 0, "infer-mkmodel 0.", ""},
    {"infer-run --list-devices", 0, "cpu: ", ""},
    {"\"$(dirname \"$(command -v infer-run)\")\"/../examples/minimal-graph", 0, "1.000 -2.000 3.000 -4.000\n", ""},
    {"head -c 20000 " MODEL " >cut && printf eeta | infer-run -m cut -f - --tokenize", 0, "287 314 262\n", ""},
    {RUN "--tokens 1,2,3 -n 0 -b 2 --logits rows && wc -c <rows", 0, "6144\n", ""},
    {RUN "-p e -n 5", 0, "\n", "decode: 4 tokens"},
    {RUN "-p e -c 4", 0, "\n", "the context of 4 tokens is full"},
    {RUN "--tokens 1,2,3 -c 2", 1, NULL, "the prompt has 3 tokens, but the context holds 2"},
    {RUN "--tokens 512", 1, NULL, "token id 512 is outside the vocabulary"},
    {RUN "-f absent", 1, NULL, "absent: No such file"},
    {RUN "-f /dev/zero", 1, NULL, "longer than the limit"},
    {RUN "-p e --logits ./" MODEL, 1, NULL, "would overwrite"},
    {RUN "-p e --logits /dev/full", 1, NULL, "No space left"},
    {RUN "-p e >/dev/full", 1, NULL, "cannot write the output"},
    {"echo kept >rows; " RUN "--tokens 999999 --logits rows; cat rows", 0, "kept\n", "999999"},
    {RUN "-n 0 --logits rows && wc -c <rows", 0, "2048\n", ""},
    {RUN "-p e --tokens 1", 2, NULL, "give one prompt"},
    {RUN "--tokens 1,,2", 2, NULL, "--tokens takes a whole number"},
    {RUN "-p e -n -1", 2, NULL, "not '-1'"},
    {RUN "-p e --backend cuda", 2, NULL, "auto, vulkan or cpu"},
    {RUN "--colour", 2, NULL, "unknown option '--colour'"},
    {RUN "-p", 2, NULL, "-p needs a value"},
    {CHAT "--tokenize --system t -p '<s>' --chat-vars '{\"v\": \"e\"}'", 0, "1 293 261 2 299 64 266 66 2 287\n", ""},
    {CHAT "-n 3 -p e", 0, "\n", "decode: 2 tokens"},
    {CHAT "-n 3 -p e --chat-vars '{\"v\": \"<think>\"}' | wc -c", 0, "1\n", "decode: 2 tokens"},
    {CHAT "</dev/null", 0, NULL, ""},
    {CHAT "-c 2 -p e", 1, NULL, "but the context holds 2"},
    {CHAT "-f /dev/zero", 1, NULL, "the message is longer than the limit"},
    {CHAT "-p e --chat-vars '{v}'", 1, NULL, "expected a JSON value, not 'v'"},
    {CHAT "--chat-template absent", 1, NULL, "absent: No such file"},
    {CHAT "--chat-template " MODEL, 1, NULL, "has a NUL byte"},
    {CHAT "--tokens 1", 2, NULL, "--chat goes with neither"},
    {RUN "--chat", 1, NULL, "no chat template"},
    {RUN "--system t", 2, NULL, "need --chat"},
    {BENCH "-p 0 -n 2 -d 3 -r 1 -fa 1 -ngl 99", 0, " tg2 @ d3 |", ""},
    {BENCH "-p 0 -n 0 -pg 3,2 -r 1 -o csv", 0, ",\"3\",\"2\",\"0\",", ""},
    {BENCH "-p 0 -n 2 -d 40 -r 2 --parallel 1,10", 0, "|       10 |       tg2 @ d40 |", ""},
    {"infer-mkmodel tiny-qwen35 " MODEL " && " BENCH "-p 0 -n 2 -d 40 -ub 4 -r 1 --parallel 3", 0, "tg2 @ d40 |", ""},
    {BENCH "-p 2 -n 0 -d 95 -r 3 --parallel 3", 0, "pp2 @ d95 |", ""},
    {"infer-mkmodel tiny-qwen35 " MODEL " && " BENCH "-p 2 -n 0 -d 32 --parallel 2 >out", 1, NULL,
     "would include its depth"},
    {BENCH "-p 0 -n 0 -pg 3,2 -r 1 --parallel 3 -o jsonl", 0, "\"n_parallel\": 3", ""},
    {RUN "-p e -n 9 --min-p 1 --temp 9 >a && " RUN "-p e -n 9 | cmp - a && echo same", 0, "same", ""},
    {RUN "-p e -n 9 --presence-penalty -100 >a && " RUN "-p e -n 9 | cmp - a", 1, "differ", ""},
    {BENCH "-p 0 -n 0", 2, NULL, "nothing to measure"},
    {BENCH "-p 0 -n 1 -r 1 -ngl -1", 0, " tg1 |", ""},
    {BENCH "-p 0 -n 1 --device 0", 2, NULL, "does not go with --backend cpu"},
    {BENCH "--peaks", 2, NULL, "--peaks takes no model"},
    {"infer-bench --peaks --backend cpu", 1, NULL, "on Vulkan devices only"},
    {BENCH "-p 4-2", 2, NULL, "not '2'"},
    {"infer-mkmodel huge out", 2, NULL, "PRESET takes demo, tiny"},
    {"infer-mkmodel tiny no/such", 1, NULL, "no/such: No such file"},
    {"infer-mkmodel tiny a && infer-mkmodel --seed 2 tiny b && cmp a " MODEL " && cmp a b", 1, "differ", ""},
};

static const struct command vulkan_commands[] = {
    {"infer-run --list-devices", 0, "in use: ", ""},
    {"infer-bench --peaks --backend vulkan -o json >peaks && infer-analyze --peaks peaks "
     "\"$CHECKOUT\"/tests/data/schema-1",
     0, "the largest gains", ""},
    {RUN "--backend vulkan -p e --memory-limit 1", 1, NULL, "the weights need 1.5 MiB of device memory"},
    {RUN "--backend vulkan -p e --memory-limit 6 -c 8192", 1, NULL, "the KV cache needs 8.0 MiB"},
    {RUN "--backend vulkan --tokens $(yes 1 | head -4096 | paste -sd,) -b 4096 --memory-limit 12", 1, NULL,
     "try a smaller batch"},
};

static void check_command(const struct command *command)
{
    make_model("tiny");
    const struct shell_result *result = shell("%s", command->line);
    ck_assert_msg(result->status == command->status, "%s: status %d: %s", command->line, result->status, result->err);
    ASSERT_HAS(result->err, command->err);
    if (command->out)
        ASSERT_HAS(result->out, command->out);
    else
        ck_assert_str_eq(result->out, "");
}

START_TEST(answers_a_command)
{
    check_command(&commands[_i]);
}
END_TEST

START_TEST(answers_a_command_on_vulkan)
{
    check_command(&vulkan_commands[_i]);
}
END_TEST

START_TEST(a_seed_decides_the_text)
{
    make_model("tiny");
    shell_ok("for run in 1 1 2; do " RUN "-p e -n 20 --temp 1 --top-k 9 --ignore-eos --seed $run; done >texts");
    ck_assert_str_eq(shell_ok("wc -l <texts; uniq texts | wc -l"), "3\n2\n");
}
END_TEST

START_TEST(stops_at_the_end_of_the_text)
{
    make_model("tiny");
    /* Whichever token the model writes first becomes its end of text. */
    shell_ok(RUN "-p e -n 0 --logits rows");
    size_t size;
    float *rows = (float *)read_whole_file("rows", &size), *last = rows + size / sizeof *rows - 512;
    uint32_t best = 0;
    for (uint32_t i = 0; i < 512; i++)
        best = last[i] > last[best] ? i : best;
    free(rows);
    set_model_key("tokenizer.ggml.eos_token_id", best, NULL);
    ck_assert_str_eq(shell_ok(RUN "-p e -n 3"), "\n");
    ASSERT_HAS(shell(RUN "-p e -n 3 --ignore-eos")->err, "decode: 2 tokens");
}
END_TEST

START_TEST(continues_ids_without_a_pretokenizer)
{
    make_model("tiny-qwen2");
    shell_ok(RUN "--tokens 5,6,7 -n 4 >known");
    set_model_key("tokenizer.ggml.pre", 0, "novel");
    shell_ok(RUN "--tokens 5,6,7 -n 4 | cmp - known");
    ASSERT_HAS(shell(RUN "-p e")->err, "pre-tokenizer 'novel' is not supported");
}
END_TEST

/* The second answer is that of a new process which is given the whole conversation as a prompt. */
START_TEST(a_chat_remembers_its_turns)
{
    make_model("tiny");
    shell_ok("%s", "printf 'tea\\r\\n\\nnet' >lines; " CHAT "-n 6 <lines >answers 2>notes");
    shell_ok(RUN "-n 6 -p \"utea</s>a$(head -1 answers)</s>unet</s>\" >fresh 2>>notes && sed 1d answers | cmp - fresh");
    /* The chat's second prefill leaves out what the cache holds. */
    shell_ok("set -- $(sed -n 's/.*prefill: \\([0-9]*\\).*/\\1/p' notes) && [ $# = 3 ] && [ $(($1 + $2)) -le $3 ]");
}
END_TEST

START_TEST(benchmarks_every_combination)
{
    static const long long expected[][3] = {{2, 0, 0}, {4, 0, 0}, {0, 3, 0}, {2, 0, 5}, {4, 0, 5}, {0, 3, 5}};
    make_model("tiny");
    json_t *rows = json_loads(shell_ok(BENCH "-p '2-4*2' -n 3 -d 0,5 -r 2 -o json"), 0, NULL);
    ck_assert_uint_eq(json_array_size(rows), COUNT(expected));
    for (int i = 0; i < COUNT(expected); i++) {
        const json_t *row = json_array_get(rows, i), *times = json_object_get(row, "samples_ns");
        ck_assert_int_eq(integer_of(row, "n_prompt"), expected[i][0]);
        ck_assert_int_eq(integer_of(row, "n_gen"), expected[i][1]);
        ck_assert_int_eq(integer_of(row, "n_depth"), expected[i][2]);
        ck_assert_uint_eq(json_array_size(times), 2);
        double mean = 0;
        for (int j = 0; j < 2; j++)
            mean += 0.5e9 * (double)(expected[i][0] + expected[i][1]) / json_number_value(json_array_get(times, j));
        ck_assert_double_eq_tol(json_number_value(json_object_get(row, "avg_ts")), mean, mean * 1e-3);
    }
    json_decref(rows);
}
END_TEST

START_TEST(the_trace_has_the_phases)
{
    make_model("tiny");
    shell_ok("infer-analyze record -o trace -- " BENCH "-p 4 -n 3 -r 2");
    const json_t *summary = analyze("trace");
    ck_assert_int_eq(integer_of(phase_of(summary, "warmup"), "runs"), 2);
    ck_assert_int_eq(integer_of(phase_of(summary, "prefill"), "runs"), 2);
    ck_assert_int_eq(integer_of(phase_of(summary, "decode"), "runs"), 6);
}
END_TEST

START_TEST(parallel_sequences_share_each_run)
{
    make_model("micro");
    shell_ok("infer-analyze record -o trace -- " BENCH "-p 0 -n 3 -d 32 -r 2 --parallel 5");
    const json_t *decode = phase_of(analyze("trace"), "decode");
    ck_assert_int_eq(integer_of(decode, "runs"), 6);
    ck_assert_int_eq(integer_of(decode, "tokens"), 30);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("model_programs");
    TCase *tcase = add_folder_case(suite, "programs");
    tcase_add_loop_test(tcase, answers_a_command, 0, COUNT(commands));
    tcase_add_test(tcase, a_seed_decides_the_text);
    tcase_add_test(tcase, stops_at_the_end_of_the_text);
    tcase_add_test(tcase, continues_ids_without_a_pretokenizer);
    tcase_add_test(tcase, a_chat_remembers_its_turns);
    tcase_add_test(tcase, benchmarks_every_combination);
    tcase_add_test(tcase, the_trace_has_the_phases);
    tcase_add_test(tcase, parallel_sequences_share_each_run);
    if (vulkan_or_skip("answers_a_command_on_vulkan"))
        tcase_add_loop_test(tcase, answers_a_command_on_vulkan, 0, COUNT(vulkan_commands));
    return suite;
}
