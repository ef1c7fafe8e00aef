/* The filters and methods that work on one string. */
#include "model/chat/builtins.h"

#include "model/chat/print.h"

#include <wctype.h>

enum { LEFT = 1, RIGHT = 2 };

/* A filter takes any value as it would be printed. */
static struct value string_of(const struct call *call)
{
    return call->builtin->kind == NODE_FILTER ? print_value(call->box, call->self)
                                              : expect_kind(call->box, call->builtin->name, call->self, STRING);
}

static struct value run_string(const struct call *call)
{
    return string_of(call);
}

struct value change_case(struct sandbox *box, struct value string, enum letter_case to)
{
    struct value changed = EMPTY(STRING);
    for (size_t i = 0; i < string.size; i++) {
        character c = code_of(string.chars[i]);
        bool is_initial = i == 0 || (to == CASE_TITLE && !iswalpha(code_of(string.chars[i - 1])));
        c = to == CASE_UPPER || (to != CASE_LOWER && is_initial) ? towupper(c) : towlower(c);
        append_character(box, &changed, c | (string.chars[i] & FOREIGN));
    }
    return changed;
}

static struct value run_case(const struct call *call)
{
    return change_case(call->box, string_of(call), call->builtin->variant);
}

static bool is_stripped(const struct call *call, struct value string, size_t at)
{
    struct value set = argument(call, 0, STRING, EMPTY(NONE));
    sandbox_spend(call->box, 2);
    return set.kind == NONE ? is_white_space(string.chars[at])
                            : string_find(call->box, set, 0, substring(string, at, at + 1)) != SIZE_MAX;
}

static struct value run_strip(const struct call *call)
{
    struct value string = string_of(call);
    size_t start = 0, end = string.size;
    while (call->builtin->variant & LEFT && start < end && is_stripped(call, string, start))
        start++;
    while (call->builtin->variant & RIGHT && start < end && is_stripped(call, string, end - 1))
        end--;
    return substring(string, start, end);
}

static struct value run_affix(const struct call *call)
{
    struct value string = string_of(call), given = call->arguments[0];
    for (size_t i = 0; i < (given.kind == TUPLE ? given.size : 1); i++) {
        struct value affix =
            expect_kind(call->box, call->builtin->name, given.kind == TUPLE ? given.items[i] : given, STRING);
        if (string_has_at(call->box, string, call->builtin->variant == LEFT ? 0 : (size_t)string.size - affix.size,
                          affix))
            return BOOLEAN_OF(true);
    }
    return BOOLEAN_OF(false);
}

static struct value run_find(const struct call *call)
{
    size_t at = string_find(call->box, string_of(call), 0, argument(call, 0, STRING, REQUIRED));
    return INTEGER_OF(at == SIZE_MAX ? -1 : (int64_t)at);
}

/* At most `cuts` times, unless that is negative. */
static struct value split_at(struct sandbox *box, struct value string, struct value separator, int64_t cuts)
{
    if (separator.size == 0)
        UNSUPPORTED(box, "splitting at, or replacing, an empty string is not supported");
    struct value parts = EMPTY(LIST);
    size_t start = 0;
    for (size_t end; parts.size != cuts && (end = string_find(box, string, start, separator)) != SIZE_MAX;
         start = end + separator.size)
        append_item(box, &parts, substring(string, start, end));
    append_item(box, &parts, substring(string, start, string.size));
    return parts;
}

static struct value run_split(const struct call *call)
{
    struct value string = string_of(call), separator = argument(call, 0, STRING, EMPTY(NONE)), words = EMPTY(LIST);
    int64_t cuts = argument(call, 1, INTEGER, INTEGER_OF(-1)).integer;
    if (separator.kind == STRING)
        return split_at(call->box, string, separator, cuts);
    sandbox_spend(call->box, string.size);
    for (size_t start = 0, end = 0; start < string.size; start = ++end) {
        while (end < string.size && (!is_white_space(string.chars[end]) || (end > start && words.size == cuts)))
            end++;
        if (end > start)
            append_item(call->box, &words, substring(string, start, end));
    }
    return words;
}

