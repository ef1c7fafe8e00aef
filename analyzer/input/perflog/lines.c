#include "analyzer/input/perflog/lines.h"

#include <unicode/ustring.h>

enum { ESCAPE = 0x1b, NO_BREAK_SPACE = 0xa0, BYTE_ORDER_MARK = 0xfeff };

static void decode(struct lines *lines, const char *bytes, size_t size)
{
    UErrorCode status = U_ZERO_ERROR;
    lines->next = lines->end = lines->decoded;
    ucnv_toUnicode(lines->decoder, &lines->end, lines->decoded + LENGTH_OF(lines->decoded), &bytes, bytes + size, NULL,
                   false, &status);
}

const char *lines_open(struct lines *lines, FILE *file)
{
    static const char packed[] = "compressed: unpack it, or pipe its text to `infer-analyze -`";
    static const char of_trace[] = "one file of a trace: name the trace's folder";
    static const struct {
        const char *magic;
        const char *what;
    } others[] = {
        {"GGUF", "a model, not a trace or a log"},
        {"\x1f\x8b", packed},
        {"\x28\xb5\x2f\xfd", packed},
        {"\xfd\x37zX", packed},
        {"PK\3\4", packed},
        {"\xc1\x1f\xfc\xc1", of_trace},
        {"\x57\x1d\xd1\x75", of_trace},
    };
    char bytes[LOG_CHUNK] = "";
    size_t size = fread(bytes, 1, sizeof bytes, file);
    for (size_t i = 0; i < LENGTH_OF(others); i++)
        if (memcmp(bytes, others[i].magic, strlen(others[i].magic)) == 0)
            return others[i].what;
    UErrorCode status = U_ZERO_ERROR;
    const char *encoding = ucnv_detectUnicodeSignature(bytes, (int32_t)size, NULL, &status);
    lines->file = file;
    lines->decoder = ucnv_open(encoding ? encoding : "UTF-8", &status);
    decode(lines, bytes, size);
    return lines->decoder ? NULL : "in an encoding that ICU cannot read: save it as UTF-8";
}

static int next_character(struct lines *lines)
{
    while (lines->next == lines->end) {
        char bytes[LOG_CHUNK];
        size_t size = fread(bytes, 1, sizeof bytes, lines->file);
        if (!size)
            return EOF;
        decode(lines, bytes, size);
    }
    return *lines->next++;
}

/* Returns the first character after a terminal's colour or cursor sequence. */
static int pass_escape(struct lines *lines)
{
    int c = next_character(lines);
    if (c != '[')
        return c;
    do
        c = next_character(lines);
    while (c >= ' ' && c < '@');
    return c >= '@' ? next_character(lines) : c;
}

bool lines_next(struct lines *lines)
{
    UChar *line = lines->line;
    int32_t length = 0;
    for (int c; length < LOG_LINE_MAX - 1;) {
        /* Most characters need no care. */
        while (length && length < LOG_LINE_MAX - 2 && lines->next<lines->end && * lines->next> ' ' &&
               *lines->next < 0x80 && *lines->next != '_')
            line[length++] = *lines->next++;
        for (c = next_character(lines); c == ESCAPE;)
            c = pass_escape(lines);
        if (!length)
            lines->number = lines->line_feeds + 1;
        lines->line_feeds += c == '\n';
        if (c == EOF || (length && (c == '\n' || c == '\r')))
            break;
        length -= c == '_' && length && line[length - 1] == '\\'; /* Markdown's escape */
        bool blank = c == ' ' || c == '\t' || c == '\n' || c == '\r' || c == NO_BREAK_SPACE;
        if (blank ? length && line[length - 1] != ' ' : c && c != BYTE_ORDER_MARK)
            line[length++] = (UChar)(blank ? ' ' : c);
    }
    length -= length && line[length - 1] == ' ';
    UErrorCode status = U_ZERO_ERROR;
    u_strToUTF8WithSub(lines->text, sizeof lines->text, NULL, line, length, '?', NULL, &status);
    return length;
}
