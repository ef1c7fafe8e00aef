#include "model/tokenizer/words.h"

#include "base/error.h"
#include "base/util.h"
#include "model/tokenizer/utf8.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>
#include <stdlib.h>

/* Unicode's White_Space. PCRE2's own \s also takes U+180E. */
#define SPACES "\\t-\\r\\x{85}\\p{Z}"
#define SPACE "[" SPACES "]"
#define SYMBOL "[^" SPACES "\\p{L}\\p{N}]"
#define LEAD "[^\\r\\n\\p{L}\\p{N}]?"
/* A run of spaces leaves its last one to the next word. */
#define SPACE_RUNS SPACE "+(?![^" SPACES "])|" SPACE "+"
#define LINE_ENDS SPACE "*[\\r\\n]+"
/* Spelled out, because (?i) would also take U+017F for an s. */
#define CONTRACTION "'(?:[sStTmMdD]|[rRvV][eE]|[lL][lL])"
/* Only ASCII letters have a case here. That is llama.cpp's reading of these patterns, and we give its ids. */
#define UPPER "[^\\P{L}a-z]"
#define LOWER "[^\\P{L}A-Z]"

#define GPT2 "'(?:[stmd]|re|ve|ll)| ?\\p{L}+| ?\\p{N}+| ?" SYMBOL "+|" SPACE_RUNS
#define WORDS(letter, digits, symbols)                                                                                 \
    CONTRACTION "|" LEAD letter "+|\\p{N}" digits "| ?" symbols "|" LINE_ENDS "|" SPACE_RUNS
#define GPT4(digits) WORDS("\\p{L}", digits, SYMBOL "+[\\r\\n]*")
#define CASED(suffix, digits)                                                                                          \
    LEAD UPPER "*" LOWER "+" suffix "|" LEAD UPPER "+" LOWER "*" suffix "|\\p{N}" digits "| ?" SYMBOL                  \
               "+[\\r\\n/]*|" LINE_ENDS "|" SPACE_RUNS

/* DeepSeek's "CJK" is all from U+0800 to U+9FA5, and Hangul. llama.cpp leaves the spaces out of it. */
#define DEEPSEEK_CJK "[^\\x00-\\x{7ff}\\x{9fa6}-\\x{abff}\\x{e000}-\\x{10ffff}\\p{Z}]+"
/* The letters that have a case, less the blocks that DeepSeek LLM's own list lacks. */
#define DEEPSEEK_LETTER                                                                                                \
    "[^\\P{L&}\\x{560}-\\x{588}\\x{10c7}-\\x{10ff}\\x{1c80}-\\x{1c8f}\\x{2d00}-\\x{2d2d}\\x{a790}-\\x{a7ff}"           \
    "\\x{ab30}-\\x{ab68}\\x{10570}-\\x{105bc}\\x{10d40}-\\x{10d8f}\\x{16e40}-\\x{1dfff}]"
#define DEEPSEEK_PUNCTUATION "[!-/:-~\\x{ff01}-\\x{ff0f}\\x{ff1a}-\\x{ff5e}\\x{2018}-\\x{201f}\\x{3001}\\x{3002}]"
/* The look behind keeps a long run from being tried at each of its spaces. */
#define LAST_SPACES "(?<!" SPACE ")" SPACE "++\\z"

/* Where builds of llama.cpp differ, as on pixtral and glm4, these give the ids of build 9222. */
static const struct pretokenizer pretokenizers[] = {
    {{"gpt-2", "phi-2", "mpt", "olmo", "mellum"}, {GPT2}, false, false},
    {{"smollm", "starcoder", "refact", "command-r"}, {"\\p{N}", GPT2}, false, false},
    {{"llama-bpe", "llama3", "llama-v3", "falcon3", "pixtral"}, {GPT4("{1,3}")}, true, true},
    {{"dbrx", "smaug-bpe", "glm4", "chatglm-bpe"}, {GPT4("{1,3}")}, false, false},
    {{"qwen2", "deepseek-r1-qwen", "megrez"}, {GPT4("")}, false, false},
    {{"qwen35"}, {WORDS("[\\p{L}\\p{M}]", "", "[^" SPACES "\\p{L}\\p{M}\\p{N}]+[\\r\\n]*")}, false, false},
    {{"seed-coder"}, {WORDS("\\p{L}", "", SYMBOL "+")}, false, false},
    {{"falcon"}, {"[\\p{P}$+<=>^~|`]+", GPT2, "[0-9]{3}"}, false, false},
    {{"deepseek-coder"}, {"[\\r\\n]", SPACE "?\\p{L}+", SPACE "?\\p{P}+", DEEPSEEK_CJK, "\\p{N}"}, false, false},
    {{"deepseek-llm"},
     {"[\\r\\n]", SPACE "?" DEEPSEEK_LETTER "+", SPACE "?" DEEPSEEK_PUNCTUATION "+", LAST_SPACES, DEEPSEEK_CJK,
      "\\p{N}+"},
     false,
     false},
    {{"tekken"}, {CASED("", "")}, true, true},
    {{"gpt-4o"}, {CASED("(?:" CONTRACTION ")?", "{1,3}")}, false, false},
    {{"default"}, {"[\\p{P}$+<=>^~|]+", GPT2, "\\p{N}+", "[0-9]{3}"}, false, false},
};

