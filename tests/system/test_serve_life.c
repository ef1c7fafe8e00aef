/* infer-serve as a process: its start and end, clients that hang up or lag, and its trace. */
#include "tests/support/serve_rig.h"

#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#define COMPLETE "POST /v1/completions"
#define ENDLESS "'prompt': 'e', 'ignore_eos': true, 'max_tokens': 1000000"
#define SERVE "infer-serve -m " MODEL " --backend cpu -t 1 --port 0 "

static const struct {
    const char *line;
    int status;
    const char *words;
} failures[] = {
    {"infer-serve", 2, "name a model"},
    {SERVE "--port 65536", 2, "--port takes"},
    {SERVE "--api-key ''", 2, "is empty"},
    {"echo >key; " SERVE "--api-key-file key", 1, "has no key"},
    {SERVE "--chat-template absent", 1, "absent: No such file"},
    {SERVE "-m absent", 1, "absent"},
};

START_TEST(says_why_it_cannot_start)
{
    make_model("micro");
    const struct shell_result *result = shell("%s", failures[_i].line);
    ck_assert_int_eq(result->status, failures[_i].status);
    ASSERT_HAS(result->err, failures[_i].words);
}
END_TEST

/* The model would take hours over an endless answer. */
START_TEST(a_client_that_hangs_up_frees_its_place)
{
    serve_start("", "-c 1000000 --parallel 1 --queue 1");
    const char *body = _i ? "{" ENDLESS ", 'stream': true}" : "{" ENDLESS "}";
    int running = http_send(COMPLETE, "", body);
    await_health("running", 1);
    int waiting = http_send(COMPLETE, "", body);
    await_health("waiting", 1);
    struct http_reply full = http_receive(http_send(COMPLETE, "", body));
    ck_assert_int_eq(full.status, 429);
    ASSERT_HAS(full.head, "Retry-After: 1");
    close(waiting);
    await_health("waiting", 0);
    close(running);
    await_health("cache_tokens_used", 0);
    http_post("/v1/completions", "{'prompt': 'e', 'n': 2}");
    serve_finish();
}
END_TEST

/* Its 6 MB are more than a socket holds. */
START_TEST(a_slow_reader_holds_up_nobody)
{
    serve_start("", "--parallel 1");
    int slow = http_send("POST /v1/chat/completions", "",
                         "{'messages': [{'role': 'user', 'content': 'e'}], 'stream': true, 'ignore_eos': true, "
                         "'max_tokens': 256, 'n': 18, 'logprobs': true, 'top_logprobs': 20}");
    ck_assert_int_eq(recv(slow, &(char){0}, 1, MSG_PEEK), 1);
    http_post("/v1/completions", "{'prompt': 'e'}");
    const json_t *events = http_receive(slow).json;
    ck_assert_uint_eq(json_array_size(events), 18 * (256 + 2) + 1);
    serve_finish();
}
END_TEST

START_TEST(sigterm_lets_requests_finish)
{
    serve_start("", "-c 1000000 --parallel 1");
    int running = http_send(COMPLETE, "", "{" ENDLESS "}");
    await_health("running", 1);
    int waiting = http_send(COMPLETE, "", "{'prompt': 'e', 'ignore_eos': true}");
    await_health("waiting", 1);
    serve_signal();
    while (http_receive(http_send("GET /health", "", NULL)).status != 503)
        usleep(100000);
    close(running);
    ck_assert_int_eq(INTEGER_AT(http_receive(waiting).json, "usage.completion_tokens"), 16);
    serve_finish();
}
END_TEST

START_TEST(the_trace_agrees_with_each_reply)
{
    enum { REQUESTS = 6 };
    serve_start("infer-analyze record -o trace --", "-c 192 -b 16 --parallel 4");
    int sockets[REQUESTS];
    for (int i = 0; i < REQUESTS; i++) {
        char header[64], body[256];
        snprintf(header, sizeof header, "X-Request-Id: own-%d\r\n", i);
        snprintf(body, sizeof body, "{'prompt': 'secret%0*d', 'max_tokens': %d, 'ignore_eos': true}", 35 + i, 0,
                 60 + i);
        sockets[i] = http_send(COMPLETE, i ? header : "", body);
    }
    json_t *usages = json_object();
    for (int i = 0; i < REQUESTS; i++) {
        struct http_reply reply = http_receive(sockets[i]);
        char own[16];
        snprintf(own, sizeof own, "own-%d", i);
        const char *id = i ? own : text_of(reply.json, "id");
        ASSERT_HAS(reply.head, id);
        json_object_set(usages, id, json_at(reply.json, "usage"));
    }
    serve_finish();

    json_t *report = json_loads(shell_ok("infer-analyze requests --format json trace"), 0, NULL);
    const json_t *requests = json_object_get(report, "requests");
    ck_assert_uint_eq(json_array_size(requests), REQUESTS);
    long long cached = 0;
    for (size_t i = 0; i < REQUESTS; i++) {
        const json_t *request = json_array_get(requests, i), *usage = json_object_get(usages, text_of(request, "id"));
        ck_assert_int_eq(integer_of(request, "prompt_tokens"), integer_of(usage, "prompt_tokens"));
        ck_assert_int_eq(integer_of(request, "generated_tokens"), integer_of(usage, "completion_tokens"));
        ck_assert_int_eq(integer_of(request, "cached_tokens"),
                         INTEGER_AT(usage, "prompt_tokens_details.cached_tokens"));
        ck_assert_int_gt(integer_of(request, "first_token_ns"), integer_of(request, "queue_ns"));
        cached += integer_of(request, "cached_tokens");
    }
    ck_assert_int_gt(cached, 0);
    json_decref(report);
    json_decref(usages);
    const json_t *summary = analyze("trace"), *stalls = json_object_get(summary, "stalls");
    ck_assert_pstr_eq(TEXT_AT(summary, "contexts.0.settings.cache_tokens"), "192");
    ck_assert(json_find(stalls, "kind", "schedule") && json_find(stalls, "kind", "sample"));
    shell_ok("! grep -r secret trace");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("serve_life");
    TCase *tcase = add_folder_case(suite, "life");
    tcase_add_loop_test(tcase, says_why_it_cannot_start, 0, COUNT(failures));
    tcase_add_loop_test(tcase, a_client_that_hangs_up_frees_its_place, 0, 2);
    tcase_add_test(tcase, a_slow_reader_holds_up_nobody);
    tcase_add_test(tcase, sigterm_lets_requests_finish);
    tcase_add_test(tcase, the_trace_agrees_with_each_reply);
    return suite;
}
