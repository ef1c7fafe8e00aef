/* Draws a diff as one web page. */
#include "analyzer/output/diff/diff.h"
#include "analyzer/output/html/frame.h"

enum { DRAWN_ROWS = 12 };

static void draw_tiles(const struct phase_diff *phase, FILE *out)
{
    g_autofree char *verdict = verdict_text(phase);
    g_autofree char *measure =
        g_strdup_printf("%s time per %s", phase->has_host_time ? "wall" : "device", unit_names[phase->unit]);
    g_autofree char *interval = g_strdup_printf("%s, ± %s", measure, percent_text(phase->margin_share).text);
    put(out, "<dl class=\"tiles\">");
    put(out, "<div><dt>Verdict</dt><dd class=\"value %s\">%s</dd><dd>%s</dd></div>", verdict_names[phase->verdict],
        verdict, phase->not_judged ? phase->not_judged : interval);
    for (enum side side = 0; side < SIDES; side++) {
        const struct phase_side *of = &phase->sides[side];
        bool has_rate = phase->unit == UNIT_TOKEN && phase->has_host_time;
        g_autofree char *rate = g_strdup_printf("%s tokens/s", number_text(of->units_per_second).text);
        g_autofree char *note = g_strdup_printf("%s, over %s", has_rate ? "by wall time" : measure,
                                                count_text(of->samples->runs, "run").text);
        put_tile(out, side == BEFORE ? "Before" : "After", has_rate ? rate : time_text(phase->wall.ns[side]).text,
                 note);
    }
    if (phase->has_host_time)
        put(out,
            "<div><dt>On the host</dt><dd class=\"value\">%s <small>was %s</small></dd><dd>of each %s, and in no "
            "row</dd></div>",
            time_text(phase->sides[AFTER].host_ns).text, time_text(phase->sides[BEFORE].host_ns).text,
            unit_names[phase->unit]);
    put(out, "</dl>\n");
}

/* A bar for each side. `longest` spans the card. */
static void draw_pair(FILE *out, const char *name, const struct diff_row *row, double longest)
{
    const double *ns = row->time.ns;
    put(out, "<li title=\"%s\"><span class=\"name\">%s</span><span>%s → %s</span><b class=\"%s\">%s</b>", name, name,
        time_text(ns[BEFORE]).text, time_text(ns[AFTER]).text, verdict_names[row->verdict],
        row->verdict == VERDICT_UNKNOWN ? "" : verdict_names[row->verdict]);
    put(out, "<svg width=\"100%%\" height=\"14\" aria-hidden=\"true\">");
    for (unsigned side = 0; side < SIDES; side++)
        put(out, "<rect class=\"%s\" y=\"%u\" width=\"%.2f%%\" height=\"6\" rx=\"3\"/>", side_names[side], side * 8,
            ns[side] > 0 ? 100 * ns[side] / longest : 0);
    put(out, "</svg></li>\n");
}

static void draw_rows(const struct phase_diff *phase, enum grouping by, FILE *out)
{
    size_t count = MIN(phase->shown->len, DRAWN_ROWS);
    const struct diff_row *const *rows = (const struct diff_row *const *)phase->shown->pdata;
    double longest = 0;
    for (size_t i = 0; i < count; i++)
        longest = fmax(longest, fmax(rows[i]->time.ns[BEFORE], rows[i]->time.ns[AFTER]));
    card_begin(out, "wide rows", "Time by row", "The first rows of the table, as means per run.");
    put(out, "<ul class=\"legend\"><li><i class=\"before\"></i>before</li><li><i class=\"after\"></i>after</li></ul>\n"
             "<ol class=\"bars pairs\">\n");
    for (size_t i = 0; i < count; i++) {
        g_autofree char *name = row_text(phase, rows[i], by);
        draw_pair(out, name, rows[i], longest);
    }
    put(out, "</ol>\n");
    card_end(out);
}

void diff_html(const void *data, FILE *out)
{
    const struct diff *diff = data;
    g_autofree char *title = g_strdup_printf("%s → %s", diff->inputs[BEFORE].name, diff->inputs[AFTER].name);
    frame_begin(out, "comparison", title, NULL, 0, &diff->diagnostics);
    struct page page = html_page(out);
    card_begin(out, "differences", "Differences between the inputs", "");
    diff_print_differences(diff, &page);
    card_end(out);
    for (const struct phase_diff *phase = diff->phases; phase < diff->phases + diff->phase_count; phase++) {
        put(out, "<section class=\"phase compared\"><h2>%s%s</h2>\n", phase_names[phase->phase],
            phase->inferred ? " (inferred)" : "");
        draw_tiles(phase, out);
        draw_rows(phase, diff->by, out);
        card_begin(out, "wide tables", "All figures", "");
        diff_print_verdict(phase, &page);
        diff_print_legend(diff_print_rows(phase, diff->by, &page), &page);
        card_end(out);
        put(out, "</section>\n");
    }
    frame_end(out);
}
