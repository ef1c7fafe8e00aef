/* The columns of requests, and the reports that follow from them. doc/formats.md describes every field. */
#include "analyzer/output/requests.h"

/* The traits of a page's table. */
enum { LISTED = 1, SLOWEST = 2, UNNAMED = 4, ONE_CONTEXT = 8 };

/* It begins with its request, so those columns fit it too. */
struct explained_request {
    struct request request;
    const char *why;
    struct short_text context; /* the first digits of its id */
};

#define REQUEST(member) MEMBER(struct request, member)
#define IN_MS .unit = 1e6

const struct column request_columns[] = {
    {"id", NULL, REQUEST(id)},
    {"context", NULL, MEMBER_AS(struct request, context, COLUMN_ID)},
    {NULL, "context", MEMBER(struct explained_request, context.text), .unless = ONE_CONTEXT},
    {"request", "request", REQUEST(figures.number)},
    {"started", "started, UTC", MEMBER_AS(struct request, figures.started_ns, COLUMN_DATE), .not_on_pages = SLOWEST},
    {"inferred", NULL, REQUEST(figures.inferred)},
    {"prompt_tokens", "prompt", REQUEST(figures.prompt_tokens)},
    {"cached_tokens", "cached", REQUEST(figures.cached_tokens), .not_on_pages = SLOWEST},
    {"generated_tokens", "answer", REQUEST(figures.generated_tokens)},
    {"queue_ns", "queue", REQUEST(figures.queue_ns), IN_MS, .not_on_pages = SLOWEST},
    {"first_token_ns", "first", REQUEST(figures.first_token_ns), IN_MS, .not_on_pages = SLOWEST},
    {"token_gap_p50_ns", "gap p50", REQUEST(figures.token_gap_p50_ns), IN_MS, .not_on_pages = SLOWEST},
    {"token_gap_max_ns", "gap max", REQUEST(figures.token_gap_max_ns), IN_MS, .not_on_pages = SLOWEST},
    {"device_ns", "device", REQUEST(figures.device_ns), IN_MS, .not_on_pages = SLOWEST},
    {"duration_ns", "time ms", REQUEST(figures.duration_ns), IN_MS, .not_on_pages = LISTED},
    {"reason", "end", REQUEST(reason), .not_on_pages = SLOWEST},
    {"runs", NULL, REQUEST(figures.runs)},
    {"preemptions", NULL, REQUEST(figures.preemptions)},
    {"cause", "slowed by", REQUEST(cause), .not_on_pages = SLOWEST},
    {"waited_ns", NULL, REQUEST(figures.delays[DELAY_WAITED])},
    {"other_prompts_ns", NULL, REQUEST(figures.delays[DELAY_PROMPTS])},
    {"preempted_ns", NULL, REQUEST(figures.delays[DELAY_PREEMPTED])},
    {"stalls_ns", NULL, REQUEST(figures.delays[DELAY_STALLS])},
    {"pause_ns", NULL, REQUEST(figures.delays[DELAY_PAUSE])},
    {"delayed_by", NULL, REQUEST(figures.delayed_by)},
    {"pause_run", NULL, REQUEST(figures.pause_run)},
    {NULL, "id", REQUEST(id), .unless = UNNAMED},
    {NULL, "why it was slower", MEMBER(struct explained_request, why), .unless = LISTED},
    {0},
};

#define SUM(member) MEMBER(struct request_summary, member)

static const struct column summary_columns[] = {
    {"count", NULL, SUM(count)},
    {"inferred", NULL, SUM(inferred)},
    {"cancelled", NULL, SUM(cancelled)},
    {"failed", NULL, SUM(failed)},
    {"unfinished", NULL, SUM(unfinished)},
    {"slow", NULL, SUM(slow)},
    {"prompt_tokens", NULL, SUM(prompt_tokens)},
    {"cached_tokens", NULL, SUM(cached_tokens)},
    {"generated_tokens", NULL, SUM(generated_tokens)},
    {"device_ns", NULL, SUM(device_ns)},
    {0},
};

#define PERCENTILE(member) MEMBER(struct request_percentiles, member)

static const struct column percentile_columns[] = {
    {NULL, "time", PERCENTILE(words)},
    {"count", "count", PERCENTILE(count)},
    {"p50_ns", "p50 ms", PERCENTILE(p50_ns), IN_MS},
    {"p90_ns", "p90 ms", PERCENTILE(p90_ns), IN_MS},
    {"p99_ns", "p99 ms", PERCENTILE(p99_ns), IN_MS},
    {"max_ns", "max ms", PERCENTILE(max_ns), IN_MS},
    {0},
};

static void print_table(struct page *page, const struct request *requests, size_t count, unsigned traits)
{
    traits |= UNNAMED | ONE_CONTEXT;
    for (size_t i = 0; i < count; i++)
        traits &= ~(unsigned)((requests[i].named ? UNNAMED : 0) |
                              (requests[i].context != requests->context ? ONE_CONTEXT : 0));
    struct table table = table_of(request_columns, traits, NULL);
    for (size_t i = 0; i < count; i++) {
        g_autofree char *why = request_explain(&requests[i]);
        struct explained_request explained = {requests[i], .why = why};
        snprintf(explained.context.text, sizeof explained.context.text, "%08" PRIx64, requests[i].context >> 32);
        page_add_record(page, &table, &explained);
    }
    page_table(page, &table);
}

