/* The lines of a text file, without what editors, terminals and web pages add. */
#include "analyzer/input/perflog/parse.h"
#include "analyzer/input/perflog/perflog.h"

#include <unicode/ustring.h>

static void decode(struct lines *lines, const char *bytes, size_t size)
{
    UErrorCode status = U_ZERO_ERROR;
    UChar wide[LOG_CHUNK + 4], *end = wide; /* a character may have begun in the chunk before */
    int32_t length = 0;
    ucnv_toUnicode(lines->decoder, &end, wide + LENGTH_OF(wide), &bytes, bytes + size, NULL, false, &status);
    u_strToUTF8WithSub(lines->decoded, sizeof lines->decoded, &length, wide, (int32_t)(end - wide), '?', NULL, &status);
    lines->next = lines->decoded;
    lines->end = lines->decoded + length;
}

const char *perflog_other_format(const char start[FILE_START])
{
    static const char packed[] =
        "compressed or an archive: unpack it, and name the trace's folder; or pipe a log's text to `infer-analyze -`";
    static const char of_trace[] = "one file of a trace: name the trace's folder";
    static const struct {
        size_t at;
        const char *magic;
        const char *what;
    } others[] = {
        {0, "GGUF", "a model, not a trace or a log"},
        {0, "\xc1\x1f\xfc\xc1", of_trace},
        {0, "\x57\x1d\xd1\x75", of_trace},
        {257, "ustar", packed},
        {0, "PK\3\4", packed},
        {0, "\x1f\x8b", packed},
        {0, "\x28\xb5\x2f\xfd", packed},
        {0, "\xfd\x37zX", packed},
        {0, "7z\xbc\xaf", packed},
        {4, "1AY&SY", packed},
        {0, "\x04\x22\x4d\x18", packed},
        {0, "Rar!\x1a", packed},
    };
    for (size_t i = 0; i < LENGTH_OF(others); i++)
        if (memcmp(start + others[i].at, others[i].magic, strlen(others[i].magic)) == 0)
            return others[i].what;
    return NULL;
}

const char *lines_open(struct lines *lines, FILE *file)
{
    char bytes[LOG_CHUNK] = "";
    size_t size = fread(bytes, 1, sizeof bytes, file);
    const char *other = perflog_other_format(bytes);
    if (other)
        return other;
    UErrorCode status = U_ZERO_ERROR;
    const char *encoding = ucnv_detectUnicodeSignature(bytes, (int32_t)size, NULL, &status);
    lines->file = file;
    lines->decoder = ucnv_open(encoding ? encoding : "UTF-8", &status);
    decode(lines, bytes, size);
    return lines->decoder ? NULL : "in an encoding that ICU cannot read: save it as UTF-8";
}

/* Takes the text up to the next CR or LF, without any NUL. False at the end of the file. */
static bool take_line(struct lines *lines)
{
    char *end = lines->text;
    lines->number = lines->line_feeds + 1;
    for (char stop = '\0'; !stop && end < lines->text + LOG_LINE_MAX;) {
        if (lines->next == lines->end) {
            char bytes[LOG_CHUNK];
            size_t size = fread(bytes, 1, sizeof bytes, lines->file);
            if (!size)
                return end > lines->text;
            decode(lines, bytes, size);
        }
        size_t length = strcspn(lines->next, "\r\n");
        end = mempcpy(end, lines->next, length);
        *end = '\0';
        stop = lines->next[length];
        lines->next += length + (lines->next + length < lines->end);
        lines->line_feeds += stop == '\n';
    }
    return true;
}

/* The length of a terminal's colour or cursor sequence, a byte-order mark or Markdown's escape; 0 for other text. */
static size_t markup_length(const char *text)
{
    if (text[0] == '\xef' && text[1] == '\xbb' && text[2] == '\xbf')
        return 3;
    if (text[0] != '\x1b' || text[1] != '[')
        return text[0] == '\x1b' || (text[0] == '\\' && text[1] == '_');
    size_t length = 2;
    while (text[length] >= ' ' && text[length] < '@')
        length++;
    return length + (text[length] >= '@');
}

/* Drops markup, and makes each run of spaces, tabs and no-break spaces one space. */
static void tidy(char *text)
{
    char *end = text;
    for (const char *at = text; *at;) {
        size_t markup = markup_length(at);
        size_t blank = at[0] == '\xc2' && at[1] == '\xa0' ? 2 : *at == ' ' || *at == '\t';
        if (!markup && !(blank && end > text && end[-1] == ' '))
            *end++ = (char)(blank ? ' ' : *at);
        at += MAX(markup + blank, 1);
    }
    *end = '\0';
}

bool lines_next(struct lines *lines)
{
    while (take_line(lines)) {
        if (strpbrk(lines->text, "\x1b\xef\\\xc2\t") || strstr(lines->text, "  ")) /* few of the logger's have any */
            tidy(lines->text);
        if (*g_strstrip(lines->text))
            return true;
    }
    return false;
}
