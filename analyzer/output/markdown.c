/* The page style for GitHub-flavoured Markdown. */
#include "analyzer/output/format.h"

#include <ctype.h>

static bool is_word(char character)
{
    return isalnum((unsigned char)character);
}

/* Whether the character could begin markup, a link or a mention. */
static bool is_special(const char *text, const char *at)
{
    if (*at == '_')
        return at == text || !is_word(at[-1]) || !is_word(at[1]);
    if (*at == ':')
        return at[1] && at[1] != ' ';
    if (*at == '.')
        return at - text >= 3 && strncmp(at - 3, "www", 3) == 0;
    return strchr("\\`*[]<>|&~#!$@", *at);
}

static void print_escaped(FILE *out, const char *text)
{
    for (const char *at = text; *at; at++) {
        if (is_special(text, at))
            fputc('\\', out);
        fputc(*at, out);
    }
}

static void print_heading(struct page *page, const char *text)
{
    fputs("### ", page->out);
    print_escaped(page->out, text);
    fputc('\n', page->out);
}

static void print_line(struct page *page, const char *text)
{
    fputs("- ", page->out);
    print_escaped(page->out, text);
    fputc('\n', page->out);
}

static void print_table(struct page *page, const struct table *table)
{
    for (size_t first = 0; first < table->cells.count; first += table->columns) {
        for (size_t column = 0; column < table->columns; column++) {
            fputs("| ", page->out);
            print_escaped(page->out, table->cells.items[first + column]);
            fputc(' ', page->out);
        }
        fputs("|\n", page->out);
        if (first)
            continue;
        for (size_t column = 0; column < table->columns; column++)
            fputs(table->numeric[column] ? "| ---: " : "| --- ", page->out);
        fputs("|\n", page->out);
    }
}

const struct page_style markdown_style = {print_heading, print_line, print_table};
