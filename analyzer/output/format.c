#include "analyzer/output/format.h"

#include "analyzer/output/runs.h"
#include "analyzer/output/summary.h"

const struct format formats[FORMAT_COUNT] = {
    {FORMAT_TEXT, "text", &terminal_style, summary_page, runs_page},
    {FORMAT_JSON, "json", NULL, summary_json, runs_json},
    {FORMAT_CSV, "csv", NULL, summary_csv, runs_csv},
    {FORMAT_MARKDOWN, "markdown", &markdown_style, summary_page, runs_page},
    {FORMAT_OPENMETRICS, "openmetrics", .print_summary = summary_metrics},
    {FORMAT_PROMETHEUS, "prometheus", .print_summary = summary_metrics},
    {FORMAT_PERFETTO, .name = "perfetto"},
    {FORMAT_HTML, .name = "html"},
    {FORMAT_SQLITE, .name = "sqlite"},
    {FORMAT_PPROF, .name = "pprof"},
    {FORMAT_FOLDED, .name = "folded"},
};

struct page page_for(enum format_kind kind, FILE *out)
{
    return (struct page){.style = formats[kind].style, .out = out, .width = TERMINAL_COLUMNS};
}
