#include "analyzer/input/perflog/lines.h"

enum { ESCAPE = 0x1b, NO_BREAK_SPACE = 0xa0, NO_BREAK_LEAD = 0xc2 };

static bool starts_with(const struct lines *lines, const char *magic)
{
    return lines->start_size >= strlen(magic) && memcmp(lines->start, magic, strlen(magic)) == 0;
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
    *lines = (struct lines){.file = file};
    lines->start_size = fread(lines->start, 1, sizeof lines->start, file);
    lines->encoding = starts_with(lines, "\xff\xfe") ? UTF16_LE : starts_with(lines, "\xfe\xff") ? UTF16_BE : BYTES;
    lines->start_used = lines->encoding != BYTES ? 2 : starts_with(lines, "\xef\xbb\xbf") ? 3 : 0;
    for (size_t i = 0; i < LENGTH_OF(others); i++)
        if (starts_with(lines, others[i].magic))
            return others[i].what;
    return NULL;
}

static int next_byte(struct lines *lines)
{
    return lines->start_used < lines->start_size ? lines->start[lines->start_used++] : getc_unlocked(lines->file);
}

/* The logger writes only ASCII, so the rest of UTF-16 need not survive. */
static int next_character(struct lines *lines)
{
    int first = next_byte(lines);
    if (lines->encoding == BYTES)
        return first;
    int second = next_byte(lines);
    if (first == EOF || second == EOF)
        return EOF;
    int unit = lines->encoding == UTF16_LE ? second << 8 | first : first << 8 | second;
    return unit < 0x80 ? unit : unit == NO_BREAK_SPACE ? ' ' : '?';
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

/* Returns what ended it. Dropping NULs also reads UTF-16 that has no byte-order mark. */
static int read_line(struct lines *lines)
{
    char *text = lines->text;
    size_t length = 0;
    int c = 0;
    while (length < LOG_LINE_MAX - 1) {
        c = next_character(lines);
        while (c == ESCAPE)
            c = pass_escape(lines);
        if (c == EOF || c == '\n' || c == '\r')
            break;
        if (c == NO_BREAK_SPACE && length && (unsigned char)text[length - 1] == NO_BREAK_LEAD) {
            length--;
            c = ' ';
        }
        length -= c == '_' && length && text[length - 1] == '\\'; /* Markdown's escape */
        c = c == '\t' ? ' ' : c;
        if (c && (c != ' ' || (length && text[length - 1] != ' ')))
            text[length++] = (char)c;
    }
    text[length - (length && text[length - 1] == ' ')] = '\0';
    return c;
}

bool lines_next(struct lines *lines)
{
    for (;;) {
        lines->number = lines->feeds + 1;
        int end = read_line(lines);
        lines->feeds += end == '\n';
        if (*lines->text || end == EOF)
            return *lines->text;
    }
}
