#include "analyzer/input/perflog/blocks.h"

#include "analyzer/base/message.h"
#include "analyzer/input/perflog/scan.h"
#include "tracepoints/base/plain_text.h"
#include "tracepoints/table/summary.h"

#include <inttypes.h>
#include <stdarg.h>

enum { QUOTED_MAX = 80 };

PRINTF_LIKE(3) static bool complain(struct block_reader *reader, uint64_t line, const char *format, ...)
{
    reader->input->diagnostics->damaged = true;
    if (reader->complaints++ >= COMPLAINTS_SHOWN)
        return true;
    char text[PLAIN_TEXT_MAX];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    return diagnostics_warn(reader->input->diagnostics, "%s, line %" PRIu64 ": %s", reader->path, line, text);
}

static int quoted_length(const char *text)
{
    return (int)min_u64(strcspn(text, "\n"), QUOTED_MAX);
}

/* Nothing completed the held lines. */
static bool drop_held(struct block_reader *reader)
{
    char *held = reader->held;
    bool ok = !*held || reader->held_is_row || !statement_is_broken(held) ||
              complain(reader, reader->held_line, "cannot read '%.*s'", quoted_length(held), held);
    *held = '\0';
    reader->held_is_row = false;
    return ok;
}

static bool hold(struct block_reader *reader, const char *text)
{
    size_t length = strlen(reader->held);
    bool goes_on = length && !reader->held_is_row && statement_is_broken(reader->held) && !strstr(text, " us =");
    if (!goes_on || length + strlen(text) + 1 >= sizeof reader->held) {
        if (!drop_held(reader))
            return false;
        length = 0;
        reader->held_line = reader->line;
    }
    snprintf(reader->held + length, sizeof reader->held - length, "%s%s", length ? "\n" : "", text);
    return true;
}

static bool check_total(struct block_reader *reader, const struct statement *total)
{
    struct block *block = &reader->open;
    uint64_t sum = 0;
    uint64_t slack = total->slack_ns;
    for (size_t i = 0; i < block->rows.count; i++) {
        sum += block->rows.items[i].ns;
        slack += block->rows.items[i].slack_ns;
    }
    if (sum <= total->ns + slack && total->ns <= sum + slack)
        return true;
    block->unread_ns = total->ns - min_u64(sum, total->ns);
    block->cut = !reader->headed || !block->unread_ns || !sum;
    return complain(reader, reader->line, "the rows of block %" PRIu64 " add up to %s %s than its total of %s%s",
                    block->number, duration_text(block->unread_ns ? block->unread_ns : sum - total->ns).text,
                    block->unread_ns ? "less" : "more", duration_text(total->ns).text,
                    reader->headed ? "" : ": its start is missing");
}

/* Where the build prints no total, a last block is cut short if it only has fewer of the rows of the one before. */
static bool check_without_total(struct block_reader *reader, bool last)
{
    struct block *block = &reader->open;
    bool shorter = last && !reader->has_new_rows && block->rows.count < reader->previous_rows;
    if (reader->has_totals || shorter || !block->rows.count) {
        block->cut = true;
        return complain(reader, reader->last_row_line, "block %" PRIu64 " is cut short after this line", block->number);
    }
    block->cut = !reader->headed;
    return reader->headed ||
           complain(reader, block->line, "block %" PRIu64 " has no heading, and may lack its start", block->number);
}

/* `total` may be NULL. */
static bool close_block(struct block_reader *reader, const struct statement *total, bool last)
{
    if (!reader->open.number)
        return true;
    if (!(total ? check_total(reader, total) : check_without_total(reader, last)))
        return false;
    struct block block = reader->open;
    reader->open = (struct block){0};
    reader->previous_rows = block.rows.count;
    return reader->take(reader->user, &block);
}

static bool open_block(struct block_reader *reader, bool headed)
{
    if (!close_block(reader, NULL, false))
        return false;
    reader->open = (struct block){++reader->blocks, reader->line, .cues = reader->about.cues};
    reader->about.cues = (struct cues){0};
    reader->headed = headed;
    reader->has_new_rows = false;
    reader->last_row_line = reader->line;
    return true;
}

static bool review_name(struct block_reader *reader, const struct log_name *name, const char *text)
{
    if (log_names_are_full(&reader->names))
        return FAILED("%s, line %" PRIu64 ": the log has over %d different rows, or over %d MiB of their names: "
                      "read it in parts",
                      reader->path, reader->line, LOG_NAMES_MAX, LOG_NAMES_MAX_BYTES >> 20);
    reader->hides_batch |= name->hides_batch;
    return name->understood || reader->strangers++ >= STRANGERS_SHOWN ||
           diagnostics_warn(reader->input->diagnostics,
                            "%s, line %" PRIu64 ": '%.*s' has an unknown op, type or shape; its time counts",
                            reader->path, reader->line, quoted_length(text), text);
}

