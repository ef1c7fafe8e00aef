/* Each table follows from its columns. doc/formats.md describes them. */
#include "analyzer/output/sqlite.h"

#include "analyzer/output/requests.h"
#include "tracepoints/attribution/label.h"
#include "tracepoints/base/plain_text.h"

struct run_record {
    struct run_event run;
    struct run_figures figures;
    uint64_t started_ns;
    uint64_t time_ns;
    struct card_state card;
};

struct step_record {
    uint64_t context;
    uint64_t run;
    uint64_t step;
    struct step_label label;
    uint32_t dispatches;
    struct step_figures figures;
};

#define RUN(member) MEMBER(struct run_record, member)
#define STEP(member) MEMBER(struct step_record, member)

static const struct column run_columns[] = {
    {"context", NULL, MEMBER_AS(struct run_record, run.context, COLUMN_ID)},
    {"run", NULL, RUN(run.run)},
    {"started", NULL, MEMBER_AS(struct run_record, started_ns, COLUMN_DATE)},
    {"started_ns", NULL, RUN(started_ns)},
    {"phase", NULL, RUN(run.phase)},
    {"label", NULL, RUN(run.label)},
    {"tokens", NULL, RUN(run.tokens)},
    {"kv", NULL, RUN(run.kv)},
    {"time_ns", NULL, RUN(time_ns)},
    {"span_ns", NULL, RUN(figures.span_ns)},
    {"idle_ns", NULL, RUN(figures.idle_ns)},
    {"unattributed_ns", NULL, RUN(figures.unattributed_ns)},
    {"submit_to_fence_ns", NULL, RUN(figures.wall_ns)},
    {"between_runs_ns", NULL, RUN(figures.gap_ns)},
    {"timed", NULL, RUN(figures.stepwise)},
    {"core_mhz", NULL, RUN(card.core_mhz)},
    {"throttled", NULL, RUN(card.throttled)},
    {0},
};

static const struct column step_columns[] = {
    {"context", NULL, MEMBER_AS(struct step_record, context, COLUMN_ID)},
    {"run", NULL, STEP(run)},
    {"step", NULL, STEP(step)},
    {"name", NULL, STEP(label.name)},
    {"type", NULL, STEP(label.type)},
    {"role", NULL, STEP(label.role)},
    {"shape", NULL, STEP(label.shape)},
    {"tensor", NULL, STEP(label.tensor)},
    {"layer", NULL, STEP(label.layer)},
    {"backend", NULL, STEP(label.backend)},
    {"kernel", NULL, STEP(label.kernel)},
    {"dispatches", NULL, STEP(dispatches)},
    {"time_ns", NULL, STEP(figures.ns)},
    {"flops", NULL, STEP(figures.flops)},
    {"bytes", NULL, STEP(figures.bytes)},
    {"overlapping", NULL, STEP(figures.marks), .marks = MARK_OVERLAPPING},
    {"estimated", NULL, STEP(figures.marks), .marks = MARK_ESTIMATED},
    {0},
};

static const struct column settings_column[] = {{"settings", NULL, MEMBER(struct context_summary, event.settings)},
                                                {0}};
static const struct column warning_columns[] = {{"warning", NULL, .type = COLUMN_TEXT}, {0}};

static const struct {
    const char *name;
    const struct column *columns[3]; /* NULL follows the last */
} layouts[TABLE_COUNT] = {
    {"contexts", {context_columns, settings_column}},
    {"runs", {run_columns}},
    {"steps", {step_columns}},
    {"requests", {request_columns}},
    {"warnings", {warning_columns}},
};

static bool is_real(enum column_type type)
{
    return type == COLUMN_REAL || type == COLUMN_WHOLE;
}

static void create(struct sqlite_export *export, size_t table)
{
    g_autoptr(GString) names = g_string_new("");
    g_autoptr(GString) marks = g_string_new("");
    for (const struct column *const *group = layouts[table].columns; *group; group++) {
        for (const struct column *column = *group; column->type; column++) {
            if (!column->key)
                continue;
            const char *type = column->type >= COLUMN_TEXT ? "TEXT" : is_real(column->type) ? "REAL" : "INTEGER";
            g_string_append_printf(names, ", %s %s", column->key, type);
            g_string_append(marks, ", ?");
        }
    }
    g_autofree char *definition = g_strdup_printf("CREATE TABLE %s (%s)", layouts[table].name, names->str + 2);
    g_autofree char *insertion = g_strdup_printf("INSERT INTO %s VALUES (%s)", layouts[table].name, marks->str + 2);
    sql_script(&export->sql, definition);
    export->inserts[table] = sql_query(&export->sql, insertion, "");
}

