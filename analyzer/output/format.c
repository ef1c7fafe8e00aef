#include "analyzer/output/format.h"

#include "analyzer/base/message.h"

const struct format formats[FORMAT_COUNT] = {
    [FORMAT_TEXT] = {.name = "text", .style = &terminal_style},
    [FORMAT_JSON] = {.name = "json"},
    [FORMAT_CSV] = {.name = "csv"},
    [FORMAT_MARKDOWN] = {.name = "markdown", .style = &markdown_style},
    [FORMAT_OPENMETRICS] = {.name = "openmetrics"},
    [FORMAT_PROMETHEUS] = {.name = "prometheus"},
    [FORMAT_PERFETTO] = {.name = "perfetto"},
    [FORMAT_HTML] = {.name = "html"},
    [FORMAT_SQLITE] = {.name = "sqlite"},
    [FORMAT_PPROF] = {.name = "pprof"},
    [FORMAT_FOLDED] = {.name = "folded"},
};

void format_print(enum format_kind kind, const struct printers *printers, const void *view, FILE *out)
{
    struct page page = {.style = formats[kind].style, .out = out, .width = TERMINAL_COLUMNS};
    if (page.style)
        printers->page(view, &page);
    else
        printers->others[kind](view, out);
    need_memory(!page.failed);
}