static bool add_row(struct block_reader *reader, char *text, const struct statement *statement)
{
    text[statement->name_end] = '\0';
    struct log_name *name = log_names_get(&reader->names, text + statement->start);
    bool ok = name ? name->last_block || review_name(reader, name, text + statement->start) : OUT_OF_MEMORY();
    text[statement->name_end] = ':';
    /* The logger names a row once in a block. */
    struct block *block = &reader->open;
    if (!ok || ((!block->number || name->last_block == block->number) && !open_block(reader, false)))
        return false;
    if (block->rows.count == BLOCK_ROWS_MAX)
        return FAILED("%s, line %" PRIu64 ": a block has over %d rows", reader->path, reader->line, BLOCK_ROWS_MAX);
    struct log_row *row = LIST_ADD(block->rows);
    if (!row)
        return OUT_OF_MEMORY();
    *row = (struct log_row){name, statement->count, statement->ns, statement->slack_ns};
    reader->has_new_rows |= name->last_block + 1 != block->number;
    name->last_block = block->number;
    reader->has_totals |= statement->summed;
    reader->says_ms |= statement->says_ms;
    reader->last_row_line = reader->line;
    /* Its sum may be on the next line. */
    ok = statement->summed || hold(reader, text + statement->start);
    reader->held_is_row = !statement->summed;
    return ok;
}

static bool take_statement(struct block_reader *reader, char *text, const struct statement *statement)
{
    if (statement->kind == SAYS_ROW)
        return add_row(reader, text, statement);
    if (statement->kind == SAYS_HEADING) {
        snprintf(reader->prefix, sizeof reader->prefix, "%.*s", (int)statement->start, text);
        text[statement->start] = '\0';
        about_read(&reader->about, text);
        return open_block(reader, true);
    }
    reader->has_totals = true;
    if (!reader->open.number)
        return complain(reader, reader->line, "this total has no block before it");
    return close_block(reader, statement, false);
}

/* A web page may have run several lines into one. */
static bool take_statements(struct block_reader *reader, char *text, struct statement statement)
{
    for (; statement.kind; statement = statement_find(text += statement.end))
        if (!drop_held(reader) || !take_statement(reader, text, &statement))
            return false;
    if (*text)
        about_read(&reader->about, text);
    return !reader->open.number || !statement_is_broken(text) || hold(reader, text);
}

/* Dates and process numbers differ from line to line, so any digits match any others. */
static char *pass_prefix(char *text, const char *prefix)
{
    char *at = text;
    while (*prefix && (*at == *prefix || (is_digit(*at) && is_digit(*prefix)))) {
        at += is_digit(*at) ? strspn(at, DIGITS) : 1;
        prefix += is_digit(*prefix) ? strspn(prefix, DIGITS) : 1;
    }
    return !*prefix || (!*at && strcmp(prefix, " ") == 0) ? at : text;
}

/* Sets `*used` if the line completes the held ones. */
static bool complete_held(struct block_reader *reader, const char *text, bool *used)
{
    char mended[MENDED_MAX];
    struct statement statement = mend(reader->held, text, mended);
    *used = statement.kind && (statement.summed || !reader->held_is_row);
    if (!*used)
        return true;
    if (reader->held_is_row) {
        struct log_row *row = &reader->open.rows.items[reader->open.rows.count - 1];
        row->ns = statement.ns;
        row->slack_ns = statement.slack_ns;
        reader->has_totals = true;
        char *rest = mended + statement.end;
        return drop_held(reader) && take_statements(reader, rest, statement_find(rest));
    }
    *reader->held = '\0';
    return take_statements(reader, mended, statement);
}

static bool read_line(struct block_reader *reader, char *line)
{
    char *text = reader->open.number ? pass_prefix(line, reader->prefix) : line;
    if (!*text)
        return true;
    struct statement statement = statement_find(text);
    bool used = false;
    if (*reader->held && !(statement.kind && reader->held_is_row) && !complete_held(reader, text, &used))
        return false;
    if (used)
        return true;
    if (!statement.kind) {
        about_read(&reader->about, line);
        return !reader->open.number || hold(reader, text);
    }
    if (statement.kind == SAYS_HEADING) {
        text = line;
        statement = statement_find(text);
    }
    return take_statements(reader, text, statement);
}

bool blocks_read(struct block_reader *reader, struct lines *lines)
{
    while (lines_next(lines)) {
        reader->line = lines->number;
        if (!read_line(reader, lines->text))
            return false;
    }
    if (!drop_held(reader) || !close_block(reader, NULL, true))
        return false;
    uint64_t unshown = max_u64(reader->complaints, COMPLAINTS_SHOWN) - COMPLAINTS_SHOWN +
                       max_u64(reader->strangers, STRANGERS_SHOWN) - STRANGERS_SHOWN;
    return !unshown || diagnostics_warn(reader->input->diagnostics, "%s: %s not shown", reader->path,
                                        count_text(unshown, "more such warning").text);
}

void blocks_clear(struct block_reader *reader)
{
    free(reader->open.rows.items);
    log_names_clear(&reader->names);
}
