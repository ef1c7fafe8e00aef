/* The columns of a diff's rows. Text, Markdown, HTML, JSON and CSV all follow from these. */
#include "analyzer/output/diff/diff.h"

#define NAME(member) MEMBER(struct label_record, label.member)
#define ROW(member) MEMBER(struct diff_record, row.member)

static struct short_text microseconds(double ns, const char *plus)
{
    struct short_text result = {"0"}; /* what rounds to 0 has no sign */
    double us = fabs(ns) / 1e3;
    if (fabs(ns) >= 5)
        snprintf(result.text, sizeof result.text, "%s%.*f", ns < 0 ? "-" : plus, MIN(decimals_for(us), 2), us);
    return result;
}

static struct short_text time_cell(double ns)
{
    return microseconds(ns, "");
}

static struct short_text change_cell(double ns)
{
    return microseconds(ns, "+");
}

const struct column diff_label_columns[] = {
    {"name", NULL, MEMBER_AS(struct label_record, label.name, COLUMN_NAME)},
    {"members", NULL, MEMBER_AS(struct label_record, label.members, COLUMN_LIST)},
    {"backend", NULL, NAME(backend)},
    {"type", NULL, NAME(type)},
    {"role", NULL, NAME(role)},
    {"shape", NULL, NAME(shape)},
    {"tensor", NULL, NAME(tensor)},
    {"layer", NULL, NAME(layer)},
    {"node", NULL, MEMBER(struct label_record, node)},
    {0},
};

const struct column diff_part_columns[] = {
    {"count", NULL, MEMBER(struct part, count)},
    {"time_ns", NULL, MEMBER(struct part, ns)},
    {"apportioned", NULL, MEMBER(struct part, apportioned)},
    {0},
};

const struct column diff_row_columns[] = {
    {NULL, "", MEMBER(struct diff_record, title)},
    {NULL, "count", MEMBER(struct diff_record, counts), .numeric = true},
    {"kind", NULL, MEMBER(struct diff_record, kind)},
    {"status", NULL, MEMBER(struct diff_record, status)},
    {"verdict", NULL, MEMBER(struct diff_record, verdict)},
    {"before_count", NULL, ROW(sides[BEFORE].count)},
    {"after_count", NULL, ROW(sides[AFTER].count)},
    {"before_ns", "before us", ROW(time.ns[BEFORE]), .cell = time_cell},
    {"after_ns", "after us", ROW(time.ns[AFTER]), .cell = time_cell},
    {"change_ns", "change us", ROW(time.change_ns), .cell = change_cell},
    {NULL, "+- us", ROW(time.margin_ns), .cell = time_cell},
    {"change_share", "%", ROW(time.change_share), .percent = true, .format = "%+.1f"},
    {"margin_ns", NULL, ROW(time.margin_ns)},
    {"threshold_ns", NULL, ROW(threshold_ns)},
    {"apportioned", NULL, ROW(apportioned)},
    {NULL, "verdict", MEMBER(struct diff_record, verdict)},
    {0},
};
