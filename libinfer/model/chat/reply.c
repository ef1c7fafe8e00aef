/* Tells a reply's reasoning from its content. A reply begins with any number of marked sections, and the rest is plain
 * content. Markers are matched as text, since a vocabulary may have them as one token or as several. */
#include "base/util.h"
#include "model/tokenizer/tokenizer.h"

#include <infer/chat.h>

#include <stdlib.h>
#include <string.h>

enum { MAX_SPACES = 16, HELD_ROOM = 64, PROMPT_TAIL = 64 };

/* The first one that can match is taken. */
static const struct section {
    const char *open;
    const char *header_end; /* what comes before it is dropped; may be NULL */
    const char *close;      /* NULL for a marker that stands alone */
    bool is_reasoning;
} sections[] = {
    {"<think>", NULL, "</think>", true},                     /* Qwen, GLM, DeepSeek */
    {"[THINK]", NULL, "[/THINK]", true},                     /* Mistral */
    {"<|channel>thought", NULL, "<channel|>", true},         /* Gemma 4 */
    {"<|channel|>analysis", "<|message|>", "<|end|>", true}, /* gpt-oss, as are the next two */
    {"<|channel|>", "<|message|>", "<|end|>", false},
    {"<|start|>assistant", NULL, NULL, false},
};

enum place { BETWEEN, HEADER, BODY, PLAIN };

struct buffer {
    char *data;
    size_t size, room;
};

struct infer_reply_parser {
    const struct vocab *vocab;
    enum place place;
    const struct section *section; /* the latest; NULL before the first */
    char held[HELD_ROOM];          /* what may become a marker */
    size_t held_size;
    bool holds_special; /* some of that is a special token, and so no text even if the marker is cut off */
    bool has_reasoned;  /* past the white space that begins the reasoning */
    struct buffer reasoning, content;
};

static bool is_space(char byte)
{
    return byte == ' ' || byte == '\n' || byte == '\r' || byte == '\t';
}

/* Whether one of the two begins with the other. */
static bool agrees(struct text text, const char *marker)
{
    return memcmp(text.data, marker, MIN(text.size, strlen(marker))) == 0;
}

static bool is_reasoning(const infer_reply_parser *parser)
{
    return (parser->place == HEADER || parser->place == BODY) && parser->section->is_reasoning;
}

static void drop(infer_reply_parser *parser, size_t count)
{
    parser->held_size -= count;
    memmove(parser->held, parser->held + count, parser->held_size);
}

static void release(infer_reply_parser *parser, size_t count)
{
    for (size_t i = 0; i < count && parser->place != HEADER; i++) {
        char byte = parser->held[i];
        parser->has_reasoned |= is_reasoning(parser) && !is_space(byte);
        if (!is_reasoning(parser))
            parser->content.data[parser->content.size++] = byte;
        else if (parser->has_reasoned)
            parser->reasoning.data[parser->reasoning.size++] = byte;
    }
    drop(parser, count);
}

static void enter(infer_reply_parser *parser, const struct section *section)
{
    parser->section = section;
    parser->place = !section->close ? BETWEEN : section->header_end ? HEADER : BODY;
    parser->holds_special = false;
}

/* White space ahead of the first section is held, since it is content if no section comes. */
static void match_opening(infer_reply_parser *parser)
{
    size_t spaces = 0;
    while (spaces < parser->held_size && is_space(parser->held[spaces]))
        spaces++;
    if (parser->section) {
        drop(parser, spaces);
        spaces = 0;
    }
    struct text text = {parser->held + spaces, parser->held_size - spaces};
    for (size_t i = 0; i < COUNT_OF(sections) && spaces < MAX_SPACES; i++) {
        if (!agrees(text, sections[i].open))
            continue;
        if (text.size >= strlen(sections[i].open)) {
            drop(parser, spaces + strlen(sections[i].open));
            enter(parser, &sections[i]);
        }
        return;
    }
    parser->place = PLAIN;
}

static void match_end(infer_reply_parser *parser)
{
    const char *marker = parser->place == HEADER ? parser->section->header_end : parser->section->close;
    while (!agrees((struct text){parser->held, parser->held_size}, marker))
        release(parser, 1);
    if (parser->held_size < strlen(marker))
        return;
    parser->held_size = 0;
    parser->place = parser->place == HEADER ? BODY : BETWEEN;
}

