/* Requests from real traces: in each output, and as the shim infers them from llama-server's calls. */
#include "tests/programs/stage.h"
#include "tracepoints/base/support.h"

/* The shim is preloaded ahead of a sanitizer. */
#define RECORD                                                                                                         \
    "ASAN_OPTIONS=\"$ASAN_OPTIONS:verify_asan_link_order=0\" infer-analyze record -o trace --format csv >/dev/null "   \
    "</dev/null "
/* The first is held up for 9 ms, in its sixth run. The last does not end. */
#define SERVE                                                                                                          \
    RECORD "-- stage context=1 plan=4 request=20,30 request=8,3 runs=5 slow=9000000 runs=30 request=5,9 runs=2"

enum { SPAN_NS = 4 * GROUP_NS, WALL_NS = SPAN_NS + SLACK_NS };

START_TEST(requests_are_listed_with_their_figures)
{
    shell_ok(SERVE);
    json_t *listed = analyze("requests trace");
    const json_t *slow = item_of(listed, "requests", 0);
    const json_t *quick = item_of(listed, "requests", 1);
    ck_assert_int_eq(integer_of(slow, "prompt_tokens"), 20);
    ck_assert_int_eq(integer_of(slow, "generated_tokens"), 30);
    ck_assert_int_eq(integer_of(slow, "queue_ns"), GAP_NS);
    ck_assert_int_eq(integer_of(slow, "first_token_ns"), GAP_NS + WALL_NS);
    ck_assert_int_eq(integer_of(slow, "token_gap_max_ns"), GAP_NS + WALL_NS + 9000000);
    ck_assert_int_eq(integer_of(quick, "token_gap_p50_ns"), GAP_NS + WALL_NS);
    ck_assert_int_eq(integer_of(slow, "device_ns") + integer_of(quick, "device_ns"), 30LL * SPAN_NS);
    ck_assert(json_is_null(json_object_get(item_of(listed, "requests", 2), "device_ns")));
    ck_assert_int_eq(integer_of(item_of(analyze("trace"), "request_totals", 0), "unfinished"), 1);

    ck_assert_str_eq(shell_ok("infer-analyze requests trace --sort gap --top 1 --format csv | cut -d, -f4,19"),
                     "request,cause\n0,\"pause\"\n");
    ASSERT_HAS(shell_ok("infer-analyze requests trace"), "a pause between two tokens +9.00 ms (run 5)");
    ASSERT_HAS(shell_ok("infer-analyze trace"), "\nrequests 3; to the first token p50 6.10 us");
    ASSERT_HAS(shell("infer-analyze requests trace --label other")->err, "no request is in the selection");
    ASSERT_HAS(shell("infer-analyze requests " FIXTURE)->err, "there is no request to list");
}
END_TEST

START_TEST(requests_are_drawn_and_their_ids_stay_text)
{
    shell_ok("STAGE_NAME='=<b>\"' " SERVE);
    ASSERT_HAS(shell_ok("infer-analyze requests trace --format csv"), "true,\"'=<b>\"\"\",");
    const char *page = shell_ok("infer-analyze report trace -o page.html && cat page.html");
    ASSERT_HAS(page, "<title>request =&lt;b&gt;&quot;: decode 9.18 ms\na pause between two tokens");
    ck_assert(!strstr(page, "=<b>"));
    json_auto_t *timeline = json_loads(shell_ok("infer-analyze export --format perfetto trace"), 0, NULL);
    const json_t *events = json_object_get(timeline, "traceEvents");
    const json_t *request = json_find(events, "name", "request =<b>\"");
    const json_t *queue = json_find(events, "name", "queue");
    ck_assert(request && queue && integer_of(request, "tid") == integer_of(queue, "tid"));
    ck_assert_int_eq(integer_of(json_object_get(request, "args"), "generated_tokens"), 3);
}
END_TEST

#define ANSWER(slot) "sample=" #slot " answer=" #slot " "

