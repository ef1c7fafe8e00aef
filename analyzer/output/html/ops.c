/* Time by op: the families side by side, and the costliest rows. */
#include "analyzer/output/html/cards.h"

/* Its legend serves the other charts too. */
static void draw_families(FILE *out, const struct overview *overview)
{
    const double *shares = overview->family_shares;
    const char *rest = overview->phase->unattributed_ns ? "idle or in no row" : "idle";
    bool roles = shares[FAMILY_FEED_FORWARD] > 0 || shares[FAMILY_PROJECTION] > 0;
    put(out, "<svg class=\"stack\" width=\"100%%\" height=\"14\" aria-hidden=\"true\">");
    double x = 0;
    for (unsigned i = 0; i <= FAMILY_COUNT; x += shares[i++])
        if (shares[i] > 0)
            put(out, "<rect class=\"f%u\" x=\"%.2f%%\" width=\"%.2f%%\" height=\"14\"/>", i, 100 * x, 100 * shares[i]);
    put(out, "</svg>\n<ul class=\"legend\">");
    for (unsigned i = 0; i <= FAMILY_COUNT; i++)
        if (shares[i] > 0)
            put(out, "<li><i class=\"f%u\"></i>%s <b>%s</b></li>", i,
                i == FAMILY_COUNT              ? rest
                : i == FAMILY_MATMUL && !roles ? "matmuls"
                                               : family_names[i],
                percent_text(shares[i]).text);
    put(out, "</ul>\n");
}

static void draw_row(FILE *out, const struct ranked_row *row, double longest_ns)
{
    const struct step_label *label = &row->row->label;
    char name[PAGE_LINE_MAX];
    summary_name_row(name, row->row, BY_SHAPE);
    put(out, "<li title=\"%s: %s each\"><span class=\"rank\">%zu</span>", name, time_text(row->figures.mean_ns).text,
        row->rank);
    put(out, "<span class=\"name\"><b>%s</b> %s %s %s</span><span>%s</span><b>%s</b>", label->name, label->role,
        label->type, label->shape, time_text(row->run_ns).text, percent_text(row->figures.share).text);
    put(out,
        "<svg width=\"100%%\" height=\"6\" aria-hidden=\"true\"><rect class=\"f%u\" width=\"%.2f%%\" height=\"6\" "
        "rx=\"3\"/></svg></li>\n",
        row->family, 100 * row->run_ns / longest_ns);
}

void draw_ops(FILE *out, const struct overview *overview)
{
    const struct phase_profile *phase = overview->phase;
    g_autoptr(GString) lead = g_string_new(NULL);
    g_string_printf(lead, "The mean for one %s, and its share of the whole.", run_noun(overview));
    if (phase->stepwise_runs && phase->stepwise_runs < phase->runs)
        g_string_append_printf(lead, " Estimated from the %s timed step by step.",
                               count_text(phase->stepwise_runs, run_noun(overview)).text);
    card_begin(out, "ops", "Time by op", lead->str);
    if (!overview->ranked_count) {
        put_missing(out, "No step has a time: timing was off, or no run was timed step by step.");
        card_end(out);
        return;
    }
    draw_families(out, overview);
    put(out, "<ol class=\"bars\">\n");
    for (size_t i = 0; i < overview->ranked_count; i++)
        draw_row(out, &overview->ranked[i], overview->ranked[0].run_ns);
    if (overview->other_rows.count)
        put(out, "<li><span></span><span class=\"name\">%s</span><span>%s</span><b>%s</b></li>\n",
            count_text(overview->other_rows.count, "more row").text, time_text(overview->other_rows.ns).text,
            percent_text(overview->other_rows.share).text);
    put(out, "</ol>\n");
    card_end(out);
}
