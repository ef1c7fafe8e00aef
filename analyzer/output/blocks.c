#include "analyzer/output/blocks.h"

#include "analyzer/output/runs.h"
#include "analyzer/output/values.h"

/* A table is held in memory, so a long list comes as several. */
enum { TABLE_BLOCKS = 1000 };

static json_t *block_to_json(const struct logged_block *block)
{
    const struct member members[] = {
        {"context", id(block->context)},
        {"block", figure(block->number)},
        {"line", figure(block->line)},
        {"phase", json_string(block->phase)},
        {"inferred", json_boolean(block->inferred)},
        {"runs", figure(block->runs)},
        {"tokens", figure(block->tokens ? block->tokens : FIGURE_UNKNOWN)},
        {"time_ns", figure(block->time_ns)},
    };
    return object_of(members, LENGTH_OF(members));
}

static bool print_json(const struct runs_view *view, FILE *out)
{
    const struct run_log *log = view->runs;
    json_t *value = status_to_json(view->diagnostics);
    fputc('{', out);
    json_dumpf(value, out, JSON_EMBED); /* main() checks the stream */
    fputs(",\n\"unfinished_runs\": [],\n\"runs\": [],\n\"blocks\": [", out);
    for (size_t i = 0; value && i < log->blocks.count; i++) {
        json_decref(value);
        value = block_to_json(&log->blocks.items[i]);
        fputs(i ? ",\n" : "\n", out);
        json_dumpf(value, out, 0);
    }
    fputs("\n]}\n", out);
    json_decref(value);
    return value;
}

static bool print_csv(const struct runs_view *view, FILE *out)
{
    const struct run_log *log = view->runs;
    fputs("complete,", out);
    bool ok = csv_print(block_to_json(log->blocks.items), true, out);
    for (size_t i = 0; ok && i < log->blocks.count; i++) {
        fputs(diagnostics_are_complete(view->diagnostics) ? "true," : "false,", out);
        ok = csv_print(block_to_json(&log->blocks.items[i]), false, out);
    }
    warnings_say(view->diagnostics);
    return ok;
}

static void print_table(struct page *page, const struct logged_block *blocks, size_t count)
{
    static const char *const headers[] = {"log", "block", "line", "phase", "runs", "tokens", "time ms"};
    struct table table = {0};
    for (size_t i = 0; i < LENGTH_OF(headers); i++)
        table_add_column(&table, headers[i], strcmp(headers[i], "phase") != 0);
    for (const struct logged_block *block = blocks; block < blocks + count; block++) {
        table_add_cell(&table, "%" PRIu64, block->context);
        table_add_cell(&table, "%" PRIu64, block->number);
        table_add_cell(&table, "%" PRIu64, block->line);
        table_add_cell(&table, "%s%s", block->phase, block->inferred ? " (inferred)" : "");
        table_add_cell(&table, "%" PRIu64, block->runs);
        if (block->tokens)
            table_add_cell(&table, "%" PRIu32, block->tokens);
        else
            table_add_cell(&table, "-");
        table_add_cell(&table, "%.3f", (double)block->time_ns / 1e6);
    }
    page_table(page, &table);
}

bool blocks_print(const struct runs_view *view, FILE *out)
{
    enum format_kind format = view->format;
    if (format == FORMAT_JSON || format == FORMAT_CSV)
        return (format == FORMAT_JSON ? print_json : print_csv)(view, out);
    const struct run_log *log = view->runs;
    struct page page = page_for(format, out);
    page_heading(&page, "blocks of 'Vulkan Timings'");
    for (size_t first = 0; first < log->blocks.count; first += TABLE_BLOCKS)
        print_table(&page, log->blocks.items + first, min_u64(log->blocks.count - first, TABLE_BLOCKS));
    warnings_print(view->diagnostics, &page);
    return !page.failed;
}
