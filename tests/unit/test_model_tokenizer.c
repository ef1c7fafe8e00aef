#include "tests/support/data.h"
#include "tests/support/model_files.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* In both presets ids 0 to 3 are <unk>, <s>, </s> and <|endoftext|>, and byte b is 4 + b. */
#define SENTENCEPIECE "tiny"
#define BPE "tiny-qwen2"

static infer_tokenizer *load(const char *path)
{
    infer_tokenizer *tokenizer;
    ASSERT_OK(infer_tokenizer_load(path, &tokenizer));
    return tokenizer;
}

static void assert_ids(const infer_tokenizer *tokenizer, const char *text, uint32_t flags, const char *expected)
{
    infer_token *tokens;
    size_t count, used = 0;
    ASSERT_OK(infer_tokenizer_encode(tokenizer, text, strlen(text), flags, &tokens, &count));
    char ids[4096] = "";
    for (size_t i = 0; i < count && used < sizeof ids; i++)
        used += (size_t)snprintf(ids + used, sizeof ids - used, "%s%d", i ? " " : "", tokens[i]);
    ck_assert_str_eq(ids, expected + strspn(expected, " "));
    free(tokens);
}

static const struct {
    const char *preset, *text;
    uint32_t flags;
    const char *ids;
} examples[] = {
    /* e, t and a are 260 to 262, a space is 286, " e" is 287, and "ee", "et" and "ta" are 313, 314 and 341. */
    {SENTENCEPIECE, "", INFER_ENCODE_BOS, "1"},
    {SENTENCEPIECE, "eeta", 0, "287 314 262"},
    {SENTENCEPIECE, "Zeee ", 0, "286 94 313 260 286"},
    {SENTENCEPIECE, "\xc3\xa9", 0, "286 199 173"},
    {SENTENCEPIECE, "e</s>e", INFER_ENCODE_CONTROL | INFER_ENCODE_BOS, "1 287 2 287"},
    {SENTENCEPIECE, "<s>", 0, "286 64 266 66"},
    {"tiny-phi3", "</s> \ne<s>\n", INFER_ENCODE_CONTROL, "2 287 1 286 14"},
    /* " e" is 260, and "ee" and "et" are 286 and 287. */
    {BPE, "", INFER_ENCODE_BOS, ""},
    {BPE, "eta  eee", 0, "287 101 36 260 286"},
    {BPE, "e'tt", 0, "105 43 120 120"},
    {BPE, "e<|endoftext|><s>", INFER_ENCODE_CONTROL, "105 3 1"},
};

START_TEST(encodes_worked_examples)
{
    make_model(examples[_i].preset);
    infer_tokenizer *tokenizer = load(MODEL);
    assert_ids(tokenizer, examples[_i].text, examples[_i].flags, examples[_i].ids);
    ck_assert(infer_tokenizer_is_end(tokenizer, 2) && infer_tokenizer_is_end(tokenizer, 3));
    ck_assert(!infer_tokenizer_is_end(tokenizer, 1) && !infer_tokenizer_is_end(tokenizer, -1));
    infer_tokenizer_free(tokenizer);
}
END_TEST

static void assert_round_trip(const infer_tokenizer *tokenizer, const char *text, size_t size, size_t added_spaces)
{
    infer_token *tokens;
    size_t count, used = 0;
    ASSERT_OK(infer_tokenizer_encode(tokenizer, text, size, 0, &tokens, &count));
    char *back = test_alloc(size + added_spaces, 1);
    for (size_t i = 0; i < count; i++) {
        const char *piece;
        size_t piece_size;
        ASSERT_OK(infer_tokenizer_decode(tokenizer, tokens[i], &piece, &piece_size));
        if (used + piece_size <= size + added_spaces)
            memcpy(back + used, piece, piece_size);
        used += piece_size;
    }
    ck_assert(used == size + added_spaces && memcmp(back + added_spaces, text, size) == 0);
    free(back);
    free(tokens);
}

/* Quadratic work on runs this long would reach the time limit. */
START_TEST(any_bytes_come_back)
{
    enum { SIZE = 1 << 20, NOISE = 1 << 16 };
    make_model(_i ? SENTENCEPIECE : BPE);
    infer_tokenizer *tokenizer = load(MODEL);
    char *text = test_alloc(SIZE, 1);
    for (const char *byte = "e \n7<\xff"; *byte; byte++) {
        memset(text, *byte, SIZE - 1);
        assert_round_trip(tokenizer, text, SIZE, _i);
    }
    struct rng rng = {1};
    for (size_t i = 0; i < NOISE; i++)
        text[i] = (char)rng_next(&rng);
    for (char *mark; (mark = memmem(text, NOISE, "\u2581", 3));)
        *mark = ' '; /* SentencePiece cannot tell this character from a space */
    assert_round_trip(tokenizer, text, NOISE, _i);
    free(text);
    infer_tokenizer_free(tokenizer);
}
END_TEST

START_TEST(refuses_by_name)
{
    infer_tokenizer *tokenizer;
    make_model(BPE);
    set_model_key("tokenizer.ggml.eos_token_id", 512, NULL);
    ASSERT_FAILS(infer_tokenizer_load(MODEL, &tokenizer), INFER_ERROR_FORMAT, "eos_token_id is 512");
    set_model_key("tokenizer.ggml.model", 0, "bert");
    ASSERT_FAILS(infer_tokenizer_load(MODEL, &tokenizer), INFER_ERROR_UNSUPPORTED, "tokenizer 'bert'");
}
END_TEST

