#include "tracepoints/base/plain_text.h"

struct range {
    uint32_t first;
    uint32_t last;
};

/* Controls, line separators, the marks that reorder text, and surrogates. */
static const struct range unsafe[] = {{0, 0x1f},        {0x7f, 0x9f},     {0x61c, 0x61c},   {0x200e, 0x200f},
                                      {0x2028, 0x202e}, {0x2066, 0x2069}, {0xd800, 0xdfff}, {0x110000, UINT32_MAX}};

/* East Asian scripts and emoji. wcwidth() would depend on the locale of a program that is not ours. */
static const struct range wide[] = {{0x1100, 0x115f}, {0x2e80, 0xa4cf}, {0xac00, 0xd7a3},
                                    {0xf900, 0xfaff}, {0xff00, 0xff60}, {0x1f300, 0x3fffd}};

static bool is_in(uint32_t point, const struct range *ranges, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (point >= ranges[i].first && point <= ranges[i].last)
            return true;
    return false;
}

/* A byte that starts no valid sequence is one character, numbered 0. */
static size_t decode(const char *text, uint32_t *point)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)text;
    *point = bytes[0] < 0x80 ? bytes[0] : 0;
    if (bytes[0] < 0xc0 || bytes[0] >= 0xf8)
        return 1;
    size_t length = 2 + (size_t)(bytes[0] >= 0xe0) + (size_t)(bytes[0] >= 0xf0);
    uint32_t value = bytes[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 1;
        value = value << 6 | (bytes[i] & 0x3f);
    }
    *point = value < smallest[length] ? 0 : value;
    return length;
}

void plain_text_fix(char *text)
{
    while (*text) {
        uint32_t point;
        size_t length = decode(text, &point);
        if ((point < ' ' || point > '~') && is_in(point, unsafe, LENGTH_OF(unsafe)))
            memset(text, '?', length);
        text += length;
    }
}

const char *plain_text_add(struct string_pool *pool, const char *text)
{
    char fixed[PLAIN_TEXT_MAX];
    size_t length = strnlen(text, sizeof fixed - 1);
    memcpy(fixed, text, length);
    fixed[length] = '\0';
    plain_text_fix(fixed);
    return string_pool_add(pool, fixed);
}

size_t plain_text_next(const char *text, size_t *columns)
{
    uint32_t point;
    size_t length = decode(text, &point);
    *columns += length > 1 && is_in(point, wide, LENGTH_OF(wide)) ? 2 : 1;
    return length;
}

size_t plain_text_columns(const char *text)
{
    size_t columns = 0;
    while (*text)
        text += plain_text_next(text, &columns);
    return columns;
}
