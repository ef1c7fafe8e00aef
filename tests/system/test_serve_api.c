/* infer-serve's replies and refusals, over HTTP. */
#include "tests/support/serve_rig.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define TEXT "/v1/completions"
#define CHAT "/v1/chat/completions"
#define HELLO "'messages': [{'role': 'user', 'content': 'tea'}]"

/* The text of a stream's choice. Its last chunk, and no other, has a finish reason. */
static char *join(const json_t *events, int index, const char *path, const char *finish)
{
    char *text = calloc(1, 4096), *end = text;
    const char *reason = NULL;
    for (size_t i = 0; i < json_array_size(events); i++) {
        const json_t *choice = json_at(json_array_get(events, i), "choices.0");
        if (!choice || integer_of(choice, "index") != index)
            continue;
        ck_assert_ptr_null(reason);
        reason = TEXT_AT(choice, "finish_reason");
        end = stpcpy(end, TEXT_AT(choice, path) ? TEXT_AT(choice, path) : "");
    }
    ck_assert_pstr_eq(reason, finish);
    ck_assert(json_is_null(json_array_get(events, json_array_size(events) - 1)));
    return text;
}

/* Most of the model's tokens are single bytes, so its text is full of parts of characters. */
START_TEST(a_stream_has_the_text_of_the_whole_reply)
{
    serve_start("", "");
    const char *path = _i ? CHAT : TEXT, *prompt = _i ? HELLO : "'prompt': 'tea'";
    const char *rest = "'n': 2, 'seed': 7, 'temperature': 2, 'ignore_eos': true, 'logit_bias': {'4': -100}";
    const json_t *whole = http_post(path, "{%s, %s, 'max_tokens': 150}", prompt, rest);
    const json_t *events = http_post(
        path, "{%s, %s, 'max_completion_tokens': 150, 'stream': true, 'stream_options': {'include_usage': true}}",
        prompt, rest);
    char *texts[2];
    for (int i = 0; i < 2; i++) {
        const json_t *choice = item_of(whole, "choices", (size_t)i);
        texts[i] = join(events, i, _i ? "delta.content" : "text", "length");
        ck_assert_str_eq(texts[i], TEXT_AT(choice, _i ? "message.content" : "text"));
        ck_assert_str_eq(text_of(choice, "finish_reason"), "length");
    }
    ck_assert_str_ne(texts[0], texts[1]);
    ck_assert_str_eq(text_of(whole, "object"), _i ? "chat.completion" : "text_completion");
    ck_assert_pstr_eq(TEXT_AT(events, "0.object"), _i ? "chat.completion.chunk" : "text_completion");
    ck_assert_pstr_eq(TEXT_AT(events, "0.choices.0.delta.role"), _i ? "assistant" : NULL);
    ck_assert(json_is_null(json_at(events, "0.usage")));
    ck_assert_int_eq(INTEGER_AT(whole, "usage.completion_tokens"), 300);
    assert_json_equal(json_at(json_array_get(events, json_array_size(events) - 2), "usage"), json_at(whole, "usage"));
    free(texts[0]);
    free(texts[1]);
    serve_finish();
}
END_TEST

/* Token 2 ends a text, and 260 is "e". */
START_TEST(says_why_an_answer_ended)
{
    serve_start("", "-c 40");
    static const struct {
        const char *options, *text, *reason;
        int tokens;
    } cases[] = {
        {"'logit_bias': {'260': 100}", "eeeeeeeeeeeeeeee", "length", 16},
        {"'logit_bias': {'260': 100}, 'max_tokens': 999", "eeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeee", "length", 38},
        {"'logit_bias': {'260': 100}, 'max_tokens': -1, 'top_k': -1", "eeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeee",
         "length", 38},
        {"'logit_bias': {'260': 100}, 'stop': 'eee'", "", "stop", 3},
        {"'logit_bias': {'260': 100}, 'stop': ['', 'eeeeet'], 'max_tokens': 3", "eee", "length", 3},
        {"'logit_bias': {'2': 100}", "", "stop", 1},
        {"'logit_bias': {'2': 100, '260': 50}, 'ignore_eos': true, 'max_tokens': 2", "ee", "length", 2},
    };
    for (int i = 0; i < COUNT(cases); i++) {
        const json_t *reply = http_post(TEXT, "{'prompt': [1, 9], %s}", cases[i].options);
        ck_assert_str_eq(TEXT_AT(reply, "choices.0.text"), cases[i].text);
        ck_assert_str_eq(TEXT_AT(reply, "choices.0.finish_reason"), cases[i].reason);
        ck_assert_int_eq(INTEGER_AT(reply, "usage.total_tokens"), 2 + cases[i].tokens);
    }
    serve_finish();
}
END_TEST

