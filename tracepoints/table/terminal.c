/* The page style for a terminal: aligned columns, with long texts wrapped. */
#include "tracepoints/base/plain_text.h"
#include "tracepoints/table/page.h"

enum { GAP = 2, INDENT = 2, NARROWEST = 8 };

struct piece {
    int bytes;
    size_t columns;
    const char *ellipsis; /* empty unless the rest is cut off */
};

/* The start of `text` that fits. It ends at a space where it can, or else after a '+'. */
static struct piece first_piece(const char *text, size_t width)
{
    struct piece all = {.ellipsis = ""};
    struct piece at_space = {0};
    struct piece at_plus = {0};
    while (text[all.bytes]) {
        if (text[all.bytes] == ' ')
            at_space = all;
        else if (all.bytes && text[all.bytes - 1] == '+')
            at_plus = all;
        size_t columns = all.columns;
        size_t bytes = plain_text_next(text + all.bytes, &columns);
        if (columns > width && all.bytes)
            return at_space.bytes ? at_space : at_plus.bytes ? at_plus : all;
        all = (struct piece){all.bytes + (int)bytes, columns, ""};
    }
    return all;
}

/* Takes the piece for line number `line`, from 1, and moves the text on. */
static struct piece take_piece(const struct page *page, const char **text, size_t width, size_t line)
{
    static const char ellipsis[] = "...";
    struct piece piece = first_piece(*text, width);
    if (line == page->max_lines && (*text)[piece.bytes]) {
        piece = first_piece(*text, width - strlen(ellipsis));
        *text = "";
        return (struct piece){piece.bytes, piece.columns + strlen(ellipsis), ellipsis};
    }
    *text += piece.bytes + strspn(*text + piece.bytes, " ");
    return piece;
}

static void print_wrapped(struct page *page, const char *text, int indent)
{
    for (size_t line = 1; *text; line++) {
        int lead = line > 1 ? indent + INDENT : indent;
        const char *start = text;
        struct piece piece = take_piece(page, &text, page->width - (size_t)lead, line);
        fprintf(page->out, "%*s%.*s%s\n", lead, "", piece.bytes, start, piece.ellipsis);
    }
}

static void print_heading(struct page *page, const char *text)
{
    print_wrapped(page, text, 0);
}

static void print_line(struct page *page, const char *text)
{
    print_wrapped(page, text, INDENT);
}

/* Numbers keep their width; the widest column of text gives way. */
static void fit_columns(const struct table *table, size_t page_width, size_t *widths)
{
    for (size_t i = 0; i < table->cells.count; i++)
        widths[i % table->columns] = max_u64(widths[i % table->columns], plain_text_columns(table->cells.items[i]));
    size_t total = GAP * (table->columns - 1);
    for (size_t column = 0; column < table->columns; column++)
        total += widths[column];
    for (; total > page_width; total--) {
        size_t *widest = NULL;
        for (size_t column = 0; column < table->columns; column++)
            if (!table->numeric[column] && widths[column] > (widest ? *widest : NARROWEST))
                widest = &widths[column];
        if (!widest)
            return;
        (*widest)--;
    }
}

/* Prints one line of a row, and moves `rest` on. Returns whether anything is left. */
static bool print_row_line(const struct page *page, const struct table *table, const size_t *widths, const char **rest,
                           size_t line)
{
    size_t indent = line > 1 ? INDENT : 0;
    bool more = false;
    size_t owed = 0; /* spaces are held back, so that no line ends in one */
    for (size_t column = 0; column < table->columns; column++) {
        if (!*rest[column]) {
            owed += widths[column] + GAP;
            continue;
        }
        const char *start = rest[column];
        struct piece piece = take_piece(page, &rest[column], widths[column] - indent, line);
        size_t lead = table->numeric[column] ? widths[column] - piece.columns : indent;
        fprintf(page->out, "%*s%.*s%s", (int)(owed + lead), "", piece.bytes, start, piece.ellipsis);
        owed = widths[column] - piece.columns - lead + GAP;
        more = more || *rest[column];
    }
    fputc('\n', page->out);
    return more;
}

static void print_table(struct page *page, const struct table *table)
{
    size_t widths[TABLE_MAX_COLUMNS] = {0};
    fit_columns(table, page->width, widths);
    for (size_t first = 0; first < table->cells.count; first += table->columns) {
        const char *rest[TABLE_MAX_COLUMNS];
        memcpy(rest, &table->cells.items[first], table->columns * sizeof *rest);
        for (size_t line = 1; print_row_line(page, table, widths, rest, line);)
            line++;
    }
}

const struct page_style terminal_style = {print_heading, print_line, print_table};
