/* Chat templates. tests/data/chat-templates.txt holds variables in JSON, and then templates, each with its output.
 * `make check-peer` checks those outputs against jinja2, and runs real templates too. */
#include "tests/support/data.h"
#include "tests/support/model_files.h"

#include <infer/chat.h>

#include <limits.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    FORMAT = INFER_ERROR_FORMAT,
    UNSUPPORTED = INFER_ERROR_UNSUPPORTED,
    LIMIT = INFER_ERROR_LIMIT,
    ARGUMENT = INFER_ERROR_ARGUMENT
};
/* Ids 0 to 3 are the control tokens <unk>, <s>, </s> and <|endoftext|>. */
enum { CONTROL_TOKENS = 4 };

static const infer_chat_message hello = {"user", "Hello", NULL};
static infer_tokenizer *tokenizer;

static void load_tokenizer(void)
{
    make_model("micro");
    ASSERT_OK(infer_tokenizer_load(MODEL, &tokenizer));
}

static void free_tokenizer(void)
{
    infer_tokenizer_free(tokenizer);
}

/* `expected` is the output, or a part of the message. */
static void check_render(const char *source, const char *variables, int status, const char *expected)
{
    infer_chat_template *chat;
    char *text = NULL;
    size_t size;
    infer_status got = infer_chat_template_create(tokenizer, source, &chat);
    if (got == INFER_OK)
        got = infer_chat_render(chat, &hello, 1, &(infer_chat_options){sizeof(infer_chat_options), variables}, &text,
                                &size);
    ck_assert_msg((int)got == status, "%.300s: status %d: %s", source, got, got ? infer_last_error() : text);
    if (got == INFER_OK)
        ck_assert_str_eq(text, expected);
    else
        ASSERT_HAS(infer_last_error(), expected);
    free(text);
    infer_chat_template_free(chat);
}

static char *cut(char **rest, const char *separator)
{
    char *start = *rest, *end = strstr(start, separator);
    ck_assert_ptr_nonnull(end);
    *end = '\0';
    *rest = end + strlen(separator);
    return start;
}

START_TEST(writes_what_jinja2_writes)
{
    char path[PATH_MAX];
    size_t size, count = 0;
    snprintf(path, sizeof path, "%s/tests/data/chat-templates.txt", getenv("CHECKOUT"));
    char *file = read_whole_file(path, &size), *rest = file;
    for (const char *variables = cut(&rest, "\n====\n"); *rest; count++) {
        const char *source = cut(&rest, "\n----\n");
        check_render(source, variables, INFER_OK, cut(&rest, "\n====\n"));
    }
    ck_assert_uint_gt(count, 0);
    free(file);
    check_render("\xef\xbb\xbf  {% if true %}\r\na\r\n{% endif %}\r\nb\r\n", NULL, INFER_OK, "a\nb");
    check_render("", NULL, INFER_OK, "");
}
END_TEST