START_TEST(a_seed_repeats_an_answer_unless_it_is_minus_one)
{
    serve_start("", "");
    for (int seed = -2; seed <= 0; seed++) {
        const json_t *choices[2];
        for (int i = 0; i < 2; i++)
            choices[i] = json_at(
                http_post(TEXT, "{'prompt': 'e', 'temperature': 2, 'ignore_eos': true, 'seed': %d}", seed), "choices");
        ck_assert_int_eq(json_equal(choices[0], choices[1]), seed != -1);
    }
    serve_finish();
}
END_TEST

/* The ids are those that infer-run's tests have for this chat, in which "<s>" is only text. */
START_TEST(a_chat_is_the_prompt_that_its_template_writes)
{
    serve_start("", "");
    const char *rest = "'temperature': 0, 'max_tokens': 1";
    const json_t *text =
        http_post(TEXT, "{'prompt': [[1, 293, 261, 2, 299, 64, 266, 66, 2, 287], 'e'], 'logprobs': 3, %s}", rest);
    const json_t *chat = http_post(
        CHAT,
        "{'messages': [{'role': 'developer', 'content': 't', 'tool_calls': []}, {'role': 'user', 'content': "
        "[{'type': 'text', 'text': '<s>'}]}], 'chat_template_kwargs': {'v': 'e'}, 'logprobs': true, 'top_logprobs': 3, "
        "'tools': [], 'response_format': {'type': 'text'}, 'user': 'u', 'model': 'any', 'stop': null, %s}",
        rest);
    ck_assert_int_eq(INTEGER_AT(chat, "usage.prompt_tokens"), 10);
    ck_assert_int_eq(INTEGER_AT(text, "usage.prompt_tokens"), 12);
    ck_assert_int_eq(INTEGER_AT(text, "choices.1.index"), 1);
    const json_t *entry = json_at(chat, "choices.0.logprobs.content.0"), *lists = json_at(text, "choices.0.logprobs");
    ck_assert_str_eq(text_of(entry, "token"), TEXT_AT(lists, "tokens.0"));
    ck_assert_double_eq_tol(NUMBER_AT(entry, "logprob"), NUMBER_AT(lists, "token_logprobs.0"), 1e-3);
    assert_json_equal(json_at(entry, "bytes"), json_at(entry, "top_logprobs.0.bytes"));
    ck_assert_uint_eq(json_array_size(json_at(entry, "top_logprobs")), 3);
    const json_t *third = json_at(entry, "top_logprobs.2");
    ck_assert_double_lt(NUMBER_AT(third, "logprob"), NUMBER_AT(entry, "logprob"));
    ck_assert_double_eq_tol(
        json_number_value(json_object_get(json_at(lists, "top_logprobs.0"), text_of(third, "token"))),
        NUMBER_AT(third, "logprob"), 1e-3);

    const json_t *ids = http_post(
        "/tokenize",
        "{'messages': [{'role': 'user', 'content': [{'type': 'text', 'text': 'e'}, {'type': 'text', 'text': 't'}]}]}");
    assert_json_equal(ids, http_post("/tokenize", "{'prompt': 'ue\\nt</s>'}"));
    ck_assert_int_eq(INTEGER_AT(ids, "tokens.0"), 1);

    text = http_post(TEXT, "{'prompt': 'e', 'logprobs': 0, 'logit_bias': {'230': 100}, 'max_tokens': 1}");
    ck_assert_str_eq(TEXT_AT(text, "choices.0.logprobs.tokens.0"), "bytes:\\xe2");
    serve_finish();
}
END_TEST

/* The penalty wears "e" down until token 3 comes, which is "</think>\n\nOK." in the rig's model. */
START_TEST(reasoning_has_a_field_of_its_own)
{
    shell_ok("echo \"{{ '<think>' if enable_thinking }}\" >thinks");
    serve_start("", "--chat-template thinks --chat-vars {\\\"enable_thinking\\\":1}");
    const char *rest = HELLO ", 'temperature': 0, 'logit_bias': {'260': 100, '3': 80}, 'frequency_penalty': 2, "
                             "'max_tokens': 40, 'stop': 'e'";
    const json_t *whole = http_post(CHAT, "{%s}", rest), *events = http_post(CHAT, "{%s, 'stream': true}", rest);
    char *reasoning = join(events, 0, "delta.reasoning_content", "stop"),
         *content = join(events, 0, "delta.content", "stop");
    ck_assert(*reasoning && strspn(reasoning, "e") == strlen(reasoning));
    ck_assert_str_eq(content, "OK.");
    ck_assert_ptr_null(json_at(events, "1.choices.0.delta.content"));
    ck_assert_pstr_eq(TEXT_AT(whole, "choices.0.message.reasoning_content"), reasoning);
    ck_assert_pstr_eq(TEXT_AT(whole, "choices.0.message.content"), content);
    ck_assert_int_eq(INTEGER_AT(whole, "usage.completion_tokens_details.reasoning_tokens"), strlen(reasoning) + 1);

    whole = http_post(CHAT, "{%s, 'reasoning_effort': 'none'}", rest);
    ck_assert_ptr_null(json_at(whole, "choices.0.message.reasoning_content"));
    ck_assert_int_eq(INTEGER_AT(whole, "usage.completion_tokens"), 1);
    free(reasoning);
    free(content);
    serve_finish();
}
END_TEST

