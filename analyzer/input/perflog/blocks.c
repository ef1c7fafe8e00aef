/* Gathers a log's lines into the blocks that the logger printed, and checks each against its total. */
#include "analyzer/input/perflog/blocks.h"
#include "analyzer/base/message.h"
#include "tracepoints/table/summary.h"

#include <inttypes.h>

enum { BLOCK_ROWS_MAX = 10000, DAMAGE_SHOWN = 10, UNKNOWN_SHOWN = 3, QUOTED_MAX = 80 };

PRINTF_LIKE(3) static void note_damage(struct block_reader *reader, uint64_t line, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *text = g_strdup_vprintf(format, args);
    va_end(args);
    if (reader->damaged_lines++ < DAMAGE_SHOWN)
        diagnostics_damage(reader->diagnostics, "%s, line %" PRIu64 ": %s", reader->path, line, text);
}

static int quoted_length(const char *text)
{
    return (int)min_u64(strcspn(text, "\n\t"), QUOTED_MAX);
}

/* Nothing completed the held lines. */
static void drop_held(struct block_reader *reader)
{
    if (*reader->held && !reader->held_is_row && statement_is_broken(reader->held))
        note_damage(reader, reader->held_line, "cannot read '%.*s'", quoted_length(reader->held), reader->held);
    *reader->held = '\0';
    reader->held_is_row = false;
}

static void hold(struct block_reader *reader, const char *text)
{
    size_t length = strlen(reader->held);
    bool goes_on = length && !reader->held_is_row && statement_is_broken(reader->held) && !strstr(text, " us =");
    if (!goes_on || length + strlen(text) + 1 >= sizeof reader->held) {
        drop_held(reader);
        length = 0;
        reader->held_line = reader->line;
    }
    snprintf(reader->held + length, sizeof reader->held - length, "%s%s", length ? "\n" : "", text);
}

static void check_total(struct block_reader *reader, const struct statement *total)
{
    struct block *block = &reader->open;
    uint64_t sum = 0;
    uint64_t slack = total->slack_ns;
    FOR_EACH_ROW (block) {
        sum += row->ns;
        slack += row->slack_ns;
    }
    if (sum <= total->ns + slack && total->ns <= sum + slack)
        return;
    block->unread_ns = total->ns - min_u64(sum, total->ns);
    block->cut = !reader->has_heading || !block->unread_ns || !sum;
    note_damage(reader, block->of_fork ? block->line : reader->line,
                "the rows of block %" PRIu64 " add up to %s %s than its total of %s%s", block->number,
                duration_text(block->unread_ns ? block->unread_ns : sum - total->ns).text,
                block->unread_ns ? "less" : "more", duration_text(total->ns).text,
                reader->has_heading ? "" : ": its start is missing");
}

/* Where the build prints no total, a last block is cut short if it only has fewer of the rows of the one before. */
static void check_without_total(struct block_reader *reader, bool last)
{
    struct block *block = &reader->open;
    bool shorter = last && !reader->has_new_rows && block->rows->len < reader->previous_rows;
    bool lacks_end = (!block->of_fork && (reader->has_totals || shorter)) || !block->rows->len;
    block->cut = lacks_end || !reader->has_heading;
    if (lacks_end)
        note_damage(reader, reader->last_row_line, "block %" PRIu64 " is cut short after this line", block->number);
    else if (block->cut)
        note_damage(reader, block->line, "block %" PRIu64 " has no heading, and may lack its start", block->number);
}

/* `total` may be NULL. */
static void close_block(struct block_reader *reader, const struct statement *total, bool last)
{
    if (!reader->open.number || reader->failed)
        return;
    if (reader->open.of_fork && reader->has_heading && reader->fork_heading.ns != FIGURE_UNKNOWN)
        total = &reader->fork_heading;
    if (total)
        check_total(reader, total);
    else
        check_without_total(reader, last);
    reader->previous_rows = reader->open.rows->len;
    reader->open.load = workload_of(&reader->open);
    reader->failed = !reader->take(reader->user, &reader->open);
    reader->open = (struct block){0};
}

static void open_block(struct block_reader *reader, bool has_heading, bool of_fork)
{
    close_block(reader, NULL, false);
    if (reader->failed)
        return;
    reader->open =
        (struct block){++reader->blocks, reader->line, g_array_sized_new(false, false, sizeof(struct log_row), 32),
                       .of_fork = of_fork, .cues = log_header_take_cues(&reader->header)};
    reader->has_heading = has_heading;
    reader->has_new_rows = false;
    reader->last_row_line = reader->line;
}

static bool is_within_limits(const struct block_reader *reader)
{
    if (g_hash_table_size(reader->names.by_text) > LOG_NAMES_MAX || reader->names.bytes > LOG_NAMES_MAX_BYTES)
        return FAILED("%s, line %" PRIu64 ": the log has over %d different rows, or over %d MiB of their names: "
                      "read it in parts",
                      reader->path, reader->line, LOG_NAMES_MAX, LOG_NAMES_MAX_BYTES >> 20);
    return reader->open.rows->len < BLOCK_ROWS_MAX ||
           FAILED("%s, line %" PRIu64 ": a block has over %d rows", reader->path, reader->line, BLOCK_ROWS_MAX);
}

