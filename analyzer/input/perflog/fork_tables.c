#include "analyzer/input/perflog/fork_tables.h"

#define REAL "\\d{1,11}[.,]\\d+"
#define RUNS "(?<runs>[1-9]\\d{0,8})"
#define OP "(?:UNARY\\()?(?<op>[A-Z][A-Z0-9_]{1,60})\\)?"

/* The fork has printed each of these in some release. An optional number after the runs counts kernels. */
static const char forms[] =
    "=== GGML Perf Summary|GGML Detailed Op Perf[^(=]*\\((?<ms>" REAL ") ms total"
    "|ggml_graph_compute_perf: total compute time: (?<ms>" REAL ") ms"
    "|(?<part>-> \\w+)" /* the part of the UNARY row above that one function took */
    "|BACKEND:(?<backend>\\w+) OP:" OP ": total (?<ms>" REAL ") ms over " RUNS " runs \\(avg (?<mean>" REAL ") ms\\)"
    "(?: \\[shape=(?<shape>[\\d,]+)\\])?"
    "|\\b(?<backend>[A-Z]+) " OP " (?:[a-z]\\w+ )?" RUNS "(?: \\d+)? (?<ms>" REAL ") (?<mean>" REAL ")"
    " \\[?(?<shape>\\d+(?:[, ]\\d+){3})"
    "|\\b" OP " ?: " RUNS " (?<cpu>runs), (?<us>\\d{1,14}) us total, avg (?<mean>" REAL ") us"
    "|\\b" OP "(?: ?:| (?<backend>[A-Z]+)) " RUNS "(?: \\d+)? (?<us>\\d{1,14}) (?<mean>" REAL ")";

enum {
    FIELD_OP,
    FIELD_BACKEND,
    FIELD_SHAPE,
    FIELD_RUNS,
    FIELD_MS,
    FIELD_US,
    FIELD_MEAN,
    FIELD_CPU,
    FIELD_PART,
    FIELDS
};

static double real_of(char *text)
{
    return g_ascii_strtod(g_strdelimit(text, ",", '.'), NULL);
}

static struct statement read_fields(char **field, GString *name)
{
    bool in_ms = *field[FIELD_MS];
    double total = real_of(field[in_ms ? FIELD_MS : FIELD_US]);
    struct statement found = {.ns = (uint64_t)llround(total * (in_ms ? 1e6 : 1e3)), .slack_ns = 500};
    if (!*field[FIELD_OP]) {
        found.kind = *field[FIELD_PART] ? STATEMENT_IGNORED : STATEMENT_HEADING;
        found.ns = in_ms ? found.ns : FIGURE_UNKNOWN;
        return found;
    }
    found.count = strtoull(field[FIELD_RUNS], NULL, 10);
    /* A mean has three decimals in ms, and two in us. */
    if (fabs(total / (double)found.count - real_of(field[FIELD_MEAN])) <= (in_ms ? 0.001 : 0.01))
        found.kind = STATEMENT_ROW;
    char *shape = g_strdelimit(field[FIELD_SHAPE], ", ", 'x');
    while (g_str_has_suffix(shape, "x1"))
        shape[strlen(shape) - 2] = '\0';
    g_autofree char *backend = g_ascii_strdown(*field[FIELD_CPU] ? "cpu" : field[FIELD_BACKEND], -1);
    g_string_printf(name, "%s\t%s\t%s", field[FIELD_OP], shape, backend);
    return found;
}

struct statement fork_statement_find(const char *text, GString *name)
{
    static const char *const names[FIELDS] = {"op", "backend", "shape", "runs", "ms", "us", "mean", "cpu", "part"};
    static GRegex *compiled;
    if (!compiled)
        compiled = g_regex_new(forms, G_REGEX_RAW | G_REGEX_DUPNAMES, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    int end;
    if (!g_regex_match(compiled, text, 0, &match) || !g_match_info_fetch_pos(match, 0, NULL, &end))
        return (struct statement){0};
    g_auto(GStrv) field = g_new0(char *, FIELDS + 1);
    for (int i = 0; i < FIELDS; i++) {
        field[i] = g_match_info_fetch_named(match, names[i]);
        field[i] = field[i] ? field[i] : g_strdup("");
    }
    struct statement found = read_fields(field, name);
    found.end = (size_t)end;
    return found;
}
