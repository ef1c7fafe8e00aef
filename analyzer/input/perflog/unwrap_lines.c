/* Puts together a statement that a console wrapped, or that another thread's line cut in two. */
#include "analyzer/input/perflog/parse.h"

/* The logger writes a row's name at once and its figures one by one, so that is where another thread's text gets in. */
enum { CUTS_TRIED = 256, SHORTEST_HEAD = 3 };

static const struct statement nothing;

/* The FLOPs that its rate should rest on; negative where its name is not understood. */
static double rated_flops(char *text, const struct statement *row)
{
    text[row->name_end] = '\0';
    const char *name = text + row->start;
    double flops = 0;
    for (struct log_op op; flops >= 0 && log_op_next(&name, &op);)
        flops = op.understood ? flops + (double)op.rated_flops * (double)row->count : -1;
    text[row->name_end] = ':';
    return flops;
}

static bool makes_sense(char *text, const struct statement *found)
{
    return found->kind == STATEMENT_ROW ? rated_flops(text, found) >= 0 : found->kind != STATEMENT_NONE;
}

/* A console may wrap inside a word, or in place of a space. */
static struct statement join_wrapped(const char *head, const char *tail, bool spaced, char *joined)
{
    char *end = joined;
    for (const char *at = head; *at; at++)
        if (*at != '\n' || spaced)
            *end++ = (char)(*at == '\n' ? ' ' : *at);
    size_t cut = (size_t)(end - joined);
    stpcpy(stpcpy(end, spaced ? " " : ""), tail);
    struct statement found = statement_find(joined);
    return found.start < strcspn(head, "\n") && found.end > cut && makes_sense(joined, &found) ? found : nothing;
}

static bool is_in_number(char c)
{
    return g_ascii_isdigit(c) || c == '.';
}

/* The other text may begin with a digit, so a number before the cut needs a check: the row's sum or its rate. */
static bool is_confirmed(char *joined, const struct statement *found, size_t cut)
{
    if (found->kind != STATEMENT_ROW)
        return true; /* a total is checked against its rows */
    if (cut > found->name_end)
        return found->summed;
    if (!g_ascii_isdigit(joined[cut - 1]))
        return true;
    double flops = rated_flops(joined, found);
    return cut == found->name_end && fabs(found->rate * (double)found->ns - flops) < flops / 10;
}

/* Nothing marks where the other text begins, so the longest start that makes sense decides. */
static struct statement join_interrupted(const char *head, const char *tail, char *joined)
{
    size_t length = strcspn(head, "\n");
    size_t start = strcspn(head, G_CSET_A_2_Z);
    struct statement alone = statement_find(tail);
    size_t shortest = alone.kind && !alone.start ? SHORTEST_HEAD : 1; /* or a stray G would make ELU into GELU */
    for (size_t cut = length; cut >= start + shortest && length - cut < CUTS_TRIED; cut--) {
        if (strstr(head + cut, " x ") || strstr(head + length, " us") || statement_is_broken(head + cut))
            break; /* that would throw the logger's own text away */
        stpcpy(mempcpy(joined, head, cut), tail);
        struct statement found = statement_find(joined);
        bool splits_figure = cut > found.name_end && is_in_number(head[cut - 1]) && is_in_number(*tail);
        if (found.start == start && found.end > cut && !splits_figure && makes_sense(joined, &found))
            return is_confirmed(joined, &found, cut) ? found : nothing;
    }
    return nothing;
}

struct statement unwrap_lines(const char *head, const char *tail, char joined[UNWRAPPED_MAX])
{
    /* A statement has a capital at its start, and "us" or "Timings" at its end. */
    if (!g_ascii_isupper(head[strcspn(head, G_CSET_A_2_Z "\n")]) || !strchr(tail, 's') ||
        strlen(head) + strlen(tail) + 2 > UNWRAPPED_MAX)
        return nothing;
    struct statement found = join_wrapped(head, tail, false, joined);
    found = found.kind ? found : join_wrapped(head, tail, true, joined);
    return found.kind ? found : join_interrupted(head, tail, joined);
}
