#include "model/tokenizer/special.h"

#include "base/error.h"
#include "base/util.h"

static void set_add(struct byte_set *set, unsigned char byte)
{
    set->bits[byte / 64] |= UINT64_C(1) << byte % 64;
}

static bool set_has(const struct byte_set *set, unsigned char byte)
{
    return set->bits[byte / 64] >> byte % 64 & 1;
}

static bool is_special(const struct token *token, bool control)
{
    return token->type == TOKEN_USER_DEFINED || (control && token_is_control(token));
}

static bool is_space(char byte)
{
    return byte == ' ' || (byte >= '\t' && byte <= '\r');
}

/* Most of Phi-3's special tokens strip white space on their right. GGUF has no key for that, so the
 * model's name is all there is to go by. */
static infer_status mark_space_eaters(struct vocab *vocab, const struct gguf *gguf)
{
    struct text name = text_of("");
    TRY(gguf_get_text(gguf, "general.name", &name));
    if (!strcasestr(SHOW(name), "phi-3") && !strcasestr(SHOW(name), "phi3"))
        return INFER_OK;
    for (struct token *token = vocab->tokens; token < vocab->tokens + vocab->count; token++)
        token->eats_spaces = !text_is(token->spelling, "<unk>") && !text_is(token->spelling, "<s>") &&
                             !text_is(token->spelling, "<|endoftext|>");
    return INFER_OK;
}

infer_status specials_find(struct specials *specials, struct vocab *vocab, const struct gguf *gguf)
{
    for (const struct token *token = vocab->tokens; token < vocab->tokens + vocab->count; token++) {
        struct text spelling = token->spelling;
        if (!is_special(token, true) || spelling.size == 0)
            continue;
        if (spelling.size > MAX_SPECIAL_SIZE)
            return FAIL(INFER_ERROR_LIMIT, "a special token has %zu bytes; the limit is %d", spelling.size,
                        MAX_SPECIAL_SIZE);
        struct special_filter *filter = &specials->by_size[spelling.size];
        filter->used = true;
        set_add(&filter->first, (unsigned char)spelling.data[0]);
        set_add(&filter->last, (unsigned char)spelling.data[spelling.size - 1]);
    }
    return mark_space_eaters(vocab, gguf);
}

static void claim_size(const struct special_filter *filter, size_t size, const struct vocab *vocab, struct text text,
                       bool control, const bool *literal, infer_token *claims)
{
    for (size_t at = 0; at + size <= text.size; at++) {
        size_t end = at + size;
        if (!set_has(&filter->first, (unsigned char)text.data[at]) ||
            !set_has(&filter->last, (unsigned char)text.data[end - 1]))
            continue;
        /* No earlier claim is shorter, so one that overlaps this place covers an end of it. */
        if (claims[at] != CLAIM_NONE || claims[end - 1] != CLAIM_NONE)
            continue;
        infer_token id = vocab_find(vocab, (struct text){text.data + at, size});
        if (id == INFER_NO_TOKEN ||
            !is_special(&vocab->tokens[id], control && !(literal && memchr(literal + at, true, size))))
            continue;
        while (vocab->tokens[id].eats_spaces && end < text.size && claims[end] == CLAIM_NONE &&
               is_space(text.data[end]))
            end++;
        claims[at] = id;
        for (size_t i = at + 1; i < end; i++)
            claims[i] = CLAIM_COVERED;
    }
}

void specials_claim(const struct specials *specials, const struct vocab *vocab, struct text text, bool control,
                    const bool *literal, infer_token *claims)
{
    for (size_t i = 0; i < text.size; i++)
        claims[i] = CLAIM_NONE;
    for (size_t size = MIN(text.size, MAX_SPECIAL_SIZE); size > 0; size--)
        if (specials->by_size[size].used)
            claim_size(&specials->by_size[size], size, vocab, text, control, literal, claims);
}
