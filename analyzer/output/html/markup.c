#include "analyzer/output/html/markup.h"

#include <glib.h>

void put(FILE *out, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *markup = g_markup_vprintf_escaped(format, args);
    va_end(args);
    fputs(markup, out);
}

void card_begin(FILE *out, const char *classes, const char *title, const char *sentence)
{
    put(out, "<section class=\"card %s\"><h2>%s</h2>\n", classes, title);
    if (*sentence)
        put(out, "<p class=\"lead\">%s</p>\n", sentence);
}

void card_end(FILE *out)
{
    put(out, "</section>\n");
}

void put_missing(FILE *out, const char *why)
{
    put(out, "<p class=\"missing\">%s</p>\n", why);
}

void put_tile(FILE *out, const char *name, const char *value, const char *note)
{
    g_autofree char *number = g_strndup(value, strcspn(value, " %"));
    put(out, "<div><dt>%s</dt><dd class=\"value\">%s<small>%s</small></dd><dd>%s</dd></div>\n", name, number,
        value + strlen(number), note);
}

static void print_heading(struct page *page, const char *text)
{
    put(page->out, "<h3>%s</h3>\n", text);
}

static void print_line(struct page *page, const char *text)
{
    put(page->out, "<p class=\"line\">%s</p>\n", text);
}

static void print_header(FILE *out, const char *text, bool numeric)
{
    g_autoptr(GRegex) micro = g_regex_new("\\bus\\b", 0, 0, NULL);
    g_autofree char *header = g_regex_replace_literal(micro, text, -1, 0, "µs", 0, NULL);
    put(out, numeric ? "<th class=\"n\">%s</th>" : "<th>%s</th>", header);
}

/* Of the op's name that begins the text, or of the list of them in a log's joined row. */
static size_t name_length(const char *text)
{
    static const char letters[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789+";
    size_t length = strspn(text, letters);
    while (length && strncmp(text + length, ", ", 2) == 0 && strspn(text + length + 2, letters))
        length += 2 + strspn(text + length + 2, letters);
    return length;
}

/* An op's name stands out from the type and shape that follow it. A chain has several ops. */
static void print_cell(FILE *out, const char *text, bool numeric)
{
    size_t name = name_length(text);
    if (numeric || name < 3 || *text < 'A' || (text[name] && text[name] != ' ')) {
        put(out, numeric ? "<td class=\"n\">%s</td>" : "<td>%s</td>", text);
        return;
    }
    put(out, "<td class=\"op\">");
    while (*text) {
        const char *arrow = strstr(text, " -> ");
        size_t length = arrow ? (size_t)(arrow - text) + strlen(" -> ") : strlen(text);
        g_autofree char *op = g_strndup(text, name_length(text));
        g_autofree char *rest = g_strndup(text + strlen(op), length - strlen(op));
        put(out, "<b>%s</b>%s", op, rest);
        text += length;
    }
    put(out, "</td>");
}

static void print_table(struct page *page, const struct table *table)
{
    FILE *out = page->out;
    put(out, "<div class=\"scroll\" tabindex=\"0\"><table><thead>");
    for (size_t first = 0; first < table->cells.count; first += table->columns) {
        put(out, "<tr>");
        for (size_t column = 0; column < table->columns; column++)
            (first ? print_cell : print_header)(out, table->cells.items[first + column], table->numeric[column]);
        fputs(first ? "</tr>\n" : "</tr></thead><tbody>\n", out);
    }
    put(out, "</tbody></table></div>\n");
}

struct page html_page(FILE *out)
{
    static const struct page_style style = {print_heading, print_line, print_table};
    return (struct page){.style = &style, .out = out};
}

/* `units` step by a thousand, and NULL follows the last. */
static struct short_text scaled_text(double value, const char *const *units, const char *suffix)
{
    struct short_text result = {"–"};
    for (; value >= 999.5 && units[1]; units++)
        value /= 1000;
    if (isfinite(value))
        snprintf(result.text, sizeof result.text, "%.*f%s%s", decimals_for(value), value, *units, suffix);
    return result;
}

struct short_text number_text(double value)
{
    return scaled_text(value, (const char *const[]){"", NULL}, "");
}

struct short_text time_text(double ns)
{
    if (ns >= HOURS_FROM_SECONDS * 1e9)
        return scaled_text(ns / 3600e9, (const char *const[]){" h", NULL}, "");
    return scaled_text(ns, (const char *const[]){" ns", " µs", " ms", " s", NULL}, "");
}

struct short_text rate_text(double per_second, const char *unit)
{
    return scaled_text(per_second, (const char *const[]){" ", " k", " M", " G", " T", " P", NULL}, unit);
}

struct short_text percent_text(double share)
{
    struct short_text result = {"–"};
    if (isfinite(share))
        snprintf(result.text, sizeof result.text, "%.1f%%", share * 100);
    return result;
}

struct short_text cut_text(const char *text)
{
    enum { KEPT = 24 };
    struct short_text result;
    size_t length = strnlen(text, KEPT);
    while (length && (text[length] & 0xc0) == 0x80)
        length--;
    snprintf(result.text, sizeof result.text, "%.*s%s", (int)length, text, text[length] ? "…" : "");
    return result;
}
