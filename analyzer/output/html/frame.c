#include "analyzer/output/html/frame.h"

#include "html_assets.h"
#include "version.h"

enum { WARNINGS_SHOWN = 500 };

static void put_head(FILE *out, const char *title, bool complete, bool live)
{
    put(out,
        "<!DOCTYPE html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\n"
        "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src '%s'; script-src '%s'; "
        "%simg-src data:; base-uri 'none'; form-action 'none'\">\n"
        "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
        "<link rel=\"icon\" href=\"data:,\">\n<title>%s%s · infer</title>\n<style>",
        report_css_hash, live ? live_js_hash : sort_js_hash, live ? "connect-src 'self'; " : "",
        complete ? "" : "Incomplete: ", title);
    fwrite(report_css, 1, sizeof report_css, out);
    put(out, "</style></head>\n");
}

static void put_warnings(FILE *out, const struct diagnostics *diagnostics, bool complete)
{
    size_t count = diagnostics->warnings.count;
    put(out, "<section class=\"alert%s\" role=\"alert\"><h2>%s</h2><ul>\n", complete ? "" : " grave",
        complete ? "Warnings" : "These figures are incomplete");
    for (size_t i = 0; i < min_u64(count, WARNINGS_SHOWN); i++)
        put(out, "<li>%s</li>\n", diagnostics->warnings.items[i]);
    if (count > WARNINGS_SHOWN)
        put(out, "<li>and %zu more</li>\n", count - WARNINGS_SHOWN);
    put(out, "</ul></section>\n");
}

static void begin(FILE *out, bool live, const char *kind, const char *title, const struct fact *facts,
                  size_t fact_count, const struct diagnostics *diagnostics)
{
    bool complete = diagnostics_are_complete(diagnostics);
    put_head(out, title, complete, live);
    put(out, "<body><header><div><p class=\"brand\">infer <span>%s</span></p><h1>%s</h1></div>\n<dl>", kind, title);
    for (size_t i = 0; i < fact_count; i++)
        if (*facts[i].value)
            put(out, "<div><dt>%s</dt><dd>%s</dd></div>", facts[i].name, facts[i].value);
    put(out, "</dl></header>\n<main>\n");
    if (diagnostics->warnings.count || !complete)
        put_warnings(out, diagnostics, complete);
}

void frame_begin(FILE *out, const char *kind, const char *title, const struct fact *facts, size_t fact_count,
                 const struct diagnostics *diagnostics)
{
    begin(out, false, kind, title, facts, fact_count, diagnostics);
}

void frame_begin_live(FILE *out, const char *title, const struct fact *facts, size_t fact_count,
                      const struct diagnostics *diagnostics)
{
    begin(out, true, "monitor", title, facts, fact_count, diagnostics);
}

void frame_end_live(FILE *out)
{
    put(out, "</main>\n<footer>infer-analyze %s (%s) · <a href=\"metrics\">metrics</a></footer>\n<script>",
        INFER_VERSION, INFER_BUILD);
    fwrite(live_js, 1, sizeof live_js, out);
    put(out, "</script></body></html>\n");
}

void frame_end(FILE *out)
{
    put(out,
        "</main>\n<footer>Written by infer-analyze %s (%s). This file is complete in itself, and loads nothing."
        "</footer>\n<script>",
        INFER_VERSION, INFER_BUILD);
    fwrite(sort_js, 1, sizeof sort_js, out);
    put(out, "</script></body></html>\n");
}
