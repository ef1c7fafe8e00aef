/* Telling a reply's reasoning from its content. */
#include "base/util.h"
#include "model/tokenizer/tokenizer.h"
#include "tests/support/backends.h"

#include <infer/chat.h>

#include <string.h>

/* A comma ends a token, and a caret begins a control token. */
static const struct {
    const char *prompt, *reply, *reasoning, *content;
    int reasoning_tokens;
} cases[] = {
    {"", " Hi,^<s>, <think>,x,</think>", "", " Hi <think>x</think>", 0},
    {"", "\n,<think>,\n,a <,/b\n,</think>,\n\n,c,</think>", "a </b\n", "c</think>", 5},
    {"", "<think>,\n\n,</think>,\n\n,c", "", "c", 3},
    {"", "<think>,a,^<|end|>,<,</", "a<</", "", 5},
    {"", "<,b>", "", "<b>", 0},
    {"", " ,<th", "", " <th", 0},
    {"", "                  ,<think>", "", "                  <think>", 0},
    {"^<|im_start|>,assistant\n,<think>,\n", "a,</think>,\n\nb", "a", "b", 2},
    {"<think>,\n\n,</think>,\n\n", "b", "", "b", 0},
    {"^<|assistant|>,</think>", "b", "", "b", 0},
    {"", "^[THINK],a,^[/THINK],b", "a", "b", 3},
    {"^<|turn>,model\n", "^<|channel>,thought,\n,a,^<channel|>,b", "a", "b", 4},
    {"^<|channel>,thought,\n,^<channel|>", "b", "", "b", 0},
    {"^<|start|>,assistant",
     "^<|channel|>,analysis,^<|message|>,a,^<|end|>,^<|start|>,assistant,^<|channel|>,final,^<|message|>,b", "a", "b",
     4},
    {"", "^<|channel|>,final, ,^<|constrain|>,json,^<|message|>,b", "", "b", 0},
    {"^<|channel|>,analysis,^<|message|>", "a,^<|end|>,^<|start|>", "a", "", 2},
    {"", "^<|channel|>", "", "", 0},
};

static struct token tokens[256];
static infer_token ids[COUNT_OF(tokens)];

/* Adds the tokens to the vocabulary, each under the next id. `bytewise` cuts those that are not control tokens. */
static uint32_t add_tokens(uint32_t count, const char *text, bool bytewise)
{
    for (; *text; count++) {
        bool control = *text == '^';
        struct text spelling = {text + control, bytewise && !control ? 1 : strcspn(text + control, ",")};
        tokens[count] =
            (struct token){spelling, control ? text_of("") : spelling, .type = control ? TOKEN_CONTROL : TOKEN_NORMAL};
        ids[count] = (infer_token)count;
        text = spelling.data + spelling.size;
        text += *text == ',';
    }
    return count;
}

START_TEST(splits_a_reply)
{
    int which = _i / 2, reasoning_tokens = 0;
    bool bytewise = _i % 2;
    uint32_t prompt = add_tokens(0, cases[which].prompt, bytewise),
             end = add_tokens(prompt, cases[which].reply, bytewise);
    const infer_tokenizer tokenizer = {.vocab = {tokens, .count = end}};
    infer_reply_parser *parser;
    ASSERT_OK(infer_reply_parser_create(&tokenizer, ids, prompt, &parser));
    char reasoning[128] = "", content[128] = "";
    for (uint32_t i = prompt; i < end; i++) {
        infer_reply_part part;
        ASSERT_OK(infer_reply_parser_add(parser, ids[i], i + 1 == end, &part));
        strncat(reasoning, part.reasoning, part.reasoning_size);
        strncat(content, part.content, part.content_size);
        reasoning_tokens += part.is_reasoning;
    }
    ck_assert_str_eq(reasoning, cases[which].reasoning);
    ck_assert_str_eq(content, cases[which].content);
    if (!bytewise)
        ck_assert_int_eq(reasoning_tokens, cases[which].reasoning_tokens);
    infer_reply_parser_free(parser);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("model_reply");
    tcase_add_loop_test(add_case(suite, "reply"), splits_a_reply, 0, 2 * COUNT_OF(cases));
    return suite;
}
