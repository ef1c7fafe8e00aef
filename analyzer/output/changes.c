#include "analyzer/output/changes.h"

#include "analyzer/output/diff/diff.h"
#include "analyzer/output/json.h"

static const struct column op_columns[] = {
    {"name", "op", MEMBER(struct changed_op, label.name)},
    {"type", "type", MEMBER(struct changed_op, label.type)},
    {"role", "role", MEMBER(struct changed_op, label.role)},
    {"backend", NULL, MEMBER(struct changed_op, label.backend)},
    {"family", "family", MEMBER(struct changed_op, family)},
    {"before_ns", "before us", MEMBER(struct changed_op, ns[BEFORE]), .unit = 1e3},
    {"after_ns", "after us", MEMBER(struct changed_op, ns[AFTER]), .unit = 1e3},
    {"change_ns", "change us", MEMBER(struct changed_op, change_ns), .unit = 1e3, .format = "%+.2f"},
    {"change_share", "%", MEMBER(struct changed_op, change_share), .percent = true, .format = "%+.1f"},
    {0},
};

static const struct change *change_at(const struct changes *changes, guint index)
{
    return &g_array_index(changes->found, struct change, index);
}

/* RFC 3339, which --at takes too. */
static struct short_text date_text(uint64_t ns)
{
    struct short_text date = clock_text(ns);
    *strchr(date.text, ' ') = 'T';
    g_strlcpy(strchr(date.text, '.'), "Z", 2);
    return date;
}

static char *headline_of(const struct change *change)
{
    return g_strdup_printf("%s of %s%s%s became %.1f%% %s", phase_names[change->phase],
                           *change->model ? change->model : "an unnamed model", *change->host ? " on " : "",
                           change->host, fabs(change->ratio - 1) * 100, change->ratio > 1 ? "slower" : "faster");
}

static char *sentence_of(const struct change *change)
{
    g_autofree char *headline = headline_of(change);
    GString *text = g_string_new(headline);
    for (size_t i = 0; i < MIN(change->op_count, 3); i++) {
        const struct changed_op *op = &change->ops[i];
        g_string_append_printf(text, "%s%s%s%s %c%s", i ? ", " : ": ", op->label.name, *op->label.role ? " " : "",
                               op->label.role, op->change_ns > 0 ? '+' : '-',
                               duration_text((uint64_t)op->size_ns).text);
    }
    for (size_t i = 0; i < change->differences.count; i++) {
        g_autofree char *difference = difference_text(&change->differences.items[i]);
        g_string_append_printf(text, "; %s", difference);
    }
    return g_string_free(text, false);
}

static json_t *flat_change(const struct change *change)
{
    g_autofree char *sentence = sentence_of(change);
    const struct member members[] = {
        {"at", json_string(date_text(change->at_ns).text)},
        {"interval_ns", figure(change->interval_ns)},
        {"host", text(change->host)},
        {"model", text(change->model)},
        {"phase", json_string(phase_names[change->phase])},
        {"ratio", real(change->ratio)},
        {"unit", json_string(change->of_tokens ? "token" : "run")},
        {"before_ns", real(change->ns[BEFORE])},
        {"after_ns", real(change->ns[AFTER])},
        {"text", json_string(sentence)},
    };
    return object_of(members, LENGTH_OF(members));
}

json_t *changes_to_json(const struct changes *changes)
{
    json_t *all = json_array();
    for (guint i = 0; i < changes->found->len; i++) {
        const struct change *change = change_at(changes, i);
        json_t *ops = RECORDS_TO_JSON(op_columns, 0, change->ops, change->op_count);
        const struct member lists[] = {{"ops", ops}, {"differences", differences_to_json(&change->differences)}};
        json_array_append_new(all, object_with(flat_change(change), lists, LENGTH_OF(lists)));
    }
    return all;
}

static void print_change(const struct change *change, struct page *page)
{
    g_autofree char *headline = headline_of(change);
    page_heading(page, "%s  %s", date_text(change->at_ns).text, headline);
    page_line(page, "at equal work a %s took %s before, and %s after", change->of_tokens ? "token" : "run",
              duration_text((uint64_t)change->ns[BEFORE]).text, duration_text((uint64_t)change->ns[AFTER]).text);
    for (size_t i = 0; i < change->differences.count; i++) {
        g_autofree char *difference = difference_text(&change->differences.items[i]);
        page_line(page, "%s", difference);
    }
    if (!change->differences.count)
        page_line(page, "no difference is recorded in device, driver, build, settings, kernels or clocks");
    PAGE_RECORDS(page, table_of(op_columns, 0, NULL), change->ops, change->op_count);
}

static void print_page(const void *data, struct page *page)
{
    const struct changes_view *view = data;
    for (guint i = 0; i < view->changes->found->len; i++)
        print_change(change_at(view->changes, i), page);
    if (!view->changes->found->len)
        page_heading(page, "no lasting change of speed at equal work, in %s with runs",
                     count_text(view->changes->intervals, "interval").text);
    warnings_print(view->diagnostics, page);
}

static void print_json(const void *data, FILE *out)
{
    const struct changes_view *view = data;
    const struct member members[] = {{"intervals", figure(view->changes->intervals)},
                                     {"changes", changes_to_json(view->changes)}};
    json_print(object_with(status_to_json(view->diagnostics), members, LENGTH_OF(members)), out);
}

static void print_csv(const void *data, FILE *out)
{
    const struct changes_view *view = data;
    csv_print(flat_change(&(struct change){.host = "", .model = ""}), true, out);
    for (guint i = 0; i < view->changes->found->len; i++)
        csv_print(flat_change(change_at(view->changes, i)), false, out);
    diagnostics_say(view->diagnostics);
}

const struct printers changes_printers = {print_page, {[FORMAT_JSON] = print_json, [FORMAT_CSV] = print_csv}};