infer_status pretokenizer_find(struct text name, const struct pretokenizer **pretokenizer)
{
    for (size_t i = 0; i < COUNT_OF(pretokenizers); i++) {
        *pretokenizer = &pretokenizers[i];
        for (const char *const *alias = pretokenizers[i].names; *alias; alias++)
            if (text_is(name, *alias))
                return INFER_OK;
    }
    return FAIL(INFER_ERROR_UNSUPPORTED, "pre-tokenizer '%s' is not supported", SHOW(name));
}

struct splitter {
    pcre2_code *codes[MAX_PATTERNS];
    size_t count;
    pcre2_match_context *limits;
};

static infer_status fail_pcre(int code)
{
    PCRE2_UCHAR message[128];
    pcre2_get_error_message(code, message, sizeof message);
    return FAIL(INFER_ERROR_UNSUPPORTED, "PCRE2 failed on the pre-tokenizer's pattern: %s", (const char *)message);
}

static infer_status compile(struct splitter *splitter, const struct pretokenizer *pretokenizer)
{
    splitter->limits = pcre2_match_context_create(NULL);
    if (!splitter->limits)
        return FAIL_NO_MEMORY();
    /* The patterns step back over a run only once, but a run may be as long as the text. */
    pcre2_set_match_limit(splitter->limits, UINT32_MAX);
    for (size_t i = 0; i < MAX_PATTERNS && pretokenizer->patterns[i]; i++) {
        int error;
        PCRE2_SIZE offset;
        pcre2_code *code = pcre2_compile((PCRE2_SPTR)pretokenizer->patterns[i], PCRE2_ZERO_TERMINATED, PCRE2_UTF,
                                         &error, &offset, NULL);
        if (!code)
            return fail_pcre(error);
        pcre2_jit_compile(code, PCRE2_JIT_COMPLETE); /* where this fails, the interpreter serves */
        splitter->codes[splitter->count++] = code;
    }
    return INFER_OK;
}

infer_status splitter_create(const struct pretokenizer *pretokenizer, struct splitter **splitter)
{
    struct splitter *created = calloc(1, sizeof *created);
    if (!created)
        return FAIL_NO_MEMORY();
    infer_status status = compile(created, pretokenizer);
    if (status == INFER_OK)
        *splitter = created;
    else
        splitter_free(created);
    return status;
}

void splitter_free(struct splitter *splitter)
{
    if (!splitter)
        return;
    for (size_t i = 0; i < splitter->count; i++)
        pcre2_code_free(splitter->codes[i]);
    pcre2_match_context_free(splitter->limits);
    free(splitter);
}

struct job {
    const struct splitter *splitter;
    pcre2_match_data *match;
    word_fn *fn;
    void *user;
};

/* The first match at or after `from`; an empty one at the end if there is none. */
static infer_status find_match(const struct job *job, size_t pattern, struct text text, size_t from, size_t span[2])
{
    int result = pcre2_match(job->splitter->codes[pattern], (PCRE2_SPTR)text.data, text.size, from, PCRE2_NO_UTF_CHECK,
                             job->match, job->splitter->limits);
    if (result < 0 && result != PCRE2_ERROR_NOMATCH)
        return fail_pcre(result);
    for (int i = 0; i < 2; i++)
        span[i] = result < 0 ? text.size : pcre2_get_ovector_pointer(job->match)[i];
    return INFER_OK;
}

/* `text` is valid UTF-8. */
static infer_status split(const struct job *job, size_t pattern, struct text text) // NOLINT(misc-no-recursion): 6 deep
{
    if (pattern == job->splitter->count)
        return text.size ? job->fn(job->user, text) : INFER_OK;
    for (size_t at = 0, span[2]; at < text.size; at = span[1]) {
        TRY(find_match(job, pattern, text, at, span));
        TRY(split(job, pattern + 1, (struct text){text.data + at, span[0] - at}));
        TRY(split(job, pattern + 1, (struct text){text.data + span[0], span[1] - span[0]}));
    }
    return INFER_OK;
}

static infer_status split_any_bytes(const struct job *job, struct text text)
{
    size_t start = 0;
    for (size_t at = 0; at < text.size;) {
        size_t size = utf8_character(text.data + at, text.size - at);
        if (size == 0) {
            TRY(split(job, 0, (struct text){text.data + start, at - start}));
            TRY(job->fn(job->user, (struct text){text.data + at, 1}));
            start = at + 1;
        }
        at += MAX(size, 1);
    }
    return split(job, 0, (struct text){text.data + start, text.size - start});
}

infer_status splitter_run(const struct splitter *splitter, struct text text, word_fn *fn, void *user)
{
    struct job job = {splitter, pcre2_match_data_create(1, NULL), fn, user};
    if (!job.match)
        return FAIL_NO_MEMORY();
    infer_status status = split_any_bytes(&job, text);
    pcre2_match_data_free(job.match);
    return status;
}