/* A line is a request's prompt, cached and generated tokens, and its end. */
static const struct {
    const char *calls;
    const char *expected;
} scenes[] = {
    /* A prompt in two batches, and one with a cached start beside it. */
    {"slots=2 take=0 cut=0,0 add=0,0,8,0 decode=0 take=1 cut=0,8 cut=1,5 add=0,8,3,1 add=1,5,2,1 decode=0 sample=0 "
     "sample=1 add=0,11,1,1 add=1,7,1,1 decode=0 " ANSWER(0) "sample=1 add=1,8,1,1 decode=0 " ANSWER(1),
     "11 0 2 finished\n7 5 3 finished\n"},
    /* Cancelled in the answer and in the prompt, and gone before any batch. */
    {"slots=1 take=0 add=0,0,4,1 decode=0 sample=0 free=0 take=0 add=0,0,4,0 decode=0 free=0 take=0 free=0",
     "4 0 1 cancelled\n 0 0 cancelled\n 0 0 unknown\n"},
    /* A batch that finds no room is tried again in halves, and then fails for good. */
    {"slots=1 take=0 add=0,0,8,1 decode=1 add=0,0,4,0 decode=0 add=0,4,4,1 decode=0 sample=0 add=0,8,1,1 decode=1 "
     "free=0",
     "8 0 1 error\n"},
    /* A slot that has no token in the first half is counted only in the second. */
    {"slots=2 take=0 take=1 add=0,0,4,1 add=1,0,4,1 decode=1 add=0,0,4,1 decode=0 sample=0 add=1,0,4,1 decode=0 "
     "sample=1 answer=0 answer=1",
     "4 0 1 finished\n4 0 1 finished\n"},
    /* Of two drafts of three tokens, two and none are accepted. */
    {"slots=1 take=0 add=0,0,4,1 decode=0 sample=0 add=0,4,4,4 decode=0 sample=0 cut=0,7 add=0,7,4,4 decode=0 sample=0 "
     "cut=0,8 answer=0",
     "4 0 5 finished\n"},
    /* Two answers to one prompt. */
    {"slots=2 take=1 take=0 add=0,0,4,1 decode=0 copy=0,1 sample=0 sample=1 add=0,4,1,1 add=1,4,1,1 decode=0 " ANSWER(0)
         ANSWER(1),
     "4 0 2 finished\n4 4 2 finished\n"},
    /* An embedding has no sampler. */
    {"slots=1 add=0,0,4,4 decode=0 add=0,4,2,2 decode=0 free=0", "6 0 0 finished\n"},
    /* Another program than a server. */
    {"add=0,0,4,1 decode=0 add=0,4,1,1 decode=0", ""},
};

START_TEST(the_shim_counts_as_the_server_does)
{
    shell_ok(RECORD "--layer -- fake-server %s", scenes[_i].calls);
    ck_assert_str_eq(
        shell_ok("infer-analyze requests trace --format csv | tail -n +2 | cut -d, -f7-9,16 | tr , ' ' | tr -d '\"'"),
        scenes[_i].expected);
}
END_TEST

START_TEST(a_prompts_arrival_is_when_it_was_tokenized)
{
    /* The first prompt of 6 is never served. The second waits for the slot, and the last was given as tokens. */
    shell_ok(RECORD
             "--layer -- fake-server slots=1 prompt=6 sleep=300 prompt=4 take=0 add=0,0,4,1 decode=0 prompt=6 "
             "sleep=40 " ANSWER(0) "take=0 add=0,0,6,1 decode=0 " ANSWER(0) "take=0 add=0,0,5,1 decode=0 " ANSWER(0));
    json_t *listed = analyze("requests trace");
    const json_t *first = item_of(listed, "requests", 0);
    const json_t *second = item_of(listed, "requests", 1);
    ck_assert(json_is_true(json_object_get(first, "inferred")));
    ck_assert_int_ge(integer_of(first, "first_token_ns"), 40000000); /* sampling is a part of it */
    ck_assert_int_eq(integer_of(second, "prompt_tokens"), 6);
    ck_assert_int_ge(integer_of(second, "queue_ns"), 40000000);
    ck_assert(json_is_null(json_object_get(item_of(listed, "requests", 2), "queue_ns")));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("requests");
    TCase *tcase = add_folder_case(suite, "requests");
    tcase_add_test(tcase, requests_are_listed_with_their_figures);
    tcase_add_test(tcase, requests_are_drawn_and_their_ids_stay_text);
    tcase_add_loop_test(tcase, the_shim_counts_as_the_server_does, 0, LENGTH_OF(scenes));
    tcase_add_test(tcase, a_prompts_arrival_is_when_it_was_tokenized);
    return suite;
}