void requests_print_headline(struct page *page, const struct request_summary *summary)
{
    if (!summary->count)
        return;
    g_autoptr(GString) text = g_string_new("");
    for (enum request_time which = REQUEST_FIRST_TOKEN; which <= REQUEST_TOKEN_GAP; which++) {
        struct request_percentiles times = request_percentiles(summary, which);
        if (times.count)
            g_string_append_printf(text, "; %s p50 %s, p99 %s", times.words, duration_text(times.p50_ns).text,
                                   duration_text(times.p99_ns).text);
    }
    page->started = false; /* no blank line after the speeds */
    page_heading(page, "requests %" PRIu64 "%s%s", summary->count, summary->inferred ? ", inferred" : "", text->str);
}

char *requests_count_text(const struct request_summary *summary)
{
    GString *text = g_string_new(count_text(summary->count, "request").text);
    const uint64_t counts[] = {summary->inferred, summary->cancelled, summary->failed, summary->unfinished};
    const char *const words[] = {"inferred", "cancelled", "failed", "unfinished"};
    for (size_t i = 0; i < LENGTH_OF(counts); i++)
        if (counts[i])
            g_string_append_printf(text, ", %" PRIu64 " %s", counts[i], words[i]);
    return g_string_free(text, false);
}

void requests_print_totals(struct page *page, const struct request_summary *summary)
{
    if (!summary->count)
        return;
    g_autofree char *counts = requests_count_text(summary);
    page_heading(page, "%s", counts);
    page_line(page, "%s, %" PRIu64 " of them cached; %" PRIu64 " generated",
              count_text(summary->prompt_tokens, "prompt token").text, summary->cached_tokens,
              summary->generated_tokens);
    struct table table = table_of(percentile_columns, 0, NULL);
    for (enum request_time which = 0; which < REQUEST_TIMES; which++) {
        struct request_percentiles times = request_percentiles(summary, which);
        table_add_record(&table, &times, 0);
    }
    page_table(page, &table);
}

void requests_print_slowest(struct page *page, const struct request_summary *summary)
{
    if (!summary->slowest_count)
        return;
    page_heading(page, "slowest requests, by what held them up");
    page_line(page, "%" PRIu64 " of %s lost over a third of their time; `infer-analyze requests` lists them all",
              summary->slow, count_text(summary->count, "request").text);
    print_table(page, summary->slowest,
                page->max_items ? MIN(page->max_items, summary->slowest_count) : summary->slowest_count, SLOWEST);
}

static json_t *request_to_json(const struct request *request)
{
    return json_add_record(json_object(), request_columns, 0, request);
}

static json_t *request_summary_to_json(const struct request_summary *summary)
{
    json_t *object = json_add_record(json_object(), summary_columns, 0, summary);
    for (enum request_time which = 0; which < REQUEST_TIMES; which++) {
        struct request_percentiles times = request_percentiles(summary, which);
        json_object_set_new(object, times.key, json_add_record(json_object(), percentile_columns, 0, &times));
    }
    json_t *slowest = RECORDS_TO_JSON(request_columns, 0, summary->slowest, summary->slowest_count);
    return object_with(object, &(struct member){"slowest", slowest}, 1);
}

json_t *request_summaries_to_json(const struct summary *summary)
{
    json_t *array = json_array();
    for (size_t i = 0; i < summary_part_count(summary); i++) {
        struct summary part = summary_of_part(summary, i);
        if (part.requests.count)
            json_array_append_new(array, json_add_part(request_summary_to_json(&part.requests), &part));
    }
    return array;
}

/* Each is printed as it is made, on a line of its own. */
static void print_json(const void *data, FILE *out)
{
    const struct requests_view *view = data;
    json_print_part(out, "{", status_to_json(view->diagnostics), JSON_EMBED);
    json_print_part(out, ",\n\"contexts\": ", contexts_to_json(view->summary), 0);
    json_print_part(out, ",\n\"request_totals\": ", request_summaries_to_json(view->summary), 0);
    fputs(",\n\"requests\": [", out);
    for (size_t i = 0; i < view->list->requests.count; i++)
        json_print_part(out, i ? ",\n" : "\n", request_to_json(&view->list->requests.items[i]), 0);
    fputs("\n]}\n", out);
}

static void print_csv(const void *data, FILE *out)
{
    const struct requests_view *view = data;
    fputs("complete", out);
    csv_print_keys(request_columns, 0, out);
    fputc('\n', out);
    for (size_t i = 0; i < view->list->requests.count; i++) {
        fprintf(out, "%s,", csv_complete(view->diagnostics));
        csv_print(request_to_json(&view->list->requests.items[i]), false, out);
    }
    diagnostics_say(view->diagnostics);
}

static void print_page(const void *data, struct page *page)
{
    const struct requests_view *view = data;
    page->width = SIZE_MAX; /* a request is one line, whatever its id */
    page_heading(page, "requests: counts in tokens, times in ms");
    print_table(page, view->list->requests.items, view->list->requests.count, LISTED);
    page->width = TERMINAL_COLUMNS;
    for (size_t i = 0; i < summary_part_count(view->summary); i++) {
        struct summary part = summary_of_part(view->summary, i);
        if (part.requests.count)
            part_print_heading(&part, page);
        requests_print_totals(page, &part.requests);
        requests_print_slowest(page, &part.requests);
    }
    warnings_print(view->diagnostics, page);
}

const struct printers requests_printers = {print_page, {[FORMAT_JSON] = print_json, [FORMAT_CSV] = print_csv}};
