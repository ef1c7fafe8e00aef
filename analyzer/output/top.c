#include "analyzer/output/top.h"

#include "analyzer/base/message.h"
#include "tracepoints/table/summary.h"

/* A narrower terminal has no room for the device's name. */
enum { WIDE_COLUMNS = 110 };

static struct short_text number_text(double number)
{
    struct short_text result = {"-"};
    if (!isnan(number))
        snprintf(result.text, sizeof result.text, "%.1f", number);
    return result;
}

static void print_contexts(struct page *page, const GPtrArray *contexts, size_t limit)
{
    static const char *const texts[] = {"program", "model", "device"};
    static const char *const numbers[] = {"pid", "decode tok/s", "other tok/s", "ms/run", "GPU %"};
    struct table table = {0};
    size_t text_count = LENGTH_OF(texts) - (page->width < WIDE_COLUMNS);
    for (size_t i = 0; i < text_count; i++)
        table_add_column(&table, texts[i], false);
    for (size_t i = 0; i < LENGTH_OF(numbers); i++)
        table_add_column(&table, numbers[i], true);
    for (size_t i = 0; i < contexts->len && i < limit; i++) {
        const struct context_activity *context = contexts->pdata[i];
        const struct context_event *event = &context->event;
        const char *const cells[] = {event->program, event->model, event->device};
        for (size_t j = 0; j < text_count; j++)
            table_add_cell(&table, "%s", event->pid ? cells[j] : "-");
        table_add_cell(&table, event->pid ? "%d" : "-", event->pid);
        table_add_cell(&table, "%s", number_text(context->rates.decode_tokens).text);
        table_add_cell(&table, "%s", number_text(context->rates.other_tokens).text);
        table_add_cell(&table, context->runs ? "%.3f" : "over %.0f", context->run_ms);
        table_add_cell(&table, "%s", number_text(context->rates.gpu_percent).text);
    }
    page_table(page, &table);
    if (contexts->len > limit)
        page_line(page, "and %s, less busy", count_text(contexts->len - limit, "more context").text);
}

static void print_ops(struct page *page, const GArray *ops, enum grouping by, size_t limit)
{
    static const char *const headers[] = {"time %", "count/s", "mean us", "GFLOP/s", "GB/s"};
    struct table table = {0};
    table_add_column(&table, rows_are_ops(by) ? "op" : grouping_names[by], false);
    table_add_column(&table, "phase", false);
    for (size_t i = 0; i < LENGTH_OF(headers); i++)
        table_add_column(&table, headers[i], true);
    for (size_t i = 0; i < ops->len && i < limit; i++) {
        const struct op_activity *op = &g_array_index(ops, struct op_activity, i);
        const struct step_label *label = op->label;
        const char *detail = by == BY_NODE ? label->tensor : *label->role ? label->role : label->shape;
        const double numbers[] = {op->per_second, op->mean_us, op->gflops_per_second, op->gbytes_per_second};
        table_add_cell(&table, by == BY_SHAPE || by == BY_NODE ? "%s %s %s" : "%s", label->name, label->type, detail);
        table_add_cell(&table, op->settings ? "%s, %.40s" : "%s", phase_names[op->phase], op->settings);
        table_add_cell(&table, "%s", number_text(op->time_percent).text);
        for (size_t j = 0; j < LENGTH_OF(numbers); j++)
            table_add_cell(&table, numbers[j] > 0 ? "%.1f" : "-", numbers[j]);
    }
    page_table(page, &table);
}

static void print_trouble(struct page *page, const struct activity *activity, const struct diagnostics *diagnostics)
{
    const struct summary *summary = &activity->summary;
    if (activity->stalled_ns)
        page_line(page, "stalls: %s, of which %s %s", duration_text(activity->stalled_ns).text,
                  activity->worst_stall->kind, duration_text(activity->worst_stall->total_ns).text);
    if (summary->errors.count)
        page_line(page, "%s, the first %s: %s", count_text(summary->error_count, "error").text,
                  summary->errors.items[0].status, summary->errors.items[0].message);
    if (diagnostics->damaged && diagnostics->warnings.count)
        page_line(page, "these figures are incomplete: %s", diagnostics->warnings.items[0]);
    else if (!diagnostics_are_complete(diagnostics))
        page_line(page, "these figures are incomplete: %s and %s were lost",
                  count_text(diagnostics->loss.runs, "run").text, count_text(diagnostics->loss.events, "event").text);
}

static void print_heading(struct page *page, const struct activity *activity)
{
    const struct rates *rates = &activity->rates;
    g_autoptr(GDateTime) date = g_date_time_new_now_utc();
    g_autofree char *now = g_date_time_format(date, "%T UTC");
    if (!activity->contexts->len)
        page_heading(page, "%s  no run has ended in the last second", now);
    else if (!activity->runs)
        page_heading(page, "%s  busy: a run has been going for %s", now,
                     duration_text(activity->longest_running_ns).text);
    else if (isnan(rates->decode_tokens))
        page_heading(page, "%s  %.1f graphs/s  GPU busy %s %%", now, rates->runs, number_text(rates->gpu_percent).text);
    else
        page_heading(page, "%s  %.1f tokens/s decode, %.1f other  GPU busy %s %%", now, rates->decode_tokens,
                     rates->other_tokens, number_text(rates->gpu_percent).text);
}

void frame_print(const struct activity *activity, const struct diagnostics *diagnostics, FILE *out,
                 struct frame_size size)
{
    struct page page = {.style = &terminal_style, .out = out, .width = size.width};
    print_heading(&page, activity);
    print_trouble(&page, activity, diagnostics);
    if (activity->contexts->len) {
        print_contexts(&page, activity->contexts, size.contexts);
    } else {
        page_line(&page, "A program that uses libinfer, or the layer, shows here as soon as it runs a model.");
        page_line(&page, "If one is running, `infer-analyze doctor` checks whether you may trace it.");
    }
    if (activity->runs)
        print_ops(&page, activity->ops, activity->by, size.ops);
    need_memory(!page.failed);
}