static void add_row(struct block_reader *reader, const char *text, const struct statement *row, bool of_fork)
{
    struct log_name *name = log_names_get(&reader->names, text);
    if (!name->last_block && !name->understood && reader->unknown_names++ < UNKNOWN_SHOWN)
        diagnostics_warn(reader->diagnostics,
                         "%s, line %" PRIu64 ": '%.*s' has an unknown op, type or shape; its time counts", reader->path,
                         reader->line, quoted_length(text), text);
    /* The Vulkan logger names a row once in a block. */
    struct block *block = &reader->open;
    if (!block->number || block->of_fork != of_fork || (!of_fork && name->last_block == block->number))
        open_block(reader, false, of_fork);
    reader->failed = reader->failed || !is_within_limits(reader);
    if (reader->failed)
        return;
    g_array_append_vals(block->rows, &(struct log_row){name, row->count, row->ns, row->slack_ns}, 1);
    reader->has_new_rows |= name->last_block + 1 != block->number;
    name->last_block = block->number;
    reader->has_totals |= row->summed;
    reader->quirks |= name->quirks | (row->says_ms ? QUIRK_SAYS_MS : 0);
    reader->last_row_line = reader->line;
}

static void take_statement(struct block_reader *reader, char *text, const struct statement *statement)
{
    if (statement->kind == STATEMENT_ROW) {
        text[statement->name_end] = '\0';
        add_row(reader, text + statement->start, statement, false);
        text[statement->name_end] = ':';
        if (!statement->summed) /* its sum may be on the next line */
            hold(reader, text + statement->start);
        reader->held_is_row = !statement->summed;
    } else if (statement->kind == STATEMENT_HEADING) {
        text[statement->start] = '\0';
        g_strlcpy(reader->prefix, text, sizeof reader->prefix);
        log_header_read(&reader->header, text);
        open_block(reader, true, false);
    } else {
        reader->has_totals = true;
        if (!reader->open.number)
            note_damage(reader, reader->line, "this total has no block before it");
        close_block(reader, statement, false);
    }
}

/* A web page may have run several lines into one. */
static void take_statements(struct block_reader *reader, char *text, struct statement statement)
{
    for (; statement.kind && !reader->failed; statement = statement_find(text += statement.end)) {
        drop_held(reader);
        take_statement(reader, text, &statement);
    }
    if (!*text)
        return;
    log_header_read(&reader->header, text);
    if (reader->open.number && statement_is_broken(text))
        hold(reader, text);
}

/* Returns whether the line had any. */
static bool take_fork_statements(struct block_reader *reader, const char *line)
{
    if (!reader->open.of_fork && !strstr(line, "GGML ") && !strstr(line, "compute_perf") && !strstr(line, "avg "))
        return false;
    g_autoptr(GString) name = g_string_new("");
    const char *text = line;
    for (struct statement found; !reader->failed && (found = fork_statement_find(text, name)).end; text += found.end) {
        if (found.kind == STATEMENT_HEADING) {
            open_block(reader, true, true);
            reader->fork_heading = found;
        } else if (found.kind == STATEMENT_ROW) {
            add_row(reader, name->str, &found, true);
        } else if (!found.kind) {
            note_damage(reader, reader->line, "cannot read '%.*s'", quoted_length(text), text);
        }
    }
    return text > line;
}

/* Dates and process numbers differ from line to line, so any digits match any others. */
static char *skip_prefix(char *text, const char *prefix)
{
    char *at = text;
    while (*prefix && (*at == *prefix || (g_ascii_isdigit(*at) && g_ascii_isdigit(*prefix)))) {
        at += g_ascii_isdigit(*at) ? strspn(at, G_CSET_DIGITS) : 1;
        prefix += g_ascii_isdigit(*prefix) ? strspn(prefix, G_CSET_DIGITS) : 1;
    }
    return !*prefix || (!*at && strcmp(prefix, " ") == 0) ? at : text;
}

/* Returns whether the line completes the held ones. */
static bool complete_held(struct block_reader *reader, const char *text)
{
    char joined[UNWRAPPED_MAX];
    struct statement statement = unwrap_lines(reader->held, text, joined);
    if (!statement.kind || (!statement.summed && reader->held_is_row))
        return false;
    if (reader->held_is_row) {
        struct log_row *row = &g_array_index(reader->open.rows, struct log_row, reader->open.rows->len - 1);
        row->ns = statement.ns;
        row->slack_ns = statement.slack_ns;
        reader->has_totals = true;
        drop_held(reader);
        take_statements(reader, joined + statement.end, statement_find(joined + statement.end));
    } else {
        *reader->held = '\0';
        take_statements(reader, joined, statement);
    }
    return true;
}

static void read_line(struct block_reader *reader, char *line)
{
    char *text = reader->open.number ? skip_prefix(line, reader->prefix) : line;
    struct statement statement = statement_find(text);
    if (!*text || (*reader->held && !(statement.kind && reader->held_is_row) && complete_held(reader, text)))
        return;
    if (statement.kind == STATEMENT_HEADING) {
        take_statements(reader, line, statement_find(line)); /* its prefix may be a new one */
    } else if (statement.kind) {
        take_statements(reader, text, statement);
    } else {
        log_header_read(&reader->header, line);
        if (take_fork_statements(reader, line))
            drop_held(reader);
        else if (reader->open.number)
            hold(reader, text);
    }
}

bool blocks_read(struct block_reader *reader, struct lines *lines)
{
    while (!reader->failed && lines_next(lines)) {
        reader->line = lines->number;
        read_line(reader, lines->text);
    }
    drop_held(reader);
    close_block(reader, NULL, true);
    g_clear_pointer(&reader->open.rows, g_array_unref);
    uint64_t unshown = max_u64(reader->damaged_lines, DAMAGE_SHOWN) - DAMAGE_SHOWN +
                       max_u64(reader->unknown_names, UNKNOWN_SHOWN) - UNKNOWN_SHOWN;
    if (unshown)
        diagnostics_warn(reader->diagnostics, "%s: %s not shown", reader->path,
                         count_text(unshown, "more such warning").text);
    return !reader->failed;
}