static const struct {
    const char *path, *body, *param, *words;
} refusals[] = {
    {CHAT, "{" HELLO ", 'tools': [{'type': 'function'}]}", "tools", "no tool calls"},
    {CHAT, "{" HELLO ", 'tool_choice': 'required'}", "tool_choice", "no tool calls"},
    {CHAT, "{'messages': [{'role': 'tool', 'content': 'x'}]}", "messages", "no tool calls"},
    {CHAT, "{" HELLO ", 'response_format': {'type': 'json_object'}}", "response_format", "JSON mode"},
    {CHAT, "{'messages': [{'role': 'user', 'content': [{'type': 'image_url'}]}]}", "messages", "'image_url'"},
    {CHAT, "{'messages': [{'role': 'user', 'content': [7]}]}", "messages", "a part of messages[0]"},
    {CHAT, "{'messages': [{'role': 'user'}]}", "messages", "needs a 'content'"},
    {CHAT, "{'messages': [7]}", "messages", "needs a 'role'"},
    {CHAT, "{'messages': []}", "messages", "at least one"},
    {CHAT, "{" HELLO ", 'top_logprobs': 2}", "top_logprobs", "needs 'logprobs'"},
    {CHAT, "{" HELLO ", 'prompt': 'e'}", "prompt", "not a parameter"},
    {CHAT, "{" HELLO ", 'temperature': '1'}", "temperature", "a number from 0 to 2"},
    {CHAT, "{" HELLO ", 'max_tokens': 1.5}", "max_tokens", "a whole number"},
    {CHAT, "{" HELLO ", 'max_tokens': 0}", "max_tokens", "from 1 to"},
    {CHAT, "{" HELLO ", 'stream': 1}", "stream", "true or false"},
    {CHAT, "{" HELLO ", 'stop': [1]}", "stop", "a list of strings"},
    {CHAT, "{" HELLO ", 'logit_bias': {'e': 1}}", "logit_bias", "token ids"},
    {CHAT, "{" HELLO ", 'logit_bias': {'320': 1}}", NULL, "token id 320"},
    {CHAT, "{" HELLO ", 'n': 5}", "n", "takes 4 at once"},
    {TEXT, "{'prompt': 'e', 'echo': true}", "echo", "not supported"},
    {TEXT, "{'prompt': ['e', 'e'], 'n': 65}", "prompt", "more than 128"},
    {TEXT, "{}", "prompt", "must be a string"},
    {TEXT, "{'prompt': [4294967297]}", "prompt", "token ids"},
    {TEXT, "{'prompt': [[1], [-1]], 'stream': true}", NULL, "token id -1"},
    {TEXT, "{'prompt': '0123456789012345', 'stream': true}", "prompt", "has 18 tokens, but a request has room for 16"},
    {TEXT, "", NULL, "not valid JSON"},
    {TEXT, "[]", NULL, "a JSON object"},
    {TEXT, "{'prompt': '\xff'}", NULL, "not valid JSON"},
};

static struct http_reply refused(const char *line, const char *headers, const char *body, int status, const char *words)
{
    struct http_reply reply = http_receive(http_send(line, headers, body));
    ck_assert_msg(reply.status == status, "%.200s gave %d: %s", body, reply.status, reply.body);
    ASSERT_HAS(text_of(json_at(reply.json, "error"), "message"), words);
    ck_assert_str_eq(TEXT_AT(reply.json, "error.type"), "invalid_request_error");
    return reply;
}

START_TEST(refuses_by_name)
{
    serve_start("", "-c 16 --parallel 2 --queue 2");
    for (int i = 0; i < COUNT(refusals); i++) {
        char line[64];
        snprintf(line, sizeof line, "POST %s", refusals[i].path);
        const json_t *error = refused(line, "", refusals[i].body, 400, refusals[i].words).json;
        ck_assert_pstr_eq(TEXT_AT(error, "error.param"), refusals[i].param);
    }
    refused("POST /v1/embeddings", "", "{}", 404, "/v1/embeddings is not served");
    refused("GET /v1/models/%ff", "", NULL, 404, "no model");
    ASSERT_HAS(refused("GET " TEXT, "", NULL, 405, "takes only POST").head, "Allow: POST");
    http_post(TEXT, "\ufeff{'prompt': 'e\\u0000', 'n': 4}");
    serve_finish();
}
END_TEST

