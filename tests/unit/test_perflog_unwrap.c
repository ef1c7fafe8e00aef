/* Spoils a log at every place in turn. It must read like the clean one, or a warning must name the line. */
#include "analyzer/analysis/summary.h"
#include "analyzer/input/perflog/perflog.h"
#include "analyzer/join/join.h"
#include "tests/support/main.h"
#include "tracepoints/table/summary.h"

#include <inttypes.h>
#include <stdlib.h>

enum { SAMPLE_MAX = 1 << 15 };

static const char *const samples[] = {"tests/data/perflog/current.log", "tests/data/perflog/old.log"};

static char clean[SAMPLE_MAX];
static char spoiled[2 * SAMPLE_MAX];

struct outcome {
    char rows[SAMPLE_MAX]; /* of all phases, with their figures */
    uint64_t ns;
    long first_line; /* these two are of the lines that warnings name; 0 for none */
    long last_line;
    bool complete;
};

static void list_rows(struct profile *profile, struct outcome *outcome)
{
    FILE *out = fmemopen(outcome->rows, sizeof outcome->rows, "w");
    for (enum phase which = 0; which < PHASE_COUNT; which++) {
        const struct phase_profile *phase = &profile->phases[which];
        outcome->ns += phase->span_ns;
        fprintf(out, "%s: %" PRIu64 " runs\n", phase_names[which], phase->runs);
        for (size_t i = 0; i < phase->rows[BY_SHAPE].count; i++) {
            const struct row *row = phase->rows[BY_SHAPE].items[i];
            char name[PAGE_LINE_MAX];
            summary_name_row(name, row, BY_SHAPE);
            fprintf(out, "%s: %" PRIu64 ", %" PRIu64 " ns\n", name, row->count, row->charged.ns);
        }
    }
    fclose(out);
}

static void read_text(char *text, struct outcome *outcome)
{
    struct summary summary;
    struct selection selection = {0};
    struct diagnostics diagnostics = {0};
    FILE *file = fmemopen(text, strlen(text), "r");
    struct join *join = join_create(&selection, &diagnostics);
    struct reader reader = {join_sink(join), .diagnostics = &diagnostics};
    join_subscribe(join, summary_start(&summary, 1U << BY_SHAPE));
    if (!perflog_read(file, "log", 1, &reader))
        ck_abort_msg("cannot read:\n%.3000s", text);
    fclose(file);
    join_free(join);
    *outcome = (struct outcome){.complete = diagnostics_are_complete(&diagnostics)};
    list_rows(summary.profile, outcome);
    for (size_t i = 0; i < diagnostics.warnings.count; i++) {
        static const char start[] = "log, line ";
        if (strncmp(diagnostics.warnings.items[i], start, strlen(start)) != 0)
            continue;
        outcome->last_line = strtol(diagnostics.warnings.items[i] + strlen(start), NULL, 10);
        outcome->first_line = outcome->first_line ? outcome->first_line : outcome->last_line;
    }
    summary_clear(&summary);
    diagnostics_clear(&diagnostics);
}

static struct outcome expected;
static struct outcome found;

static size_t load(const char *path)
{
    FILE *file = fopen(path, "r");
    ck_assert_ptr_nonnull(file);
    size_t size = fread(clean, 1, sizeof clean - 1, file);
    clean[size] = '\0';
    fclose(file);
    read_text(clean, &expected);
    ck_assert(expected.complete && !expected.first_line);
    return size;
}

static bool reads_clean(void)
{
    read_text(spoiled, &found);
    return found.complete && !found.first_line && strcmp(found.rows, expected.rows) == 0;
}

static long line_at(size_t place)
{
    long line = 1;
    for (size_t i = 0; i < place; i++)
        line += clean[i] == '\n';
    return line;
}

static const char *line_start(size_t place)
{
    const char *feed = memrchr(clean, '\n', place);
    return feed ? feed + 1 : clean;
}

/* With `at_spaces` as PowerShell wraps an error record, and otherwise as a terminal does. */
static void wrap(size_t width, bool at_spaces)
{
    char *end = spoiled;
    for (const char *line = clean; *line;) {
        size_t length = strcspn(line, "\n");
        const char *space = length > width && at_spaces ? memrchr(line, ' ', width) : NULL;
        size_t taken = space ? (size_t)(space + 1 - line) : min_u64(length, width);
        end = stpcpy(mempcpy(end, line, taken), "\r\n");
        line += taken + (taken == length);
    }
}

