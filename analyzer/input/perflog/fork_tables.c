/* Finds the "GGML Perf Summary" table and the lines of ggml_perf.log, which Tsavorite's fork of llama.cpp writes. */
#include "analyzer/input/perflog/parse.h"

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

/* Empty where the form has no such group. */
static char *text_of(const GMatchInfo *match, const char *group)
{
    char *text = g_match_info_fetch_named(match, group);
    return text ? text : g_strdup("");
}

/* NAN where the form has no such group. */
static double number_of(const GMatchInfo *match, const char *group)
{
    g_autofree char *text = text_of(match, group);
    return *text ? g_ascii_strtod(g_strdelimit(text, ",", '.'), NULL) : NAN;
}

struct statement fork_statement_find(const char *text, GString *name)
{
    static GRegex *compiled;
    if (!compiled)
        compiled = g_regex_new(forms, G_REGEX_RAW | G_REGEX_DUPNAMES, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    int end;
    if (!g_regex_match(compiled, text, 0, &match) || !g_match_info_fetch_pos(match, 0, NULL, &end))
        return (struct statement){0};
    g_autofree char *op = text_of(match, "op"), *part = text_of(match, "part"), *cpu = text_of(match, "cpu");
    bool in_ms = !isnan(number_of(match, "ms"));
    double total = number_of(match, in_ms ? "ms" : "us");
    struct statement found = {*part ? STATEMENT_IGNORED : STATEMENT_HEADING, .end = (size_t)end, .slack_ns = 500};
    found.ns = isnan(total) ? FIGURE_UNKNOWN : (uint64_t)llround(total * (in_ms ? 1e6 : 1e3));
    if (!*op)
        return found;
    found.count = (uint64_t)number_of(match, "runs");
    /* A mean has three decimals in ms, and two in us. */
    bool agrees = fabs(total / (double)found.count - number_of(match, "mean")) <= (in_ms ? 0.001 : 0.01);
    found.kind = agrees ? STATEMENT_ROW : STATEMENT_NONE;
    g_autofree char *shape = g_strdelimit(text_of(match, "shape"), ", ", 'x'), *backend = text_of(match, "backend");
    while (g_str_has_suffix(shape, "x1"))
        shape[strlen(shape) - 2] = '\0';
    g_autofree char *lower_case = g_ascii_strdown(*cpu ? "cpu" : backend, -1);
    g_string_printf(name, "%s\t%s\t%s", op, shape, lower_case);
    return found;
}