static void add_byte(infer_reply_parser *parser, char byte)
{
    parser->held[parser->held_size++] = byte;
    if (parser->place == BETWEEN)
        match_opening(parser);
    if (parser->place == HEADER || parser->place == BODY)
        match_end(parser);
    if (parser->place == PLAIN)
        release(parser, parser->held_size);
}

/* A control token has no text, unless it begins a marker that may come here. */
static struct text bytes_of(infer_reply_parser *parser, const struct token *token)
{
    bool is_marker =
        parser->place == HEADER || (parser->place == BODY && agrees(token->spelling, parser->section->close));
    for (size_t i = 0; i < COUNT_OF(sections) && parser->place == BETWEEN; i++)
        is_marker |= agrees(token->spelling, sections[i].open);
    if (token->type != TOKEN_CONTROL && token->type != TOKEN_USER_DEFINED)
        return token->decoded;
    parser->holds_special |= is_marker && parser->place == BETWEEN;
    return is_marker ? token->spelling : token->decoded;
}

infer_status infer_reply_parser_add(infer_reply_parser *parser, infer_token token, bool last, infer_reply_part *part)
{
    if (!parser || !part)
        return FAIL(INFER_ERROR_ARGUMENT, "parsing a reply needs a parser and a place for the result");
    struct text bytes = {0};
    if ((uint32_t)token < parser->vocab->count && !parser->vocab->tokens[token].is_end)
        bytes = bytes_of(parser, &parser->vocab->tokens[token]);
    TRY(ARRAY_RESERVE(parser->reasoning.data, parser->reasoning.room, HELD_ROOM + bytes.size));
    TRY(ARRAY_RESERVE(parser->content.data, parser->content.room, HELD_ROOM + bytes.size));
    parser->reasoning.size = parser->content.size = 0;
    bool was_reasoning = is_reasoning(parser);
    for (size_t i = 0; i < bytes.size; i++)
        add_byte(parser, bytes.data[i]);
    if (last && !parser->holds_special)
        release(parser, parser->held_size);
    *part = (infer_reply_part){parser->reasoning.data, parser->reasoning.size, parser->content.data,
                               parser->content.size, was_reasoning || is_reasoning(parser)};
    return INFER_OK;
}

static bool take_suffix(struct text *text, const char *suffix)
{
    size_t size = strlen(suffix);
    if (text->size < size || memcmp(text->data + text->size - size, suffix, size) != 0)
        return false;
    text->size -= size;
    return true;
}

/* Some templates open the reasoning themselves. */
static void read_prompt(infer_reply_parser *parser, const infer_token *prompt, size_t count)
{
    char tail[PROMPT_TAIL];
    size_t start = sizeof tail;
    while (count && start && (uint32_t)prompt[count - 1] < parser->vocab->count) {
        const struct token *token = &parser->vocab->tokens[prompt[--count]];
        struct text bytes = token_is_control(token) ? token->spelling : token->decoded;
        while (bytes.size && start)
            tail[--start] = bytes.data[--bytes.size];
    }
    size_t end = sizeof tail;
    while (end > start && is_space(tail[end - 1]))
        end--;
    for (const struct section *section = sections; section < sections + COUNT_OF(sections); section++) {
        struct text text = {tail + start, end - start};
        if (section->is_reasoning && (!section->header_end || take_suffix(&text, section->header_end)) &&
            take_suffix(&text, section->open)) {
            parser->section = section;
            parser->place = BODY;
        }
    }
}

infer_status infer_reply_parser_create(const infer_tokenizer *tokenizer, const infer_token *prompt, size_t count,
                                       infer_reply_parser **parser)
{
    if (!tokenizer || (count && !prompt) || !parser)
        return FAIL(INFER_ERROR_ARGUMENT, "a reply's parser needs a tokenizer, the prompt and a place for the result");
    *parser = calloc(1, sizeof **parser);
    if (!*parser)
        return FAIL_NO_MEMORY();
    (*parser)->vocab = &tokenizer->vocab;
    read_prompt(*parser, prompt, count);
    return INFER_OK;
}

void infer_reply_parser_free(infer_reply_parser *parser)
{
    if (!parser)
        return;
    free(parser->reasoning.data);
    free(parser->content.data);
    free(parser);
}