static const struct {
    const char *source, *variables;
    int status;
    const char *message;
} refusals[] = {
    {"a\n\n{% include 'x' %}", NULL, UNSUPPORTED, "line 3: the tag 'include' is not supported"},
    {"\n{{ 1|wordwrap }}", NULL, UNSUPPORTED, "line 2: the filter 'wordwrap'"},
    {"{{ 1 is odd }}", NULL, UNSUPPORTED, "the test 'odd'"},
    {"{{ [].append(1) }}", NULL, UNSUPPORTED, "the method 'append'"},
    {"{{ lipsum() }}", NULL, UNSUPPORTED, "the function 'lipsum'"},
    {"{{ [1]|join(attribute='a') }}", NULL, UNSUPPORTED, "the argument 'attribute' of 'join'"},
    {"{{ 2 ** 3 }}", NULL, UNSUPPORTED, "'**'"},
    {"{{ 1 < 2 < 3 }}", NULL, UNSUPPORTED, "a chain of comparisons"},
    {"{{ '%s' % 1 }}", NULL, UNSUPPORTED, "formatting a string"},
    {"{% for a in [1] %}{{ loop.depth }}{% endfor %}", NULL, UNSUPPORTED, "'loop.depth'"},
    {"{% if 1 %}", NULL, FORMAT, "expected 'endif', not the end"},
    {"{% for a in b %}{% endif %}", NULL, FORMAT, "expected 'endfor', not 'endif'"},
    {"{% endfor %}", NULL, FORMAT, "not 'endfor'"},
    {"{{ 'a }}", NULL, FORMAT, "a string is not closed"},
    {"{{ 1 +", NULL, FORMAT, "a '{{' is not closed"},
    {"{# a", NULL, FORMAT, "a comment is not closed"},
    {"{% break %}", NULL, FORMAT, "outside a loop"},
    {"{{ raise_exception('No ' ~ messages[0].role) }}", NULL, ARGUMENT, "No user"},
    {"{{ messages[0].name.first }}", NULL, ARGUMENT, "'name' is undefined"},
    {"{{ 'a' + 1 }}", NULL, ARGUMENT, "'+' on a string does not take an integer"},
    {"{{ 1 % 0 }}", NULL, ARGUMENT, "division by zero"},
    {"", "[1]", FORMAT, "variables, line 1: expected a JSON object"},
    {"", "{\"a\": False}", FORMAT, "expected a JSON value, not 'False'"},
    {"", "{} 1", FORMAT, "expected the end"},
    {"{{ 9223372036854775807 + 1 }}", NULL, LIMIT, "64 bits"},
    {"{{ range(100001) }}", NULL, LIMIT, "a range is longer"},
    {"{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}", NULL, LIMIT, "nests deeper"},
    {"{% set n = namespace(l=[]) %}{% for i in range(999) %}{% set n.l = [n.l] %}{% endfor %}{{ n.l }}", NULL, LIMIT,
     "nests deeper"},
    {"{% set s = 'a' * 30000 %}{% for i in range(99999) %}{{ s < s }}{% endfor %}", NULL, LIMIT, "more steps"},
    {"{{ 'a' * 9999 * 9999 }}", NULL, LIMIT, "than the limit"},
};

START_TEST(refuses_by_name)
{
    check_render(refusals[_i].source, refusals[_i].variables, refusals[_i].status, refusals[_i].message);
}
END_TEST

static char *repeat(const char *start, const char *part, size_t count)
{
    char *text = test_alloc(strlen(start) + count * strlen(part) + 1, 1), *end = stpcpy(text, start);
    while (count--)
        end = stpcpy(end, part);
    return text;
}

START_TEST(refuses_deep_nesting)
{
    static const char *const parts[][2] = {{"{{", "("},         {"{{", "not "},         {"{{", "1+"},
                                           {"{{ a", ".b"},      {"{{", "1 if a else "}, {"", "{% if 1 %}"},
                                           {"{{ 1", " is eq(1"}};
    for (int i = 0; i < COUNT(parts); i++) {
        char *start = repeat(parts[i][0], parts[i][1], 5000), *source = repeat(start, "1 }}", 1);
        check_render(source, NULL, LIMIT, "nests deeper");
        free(source);
        free(start);
    }
    char *json = repeat("{\"a\":", "[", 5000), *huge = repeat("", "a", INFER_MAX_CHAT_TEMPLATE + 1);
    check_render("", json, LIMIT, "nests deeper");
    check_render(huge, NULL, LIMIT, "longer than the limit");
    free(json);
    free(huge);
}
END_TEST

/* Copying the text at each turn would take 20 GB. */
START_TEST(a_growing_string_takes_linear_memory)
{
    check_render("{% set n = namespace(s='') %}{% for i in range(100000) %}{% set n.s = n.s + 'a' %}{% endfor %}{{ "
                 "n.s|length }}",
                 NULL, INFER_OK, "100000");
}
END_TEST

/* A digit for each control token. The first is the beginning of the text. */
static const struct {
    const char *source;
    infer_chat_message message;
    const char *controls;
} injections[] = {
    {"{{ bos_token + m.content + eos_token }}", {"user", "a</s><s><|endoftext|><unk>", NULL}, "12"},
    {"{{ m.content }}<|endoftext|>", {"user", "<s>", NULL}, "13"},
    {"<{{ m.content }}>", {"user", "/s", NULL}, "1"},
    {"<{{ m.role }}>", {"unk", NULL, NULL}, "1"},
    {".<{{ m.role[0] }}>", {"system", NULL, NULL}, "11"},
    {"{{ m.content|lower|trim|replace('x', '') }}{{ m.content.split('X')|join|reverse|reverse }}",
     {"user", "</XS>", NULL},
     "1"},
    {"{{ m }}{{ m|tojson }}{{ m|list|join }}{{ m.a }}",
     {"user", "</s>", "{\"a\": \"\\u003c/s\\u003e\", \"<unk>\": 1}"},
     "1"},
    {"{% macro f(a) %}{{ a }}{% endmacro %}{{ f(v) }}{{ '{}'.format(v) }}{{ strftime_now(v) }}",
     {"user", "", NULL},
     "1"},
};

