/* Finds a statement of the Vulkan logger (a heading, a row or a total) in a line that may hold other text too. */
#include "analyzer/input/perflog/parse.h"
#include "tracepoints/ggml/ops.h"

enum { NUMBER_MAX = 32, SHORTEST_OP = 3 };

/* Eleven days: sums of a block's rows stay in range. */
static const double longest_ns = 1e15;
/* Figures have six digits, and a mean is cut to whole nanoseconds; some forks print two decimals. */
static const double relative_rounding = 6e-6;
static const double rounding_ns = 6;

static bool is_known_name(const char *word, size_t length)
{
    return ggml_is_op(word, length) || ggml_fusion_members(word, length);
}

/* Such as 3.4, 3,4 or 1.09902e+07. */
static bool scan_real(const char **at, double *value)
{
    const char *text = *at + strspn(*at, " ");
    char digits[NUMBER_MAX];
    size_t length = strspn(text, G_CSET_DIGITS ".,e+-");
    if (!g_ascii_isdigit(*text) || length >= sizeof digits)
        return false;
    *(char *)mempcpy(digits, text, length) = '\0';
    char *end;
    *value = g_ascii_strtod(g_strdelimit(digits, ",", '.'), &end);
    *at = text + length;
    return !*end;
}

static bool scan_time(const char **at, double *ns, bool *says_ms)
{
    if (!scan_real(at, ns))
        return false;
    *ns *= 1000;
    if (says_ms)
        *says_ms = scan_text(at, "ms");
    return *ns < longest_ns && ((says_ms && *says_ms) || scan_text(at, "us"));
}

static double rounding_of(double ns)
{
    return ns * relative_rounding + rounding_ns;
}

static void set_time(struct statement *statement, double ns, double slack_ns)
{
    statement->ns = (uint64_t)llround(ns);
    statement->slack_ns = (uint64_t)llround(slack_ns);
}

/* ": 12 x 3.4 us = 40.8 us (5.6 GFLOPS/s)", where the last two may be missing. */
static bool scan_figures(const char **at, struct statement *row)
{
    double mean;
    if (!scan_form(at, ":#", &row->count) || !row->count || !scan_text(at, "x") || !scan_time(at, &mean, &row->says_ms))
        return false;
    double sum = mean * (double)row->count;
    double slack = rounding_of(mean) * (double)row->count;
    row->summed = scan_text(at, "=");
    if (row->summed) {
        double product = sum;
        if (!scan_time(at, &sum, NULL) || fabs(sum - product) > slack + rounding_of(sum))
            return false;
        slack = rounding_of(sum);
    }
    const char *rest = *at;
    double rate;
    if (scan_text(&rest, "(") && scan_real(&rest, &rate) && scan_text(&rest, "GFLOPS/s)")) {
        row->rate = rate;
        *at = rest;
    }
    if (sum >= longest_ns)
        return false;
    set_time(row, sum, slack);
    return true;
}

/* The next word that could name an op; `end` where there is none. */
static const char *next_word(const char *at, const char *end)
{
    while (at < end) {
        size_t length = word_length(at);
        bool whole = length >= SHORTEST_OP && at[length - 1] != '_';
        if (whole)
            return at;
        at += length ? length : *at == '_' ? 1 + word_length(at + 1) : 1;
    }
    return end;
}

/* What lies before a name is other output, and may have capitals too. So a name starts at the first word that is
 * known, or at the fusion or the joined ops right before that. */
static const char *find_name(const char *from, const char *end)
{
    const char *first = next_word(from, end);
    const char *previous = NULL;
    for (const char *word = first; word < end; word = next_word(word + word_length(word), end)) {
        if (!is_known_name(word, word_length(word))) {
            previous = word;
            continue;
        }
        size_t length = previous ? word_length(previous) : 0;
        bool fused = previous && previous + length + 1 == word && word[-1] == ' ' && memchr(previous, '_', length) &&
                     ggml_is_op(word, word_length(word));
        word = fused ? previous : word;
        return word > first && memcmp(word - 2, ", ", 2) == 0 ? first : word;
    }
    return first;
}

static bool ends_with(const char *text, const char *end, const char *wanted)
{
    size_t length = strlen(wanted);
    return (size_t)(end - text) >= length && memcmp(end - length, wanted, length) == 0;
}

/* Every statement has one colon, so what follows the one before is all that can be its name. */
struct statement statement_find(const char *text)
{
    static const char heading[] = "Vulkan Timings";
    static const char total[] = "Total time";
    const char *from = text;
    for (const char *colon; (colon = strchr(from, ':')); from = colon + 1) {
        struct statement found = {.name_end = (size_t)(colon - text)};
        const char *at = colon + 1;
        double ns;
        if (ends_with(from, colon, heading)) {
            found.kind = STATEMENT_HEADING;
            found.start = found.name_end - strlen(heading);
        } else if (ends_with(from, colon, total) && scan_time(&at, &ns, NULL)) {
            found.kind = STATEMENT_TOTAL;
            found.start = found.name_end - strlen(total);
            set_time(&found, ns, rounding_of(ns));
        } else {
            at = colon;
            found.start = scan_figures(&at, &found) ? (size_t)(find_name(from, colon) - text) : found.name_end;
            found.kind = found.start < found.name_end ? STATEMENT_ROW : STATEMENT_NONE;
        }
        found.end = (size_t)(at - text);
        if (found.kind)
            return found;
    }
    return (struct statement){0};
}

bool statement_is_broken(const char *text)
{
    const char *word = text + strcspn(text, G_CSET_A_2_Z G_CSET_a_2_z);
    size_t length = word_length(word);
    while (length && g_ascii_isdigit(word[length - 1]))
        length--;
    if (is_known_name(word, length) || strstr(text, " us =") || strstr(text, "Total time:"))
        return true;
    for (const char *colon = text; (colon = strchr(colon, ':')); colon++) {
        const char *at = colon;
        uint64_t count;
        if (colon > text && colon[-1] != ' ' && scan_form(&at, ":#", &count) && strncmp(at, " x", 2) == 0 &&
            (!at[2] || strstr(at, "us")))
            return true;
    }
    return false;
}