static const struct {
    const char *key, *text;
    infer_status status;
    const char *message;
} encoder_faults[] = {
    {"tokenizer.ggml.pre", "novel", INFER_ERROR_UNSUPPORTED, "pre-tokenizer 'novel' is not supported"},
    {"tokenizer.ggml.merges", "none", INFER_ERROR_FORMAT, "'tokenizer.ggml.merges' has type string"},
    {"tokenizer.ggml.add_bos_token", "yes", INFER_ERROR_FORMAT, "add_bos_token"},
};

START_TEST(ids_need_no_encoder)
{
    make_model(BPE);
    set_model_key(encoder_faults[_i].key, 0, encoder_faults[_i].text);
    infer_tokenizer *tokenizer = load(MODEL);
    const char *text;
    size_t size;
    ASSERT_OK(infer_tokenizer_decode(tokenizer, 260, &text, &size));
    ck_assert(size == 2 && memcmp(text, " e", 2) == 0 && infer_tokenizer_is_end(tokenizer, 2));
    infer_token *tokens;
    ASSERT_FAILS(infer_tokenizer_encode(tokenizer, "e", 1, 0, &tokens, &size), encoder_faults[_i].status,
                 encoder_faults[_i].message);
    infer_tokenizer_free(tokenizer);
}
END_TEST

/* Each pattern has to take long runs of one kind of character in linear time. */
static const char *const pretokenizers[] = {"qwen35", "seed-coder", "falcon", "deepseek-coder", "deepseek-llm"};

START_TEST(a_pretokenizer_keeps_every_byte)
{
    enum { SIZE = 1 << 18 };
    make_model(BPE);
    set_model_key("tokenizer.ggml.pre", 0, pretokenizers[_i]);
    infer_tokenizer *tokenizer = load(MODEL);
    char *text = test_alloc(SIZE, 1);
    for (const char *byte = "e \n7<"; *byte; byte++) {
        memset(text, *byte, SIZE - 1);
        assert_round_trip(tokenizer, text, SIZE, 0);
    }
    free(text);
    infer_tokenizer_free(tokenizer);
}
END_TEST

/* Token 3 is spelled anew. */
static const struct {
    const char spelling[sizeof "<|endoftext|>"];
    bool ends;
} turn_ends[] = {{"<end_of_turn>", true}, {"<|repo_name|>", true}, {"<|startofit|>", false}};

START_TEST(knows_the_end_of_a_turn)
{
    make_model(BPE);
    patch_model("<|endoftext|>", 0, turn_ends[_i].spelling, strlen(turn_ends[_i].spelling));
    set_model_key("tokenizer.ggml.fim_sep_token_id", 300, NULL);
    infer_tokenizer *tokenizer = load(MODEL);
    ck_assert(infer_tokenizer_is_end(tokenizer, 3) == turn_ends[_i].ends && infer_tokenizer_is_end(tokenizer, 300));
    infer_tokenizer_free(tokenizer);
}
END_TEST

/* Token 287, " e", is made a control token. The types follow their key's name and 16 bytes. */
START_TEST(no_merge_makes_a_control_token)
{
    make_model(SENTENCEPIECE);
    const int32_t control = 3;
    patch_model("token_type", sizeof "token_type" - 1 + 16 + 287 * sizeof control, &control, sizeof control);
    infer_tokenizer *tokenizer = load(MODEL);
    assert_ids(tokenizer, "e", 0, "286 260");
    infer_tokenizer_free(tokenizer);
}
END_TEST

static char vectors[PATH_MAX];

/* llama.cpp's test vectors: NAME.inp holds texts, each ended by a marker, and NAME.out a line of ids for each. */
START_TEST(gives_the_ids_of_llama_cpp)
{
    static const char marker[] = "\n__ggml_vocab_test__\n";
    const char *name = _i ? "llama-spm" : "gpt-2";
    char path[2 * PATH_MAX];
    size_t size, texts_seen = 0;
    snprintf(path, sizeof path, "%s/ggml-vocab-%s.gguf", vectors, name);
    infer_tokenizer *tokenizer = load(path);
    snprintf(path, sizeof path, "%s/ggml-vocab-%s.gguf.inp", vectors, name);
    char *texts = read_whole_file(path, &size);
    snprintf(path, sizeof path, "%s/ggml-vocab-%s.gguf.out", vectors, name);
    char *lines = read_whole_file(path, &size), *rest = lines;
    for (char *text = texts, *end; (end = strstr(text, marker)); text = end + strlen(marker), texts_seen++) {
        *end = '\0';
        const char *ids = strsep(&rest, "\n");
        ck_assert_ptr_nonnull(ids);
        assert_ids(tokenizer, text, 0, ids);
    }
    ck_assert_uint_ge(texts_seen, 40);
    free(texts);
    free(lines);
    infer_tokenizer_free(tokenizer);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("model_tokenizer");
    TCase *tcase = add_folder_case(suite, "tokenizer");
    tcase_add_loop_test(tcase, encodes_worked_examples, 0, COUNT(examples));
    tcase_add_loop_test(tcase, any_bytes_come_back, 0, 2);
    tcase_add_test(tcase, refuses_by_name);
    tcase_add_loop_test(tcase, ids_need_no_encoder, 0, COUNT(encoder_faults));
    tcase_add_loop_test(tcase, a_pretokenizer_keeps_every_byte, 0, COUNT(pretokenizers));
    tcase_add_loop_test(tcase, knows_the_end_of_a_turn, 0, COUNT(turn_ends));
    tcase_add_test(tcase, no_merge_makes_a_control_token);

    const char *folder = getenv("INFER_TEST_VOCAB");
    if (realpath(folder ? folder : "../shared/data/vocab", vectors))
        tcase_add_loop_test(tcase, gives_the_ids_of_llama_cpp, 0, 2);
    else
        report_skip("gives_the_ids_of_llama_cpp", "INFER_TEST_VOCAB names no folder with llama.cpp's test vectors");
    return suite;
}