static int bind_value(sqlite3_stmt *statement, int place, enum column_type type, struct column_value value)
{
    char text[PLAIN_TEXT_MAX];
    if (value.text ? !*value.text : type != COLUMN_ID && isnan(value.number))
        return sqlite3_bind_null(statement, place);
    if (is_real(type) || (type == COLUMN_FIGURE && value.whole > INT64_MAX))
        return sqlite3_bind_double(statement, place, value.number);
    if (type < COLUMN_TEXT)
        return sqlite3_bind_int64(statement, place, (int64_t)value.whole);
    if (type == COLUMN_ID)
        snprintf(text, sizeof text, "%016" PRIx64, value.whole);
    else
        g_strlcpy(text, value.text ? value.text : clock_text(value.whole).text, sizeof text);
    plain_text_fix(text);
    return sqlite3_bind_text(statement, place, text, -1, SQLITE_TRANSIENT);
}

/* After a failure, sqlite_export_finish() says why. */
static bool insert(struct sqlite_export *export, size_t table, const void *record)
{
    struct sql *sql = &export->sql;
    sqlite3_stmt *statement = export->inserts[table];
    int place = 1;
    for (const struct column *const *group = layouts[table].columns; *group && !sql->failure; group++)
        for (const struct column *column = *group; column->type; column++)
            if (column->key)
                sql_check(sql, bind_value(statement, place++, column->type, column_value(column, record)));
    sql_next(sql, statement);
    return sql_check(sql, sqlite3_reset(statement));
}

static bool add_run(void *user, const struct joined_run *joined)
{
    const struct run_figures *figures = joined->figures;
    if (!joined->event)
        return FAILED("the input has no single runs to export: that takes a trace with infer:run_timings");
    struct run_record run = {joined->event->run, *figures, joined->context->epoch_ns + joined->event->start_ns,
                             run_elapsed_ns(figures),
                             joined->card ? *joined->card : (struct card_state){.core_mhz = FIGURE_UNKNOWN}};
    bool ok = insert(user, TABLE_RUNS, &run);
    for (size_t i = 0; ok && i < figures->desc->steps.count; i++) {
        const struct desc_step *step = &figures->desc->steps.items[i];
        struct label_storage storage;
        ok = !desc_step_is_timed(step) ||
             insert(user, TABLE_STEPS,
                    &(struct step_record){run.run.context, run.run.run, i,
                                          step_label(figures->desc, step, &figures->lengths, &storage),
                                          step->dispatches, figures->steps[i]});
    }
    return ok;
}

static bool add_request(void *user, const struct joined_request *joined)
{
    struct request request = request_keep(joined);
    return insert(user, TABLE_REQUESTS, &request);
}

static bool add_context(void *user, const struct context_summary *context)
{
    return insert(user, TABLE_CONTEXTS, context);
}

struct subscriber sqlite_export_start(struct sqlite_export *export, const char *path)
{
    *export = (struct sqlite_export){0};
    sql_open(&export->sql, path, SQLITE_OPEN_READWRITE);
    sql_script(&export->sql, "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; BEGIN");
    for (size_t table = 0; table < TABLE_COUNT; table++)
        create(export, table);
    return (struct subscriber){export, .run = add_run, .request = add_request, .context_end = add_context};
}

bool sqlite_export_finish(struct sqlite_export *export, const struct diagnostics *diagnostics)
{
    for (size_t i = 0; i < diagnostics->warnings.count; i++)
        insert(export, TABLE_WARNINGS, &diagnostics->warnings.items[i]);
    for (size_t table = 0; table < TABLE_COUNT; table++)
        sqlite3_finalize(export->inserts[table]);
    sql_script(&export->sql, "CREATE INDEX runs_by_number ON runs (context, run);"
                             "CREATE INDEX steps_by_run ON steps (context, run)");
    g_autofree char *failure = sql_end_transaction(&export->sql);
    sql_close(&export->sql);
    return !failure || FAILED("cannot make the database in %s: %s", g_get_tmp_dir(), failure);
}