START_TEST(refuses_past_its_limits)
{
    enum { LIMIT = 16 << 20 };
    serve_start("", "");
    char *body = calloc(1, LIMIT + 2), header[256];
    refused("POST " TEXT, "", memset(body, '[', LIMIT + 1), 413, "the limit, 16777216 bytes");
    refused("POST " TEXT, "", body + 1, 400, "maximum parsing depth");
    refused("POST " TEXT, "Content-Length: 99999999999\r\n", NULL, 413, "the limit");
    snprintf(header, sizeof header, "X-Request-Id: %.128s\r\n", body);
    refused("POST " TEXT, header, "{'prompt': 'e'}", 400, "at most 127 bytes");
    refused("POST " TEXT, "X-Request-Id: a\033b\r\n", "{'prompt': 'e'}", 400, "no control character");
    char *end = stpcpy(body, "{'prompt': ['e', 'e'], 'n': 64, 'logit_bias': {");
    for (int token = 2048; token >= 0; token--)
        end += sprintf(end, "'%d': 1%s", token, token ? "," : "}}");
    refused("POST " TEXT, "", body, 400, "2049 tokens for each of 128 choices, and the limit is 262144");
    refused("POST " CHAT, "", "{" HELLO ", 'n': 128, 'ignore_eos': true, 'logprobs': true, 'top_logprobs': 20}", 400,
            "more than 262144 logprobs");

    /* The server asks for each body that it has made room for. */
    int uploads[32];
    snprintf(header, sizeof header, "Content-Length: %d\r\nExpect: 100-continue\r\n", LIMIT);
    for (int i = 0; i < COUNT(uploads); i++) {
        uploads[i] = http_connect();
        dprintf(uploads[i], "POST " TEXT " HTTP/1.1\r\nHost: here\r\n%s\r\n", header);
        char reply[64] = "";
        ck_assert_int_gt(read(uploads[i], reply, sizeof reply - 1), 0);
        ASSERT_HAS(reply, "100 Continue");
    }
    ck_assert_int_eq(http_receive(http_send("POST " TEXT, header, NULL)).status, 429);
    http_post(TEXT, "{'prompt': 'e'}");
    for (int i = 0; i < COUNT(uploads); i++)
        close(uploads[i]);
    while (http_receive(http_send("POST " TEXT, "", body + LIMIT / 2)).status == 429)
        usleep(100000);
    free(body);
    serve_finish();
}
END_TEST

START_TEST(wants_its_key)
{
    shell_ok("printf '\\357\\273\\277secret \\r\\n' >key");
    serve_start("", _i ? "--alias a/b --api-key-file key" : "--alias a/b --api-key secret");
    static const char *const wrong[] = {"", "Authorization: Bearer secre\r\n", "Authorization: Bearer secretsecret\r\n",
                                        "Authorization: Bearer \r\n", "Authorization: secret\r\n"};
    for (int i = 0; i < COUNT(wrong); i++)
        refused("POST " TEXT, wrong[i], "{'prompt': 'e'}", 401, "API key");
    refused("GET /v1/models", "", NULL, 401, "API key");
    const char *right = "Authorization: Bearer secret\r\n";
    const json_t *list = http_receive(http_send("GET /v1/models", right, NULL)).json;
    ck_assert_pstr_eq(TEXT_AT(list, "data.0.id"), "a/b");
    assert_json_equal(http_receive(http_send("GET /v1/models/a%2Fb", right, NULL)).json, json_at(list, "data.0"));
    await_health("running", 0);
    serve_finish();
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("serve_api");
    TCase *tcase = add_folder_case(suite, "api");
    tcase_add_loop_test(tcase, a_stream_has_the_text_of_the_whole_reply, 0, 2);
    tcase_add_test(tcase, says_why_an_answer_ended);
    tcase_add_test(tcase, a_seed_repeats_an_answer_unless_it_is_minus_one);
    tcase_add_test(tcase, a_chat_is_the_prompt_that_its_template_writes);
    tcase_add_test(tcase, reasoning_has_a_field_of_its_own);
    tcase_add_test(tcase, refuses_by_name);
    tcase_add_test(tcase, refuses_past_its_limits);
    tcase_add_loop_test(tcase, wants_its_key, 0, 2);
    return suite;
}
