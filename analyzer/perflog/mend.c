#include "analyzer/perflog/mend.h"

#include "analyzer/perflog/op.h"
#include "analyzer/perflog/scan.h"

#include <math.h>

/* The logger writes a row's name at once and its figures one by one, so that is where others get in. */
enum { CUTS_TRIED = 256, SHORTEST_HEAD = 3 };

/* With `by_rate`, the digits of its shape are in doubt, and the logger's rate must bear them out. */
static bool name_is_sound(char *text, const struct statement *row, bool by_rate)
{
    text[row->name_end] = '\0';
    const char *name = text + row->start;
    bool understood = true;
    double flops = 0;
    for (struct log_op op; understood && log_op_next(&name, &op);) {
        understood = op.understood;
        flops += (double)op.rated_flops * (double)row->count;
    }
    text[row->name_end] = ':';
    return understood && (!by_rate || fabs(row->rate * (double)row->ns - flops) < flops / 10);
}

/* A console may wrap inside a word, or in place of a space. */
static struct statement unwrap(const char *head, const char *tail, bool spaced, char *mended)
{
    char *end = mended;
    for (const char *at = head; *at; at++)
        if (*at != '\n' || spaced)
            *end++ = (char)(*at == '\n' ? ' ' : *at);
    size_t cut = (size_t)(end - mended);
    stpcpy(stpcpy(end, spaced ? " " : ""), tail);
    struct statement found = statement_find(mended);
    bool spans = found.start < strcspn(head, "\n") && found.end > cut;
    return spans && (found.kind != SAYS_ROW || name_is_sound(mended, &found, false)) ? found : (struct statement){0};
}

/* Nothing marks where the other text begins, and it may begin with a digit. So each number beside the cut needs a
 * check: a row's own sum, its rate, or, for a block's total, the rows. */
static struct statement splice(const char *head, size_t cut, const char *tail, char *mended)
{
    /* The tail has lost the space that it may have begun with, and no statement needs it. */
    stpcpy(mempcpy(mended, head, cut), tail);
    struct statement found = statement_find(mended);
    if (found.start + SHORTEST_HEAD > cut || found.end <= cut)
        return (struct statement){0};
    bool in_name = cut <= found.name_end;
    bool sound = found.kind == SAYS_TOTAL || (found.kind == SAYS_ROW && (in_name || found.summed) &&
                                              name_is_sound(mended, &found, in_name && is_digit(head[cut - 1])));
    return sound ? found : (struct statement){0};
}

struct statement mend(const char *head, const char *tail, char mended[MENDED_MAX])
{
    struct statement found = {0};
    size_t first = strcspn(head, CAPITALS "\n");
    if (!is_capital(head[first]) || !strchr(tail, 's') || strlen(head) + strlen(tail) + 2 > MENDED_MAX)
        return found;
    for (int spaced = 0; !found.kind && spaced < 2; spaced++)
        found = unwrap(head, tail, spaced, mended);
    size_t cut = strcspn(head, "\n");
    for (size_t tried = 0; !found.kind && cut > first && tried < CUTS_TRIED; tried++)
        found = splice(head, cut--, tail, mended);
    return found;
}