static struct value join(struct sandbox *box, struct value parts, struct value separator)
{
    struct value joined = EMPTY(STRING);
    for (size_t i = 0; i < parts.size; i++) {
        sandbox_spend(box, STEP);
        append(box, &joined, i ? separator : EMPTY(STRING));
        append(box, &joined, print_value(box, parts.items[i]));
    }
    return joined;
}

static struct value run_join(const struct call *call)
{
    if (call->builtin->kind == NODE_METHOD)
        return join(call->box, list_from(call->box, call->arguments[0]), string_of(call));
    return join(call->box, list_from(call->box, call->self), argument(call, 0, STRING, EMPTY(STRING)));
}

static struct value run_replace(const struct call *call)
{
    struct value parts = split_at(call->box, string_of(call), argument(call, 0, STRING, REQUIRED),
                                  argument(call, 2, INTEGER, INTEGER_OF(-1)).integer);
    return join(call->box, parts, argument(call, 1, STRING, REQUIRED));
}

static struct value run_format(const struct call *call)
{
    struct value parts = split_at(call->box, string_of(call), STRING_OF(call->box, "{}"), -1), out = EMPTY(STRING);
    for (size_t i = 0; i < parts.size; i++) {
        if (i > call->positional.size ||
            string_find(call->box, parts.items[i], 0, STRING_OF(call->box, "{")) != SIZE_MAX)
            UNSUPPORTED(call->box, "'format' is supported only with one argument for each '{}'");
        append(call->box, &out, i ? print_value(call->box, call->positional.items[i - 1]) : out);
        append(call->box, &out, parts.items[i]);
    }
    return out;
}

static struct value run_indent(const struct call *call)
{
    struct sandbox *box = call->box;
    struct value indent = call->arguments[0], out = EMPTY(STRING), newline = STRING_OF(box, "\n");
    if (indent.kind != STRING)
        indent = operate(box, OPERATOR_MULTIPLY, STRING_OF(box, " "), argument(call, 0, INTEGER, INTEGER_OF(4)));
    struct value lines = split_at(box, string_of(call), newline, -1);
    for (size_t i = 0; i < lines.size; i++) {
        append(box, &out, i ? newline : out);
        if (i ? lines.items[i].size || is_true(call->arguments[2]) : is_true(call->arguments[1]))
            append(box, &out, indent);
        append(box, &out, lines.items[i]);
    }
    return out;
}

const struct builtin string_builtins[] = {
    {NODE_FILTER, "string", run_string, 0, {0}},
    {NODE_FILTER, "safe", run_string, 0, {0}},
    {NODE_FILTER, "lower", run_case, CASE_LOWER, {0}},
    {NODE_METHOD, "lower", run_case, CASE_LOWER, {0}},
    {NODE_FILTER, "upper", run_case, CASE_UPPER, {0}},
    {NODE_METHOD, "upper", run_case, CASE_UPPER, {0}},
    {NODE_FILTER, "capitalize", run_case, CASE_CAPITALIZED, {0}},
    {NODE_METHOD, "capitalize", run_case, CASE_CAPITALIZED, {0}},
    {NODE_METHOD, "title", run_case, CASE_TITLE, {0}},
    {NODE_FILTER, "trim", run_strip, LEFT | RIGHT, {"chars"}},
    {NODE_METHOD, "strip", run_strip, LEFT | RIGHT, {"chars"}},
    {NODE_METHOD, "lstrip", run_strip, LEFT, {"chars"}},
    {NODE_METHOD, "rstrip", run_strip, RIGHT, {"chars"}},
    {NODE_METHOD, "startswith", run_affix, LEFT, {"prefix"}},
    {NODE_METHOD, "endswith", run_affix, RIGHT, {"suffix"}},
    {NODE_METHOD, "find", run_find, 0, {"sub"}},
    {NODE_METHOD, "split", run_split, 0, {"sep", "maxsplit"}},
    {NODE_FILTER, "join", run_join, 0, {"d"}},
    {NODE_METHOD, "join", run_join, 0, {"iterable"}},
    {NODE_FILTER, "replace", run_replace, 0, {"old", "new", "count"}},
    {NODE_METHOD, "replace", run_replace, 0, {"old", "new", "count"}},
    {NODE_METHOD, "format", run_format, 0, {"*"}},
    {NODE_FILTER, "indent", run_indent, 0, {"width", "first", "blank"}},
    {0},
};