START_TEST(only_the_template_writes_control_tokens)
{
    char *source = repeat("{% set m = messages[0] %}", injections[_i].source, 1), controls[16] = "";
    infer_chat_options options = {sizeof options, "{\"v\": \"</s>\"}"};
    infer_chat_template *chat;
    infer_token *tokens;
    size_t count;
    ASSERT_OK(infer_chat_template_create(tokenizer, source, &chat));
    ASSERT_OK(infer_chat_encode(chat, &injections[_i].message, 1, &options, &tokens, &count));
    for (size_t i = 0, used = 0; i < count && used + 1 < sizeof controls; i++)
        if (tokens[i] < CONTROL_TOKENS)
            controls[used++] = (char)('0' + tokens[i]);
    ck_assert_str_eq(controls, injections[_i].controls);
    ck_assert_uint_gt(count, strlen(controls));
    free(tokens);
    free(source);
    infer_chat_template_free(chat);
}
END_TEST

/* A word that the template and a message spell between them is encoded as one. */
START_TEST(takes_the_template_of_the_file)
{
    infer_chat_template *chat;
    ASSERT_FAILS(infer_chat_template_create(tokenizer, NULL, &chat), UNSUPPORTED, "no chat template");
    set_model_key("tokenizer.chat_template", 0, "e{{ messages[0].content }}</s>");
    infer_tokenizer_free(tokenizer);
    ASSERT_OK(infer_tokenizer_load(MODEL, &tokenizer));
    ASSERT_OK(infer_chat_template_create(tokenizer, NULL, &chat));

    infer_token *tokens, *expected;
    size_t count, expected_count;
    ASSERT_OK(infer_chat_encode(chat, &(infer_chat_message){"user", "ee\xff", NULL}, 1, NULL, &tokens, &count));
    ASSERT_OK(infer_tokenizer_encode(tokenizer, "eee\xff</s>", 8, INFER_ENCODE_BOS | INFER_ENCODE_CONTROL, &expected,
                                     &expected_count));
    ck_assert_uint_eq(count, expected_count);
    ck_assert_mem_eq(tokens, expected, count * sizeof *tokens);
    free(tokens);
    free(expected);
    infer_chat_template_free(chat);
}
END_TEST

static void *render_often(void *chat)
{
    char own[32], *text;
    size_t size;
    snprintf(own, sizeof own, "ab%d", gettid());
    bool right = true;
    for (int i = 0; right && i < 2000; i++) {
        right =
            infer_chat_render(chat, &(infer_chat_message){"user", own + 2, NULL}, 1, NULL, &text, &size) == INFER_OK &&
            strcmp(text, own) == 0;
        free(text);
    }
    return right ? chat : NULL;
}

START_TEST(threads_share_a_template)
{
    infer_chat_template *chat;
    ASSERT_OK(infer_chat_template_create(tokenizer, "{{ 'a' 'b' + messages[0].content[0] + messages[0].content[1:] }}",
                                         &chat));
    pthread_t thread;
    void *theirs;
    ck_assert_int_eq(pthread_create(&thread, NULL, render_often, chat), 0);
    ck_assert_ptr_nonnull(render_often(chat));
    ck_assert(pthread_join(thread, &theirs) == 0 && theirs);
    infer_chat_template_free(chat);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("model_chat");
    TCase *tcase = add_folder_case(suite, "chat");
    tcase_add_checked_fixture(tcase, load_tokenizer, free_tokenizer);
    tcase_add_test(tcase, writes_what_jinja2_writes);
    tcase_add_loop_test(tcase, refuses_by_name, 0, COUNT(refusals));
    tcase_add_test(tcase, refuses_deep_nesting);
    tcase_add_test(tcase, a_growing_string_takes_linear_memory);
    tcase_add_loop_test(tcase, only_the_template_writes_control_tokens, 0, COUNT(injections));
    tcase_add_test(tcase, takes_the_template_of_the_file);
    tcase_add_test(tcase, threads_share_a_template);
    return suite;
}
