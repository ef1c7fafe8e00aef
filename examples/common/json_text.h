#ifndef EXAMPLES_COMMON_JSON_TEXT_H
#define EXAMPLES_COMMON_JSON_TEXT_H

#include <jansson.h>

/* JSON must be UTF-8, which a path or a message that was cut short need not be. */
static inline json_t *json_text(const char *text)
{
    json_t *string = json_string(text);
    if (string)
        return string;
    char ascii[4096] = "";
    for (size_t i = 0; text[i] && i + 1 < sizeof ascii; i++)
        ascii[i] = (char)((unsigned char)text[i] < 0x80 ? text[i] : '?');
    return json_string(ascii);
}

#endif