START_TEST(wrapped_lines_read_like_whole_ones)
{
    load(samples[0]);
    for (size_t width = 72; width <= 160; width++) {
        wrap(width, _i);
        ck_assert_msg(reads_clean(), "at %zu columns, line %ld:\n%.3000s", width, found.first_line, found.rows);
    }
}
END_TEST

/* The logger writes a name, ": ", the count, " x ", the mean, " us = ", the sum and " us" one by one. */
static bool is_between_writes(size_t place)
{
    static const char *const writes[] = {": ", " x ", " us = ", " us (", " us\n"};
    const char *line = line_start(place);
    if (!memmem(line, strcspn(line, "\n"), " x ", 3))
        return false;
    for (size_t i = 0; i < LENGTH_OF(writes); i++)
        if (strncmp(clean + place, writes[i], strlen(writes[i])) == 0 ||
            (i < 3 && place > 6 && strncmp(clean + place - strlen(writes[i]), writes[i], strlen(writes[i])) == 0))
            return true;
    return false;
}

START_TEST(another_line_inside_a_line_is_unwrapped_or_named)
{
    static const char *const intruders[] = {"srv log_server_r: request: GET /health 127.0.0.1 200\n",
                                            "0.00.431.954 I slot update_slots: id 0 | task 12\n"};
    size_t size = load(samples[_i / 2]);
    for (size_t place = 0; place < size; place++) {
        snprintf(spoiled, sizeof spoiled, "%.*s%s%s", (int)place, clean, intruders[_i % 2], clean + place);
        if (reads_clean())
            continue;
        long line = line_at(place);
        bool in_heading = strncmp(line_start(place), "Vulkan", 6) == 0;
        bool in_row = memmem(line_start(place), strcspn(line_start(place), "\n"), " us", 3);
        bool in_total = strncmp(line_start(place), "Total", 5) == 0; /* its block ends at the line before */
        if (_i == 0 && is_between_writes(place))
            ck_abort_msg("not unwrapped at line %ld: %.*s", line, 40, clean + place);
        if ((in_row || in_heading) && (found.first_line < line - in_total || found.first_line > line + 1 + in_heading))
            ck_abort_msg("line %ld was spoiled before '%.40s', and %ld named:\n%.3000s", line, clean + place,
                         found.first_line, found.rows);
    }
}
END_TEST

static uint64_t totals_of(const char *text)
{
    double us = 0;
    for (const char *at = text; (at = strstr(at, "Total time: ")); at++)
        us += strstr(at, " us") ? strtod(at + strlen("Total time: "), NULL) : 0;
    return (uint64_t)(us * 1000);
}

START_TEST(a_log_cut_anywhere_keeps_its_whole_blocks)
{
    size_t size = load(samples[0]);
    for (size_t length = (size_t)(strstr(clean, " us.") - clean) + 4; length <= size; length++) {
        snprintf(spoiled, sizeof spoiled, "%.*s", (int)length, clean);
        read_text(spoiled, &found);
        const char *heading = spoiled;
        for (const char *at = spoiled; (at = strstr(at, "Vulkan Timings:")); at++)
            heading = at;
        bool whole = totals_of(heading);
        long line = line_at(length - 1);
        if (found.complete != whole || llabs((long long)(found.ns - totals_of(spoiled))) > 50 ||
            (!whole && (found.last_line < line - 1 || found.last_line > line)))
            ck_abort_msg("cut in line %ld, it has %" PRIu64 " ns and names line %ld", line, found.ns, found.last_line);
    }
}
END_TEST

START_TEST(a_lost_row_is_missed_by_the_total)
{
    load(samples[0]);
    size_t rows = 0;
    for (const char *at = clean; (at = strstr(at, " x ")); at++, rows++) {
        const char *line = line_start((size_t)(at - clean));
        snprintf(spoiled, sizeof spoiled, "%.*s%s", (int)(line - clean), clean, strchr(at, '\n'));
        ck_assert(!reads_clean() && !found.complete);
        ck_assert_int_eq(found.first_line, line_at((size_t)(strstr(at, "Total time") - clean)));
        ck_assert_int_le(llabs((long long)(found.ns - expected.ns)), 50);
    }
    ck_assert_uint_eq(rows, 40);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("perflog unwrap");
    TCase *tcase = add_case(suite, "unwrap");
    tcase_add_loop_test(tcase, wrapped_lines_read_like_whole_ones, 0, 2);
    tcase_add_loop_test(tcase, another_line_inside_a_line_is_unwrapped_or_named, 0, 4);
    tcase_add_test(tcase, a_log_cut_anywhere_keeps_its_whole_blocks);
    tcase_add_test(tcase, a_lost_row_is_missed_by_the_total);
    return suite;
}
