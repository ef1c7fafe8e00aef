/* Time by op: the families side by side, and the costliest rows. */
#include "analyzer/output/html/cards.h"

#include <math.h>

static double total_of(const struct view *view, size_t place)
{
    uint64_t total = row_figures(view->phase, view->rows[place], view->totals.whole_ns).total_ns;
    return total == FIGURE_UNKNOWN ? 0 : (double)total;
}

/* Its legend serves the other charts too. */
static void draw_families(const struct view *view, double whole)
{
    double totals[FAMILY_COUNT + 1] = {[FAMILY_COUNT] = whole};
    for (size_t i = 0; i < view->row_count; i++) {
        totals[family_of(&view->rows[i]->label)] += total_of(view, i);
        totals[FAMILY_COUNT] -= total_of(view, i);
    }
    const char *rest = view->phase->unattributed_ns ? "idle or in no row" : "idle";
    bool roles = totals[FAMILY_FEED_FORWARD] + totals[FAMILY_PROJECTION] > 0;
    put(view->out, "<svg class=\"stack\" width=\"100%%\" height=\"14\" aria-hidden=\"true\">");
    double x = 0;
    for (unsigned i = 0; i <= FAMILY_COUNT; i++) {
        if (totals[i] >= 1)
            put(view->out, "<rect class=\"f%u\" x=\"%.2f%%\" width=\"%.2f%%\" height=\"14\"/>", i, 100 * x / whole,
                100 * totals[i] / whole);
        x += totals[i];
    }
    put(view->out, "</svg>\n<ul class=\"legend\">");
    for (unsigned i = 0; i <= FAMILY_COUNT; i++)
        if (totals[i] >= 1)
            put(view->out, "<li><i class=\"f%u\"></i>%s <b>%s</b></li>", i,
                i == FAMILY_COUNT              ? rest
                : i == FAMILY_MATMUL && !roles ? "matmuls"
                                               : family_names[i],
                percent_text(totals[i] / whole).text);
    put(view->out, "</ul>\n");
}

static void draw_row(const struct view *view, size_t place, double whole)
{
    const struct row *row = view->rows[place];
    const struct step_label *label = &row->label;
    double total = total_of(view, place);
    char name[PAGE_LINE_MAX];
    summary_name_row(name, row, BY_SHAPE);
    put(view->out, "<li title=\"%s: %s each\"><span class=\"rank\">%zu</span>", name,
        time_text(row_figures(view->phase, row, FIGURE_UNKNOWN).mean_ns).text, place + 1);
    put(view->out, "<span class=\"name\"><b>%s</b> %s %s %s</span><span>%s</span><b>%s</b>", label->name, label->role,
        label->type, label->shape, time_text(per_run(view, total)).text, percent_text(total / whole).text);
    put(view->out,
        "<svg width=\"100%%\" height=\"6\" aria-hidden=\"true\"><rect class=\"f%u\" width=\"%.2f%%\" height=\"6\" "
        "rx=\"3\"/></svg></li>\n",
        family_of(label), 100 * total / total_of(view, 0));
}

void draw_ops(const struct view *view)
{
    const struct phase_profile *phase = view->phase;
    char lead[PAGE_LINE_MAX];
    int length = snprintf(lead, sizeof lead, "The mean for one %s, and its share of the whole.", run_noun(view));
    if (phase->stepwise_runs && phase->stepwise_runs < phase->runs)
        snprintf(lead + length, sizeof lead - (size_t)length, " Estimated from the %s timed step by step.",
                 count_text(phase->stepwise_runs, run_noun(view)).text);
    card_begin(view->out, "ops", "Time by op", lead);
    double whole = known_or_nan(view->totals.whole_ns);
    if (!view->row_count || !(whole > 0) || total_of(view, 0) <= 0) {
        put_missing(view->out, "No step has a time: timing was off, or no run was timed step by step.");
        card_end(view->out);
        return;
    }
    draw_families(view, whole);
    put(view->out, "<ol class=\"bars\">\n");
    size_t others = 0;
    double rest = 0;
    for (size_t i = 0; i < view->row_count && total_of(view, i) > 0; i++) {
        if (i < RANKED_ROWS)
            draw_row(view, i, whole);
        others += i >= RANKED_ROWS;
        rest += i >= RANKED_ROWS ? total_of(view, i) : 0;
    }
    if (others)
        put(view->out, "<li><span></span><span class=\"name\">%s</span><span>%s</span><b>%s</b></li>\n",
            count_text(others, "more row").text, time_text(per_run(view, rest)).text, percent_text(rest / whole).text);
    put(view->out, "</ol>\n");
    card_end(view->out);
}
