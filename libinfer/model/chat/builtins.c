#include "model/chat/builtins.h"

#include "base/util.h"
#include "model/chat/print.h"

#include <math.h>
#include <stdlib.h>
#include <time.h>

#define KIND(kind) (1U << (kind))
#define SEQUENCES (KIND(UNDEFINED) | KIND(STRING) | KIND(LIST) | KIND(TUPLE) | KIND(DICT))

enum { REJECT = 1, BY_ATTRIBUTE = 2, MAX_RANGE = 100000 /* as in Jinja's sandbox */ };

static struct value test_kind(const struct call *call)
{
    return BOOLEAN_OF(call->builtin->variant & KIND(call->self.kind));
}

static struct value test_boolean(const struct call *call)
{
    return BOOLEAN_OF(call->self.kind == BOOLEAN && call->self.integer == call->builtin->variant);
}

static struct value test_same(const struct call *call)
{
    return BOOLEAN_OF(call->self.kind == call->arguments[0].kind &&
                      values_equal(call->box, call->self, call->arguments[0]));
}

static struct value test_operator(const struct call *call)
{
    return operate(call->box, call->builtin->variant, call->self, call->arguments[0]);
}

static struct value run_default(const struct call *call)
{
    if (call->self.kind != UNDEFINED && (is_true(call->self) || !is_true(call->arguments[1])))
        return call->self;
    return call->arguments[0].kind == ABSENT ? EMPTY(STRING) : call->arguments[0];
}

static struct value run_length(const struct call *call)
{
    if (!(KIND(call->self.kind) & SEQUENCES))
        wrong_kind(call->box, "length", call->self);
    return INTEGER_OF(call->self.kind == UNDEFINED ? 0 : call->self.size / (call->self.kind == DICT ? 2 : 1));
}

/* What is not a number gives 0. */
static struct value run_number(const struct call *call)
{
    struct value value = call->self;
    if (value.kind == UNDEFINED)
        wrong_kind(call->box, call->builtin->name, value);
    if (value.kind == STRING) {
        char *end;
        struct text text = string_to_utf8(call->box, value, NULL);
        value = REAL_OF(strtod(text.data, &end));
        value.real = end[strspn(end, " \t\r\n")] || strpbrk(text.data, "xXnN") ? 0 : value.real;
    }
    double real = is_number(value) ? real_of(value) : 0;
    if (call->builtin->variant == REAL)
        return REAL_OF(real);
    if (!is_integer(value) && !(fabs(real) < 0x1p53))
        sandbox_fail(call->box, INFER_ERROR_LIMIT, "'int' takes numbers below 2^53");
    return INTEGER_OF(is_integer(value) ? value.integer : (int64_t)real);
}

static struct value run_tojson(const struct call *call)
{
    struct sandbox *box = call->box;
    struct print_style style = {true,
                                is_true(call->arguments[0]),
                                is_true(call->arguments[3]),
                                call->arguments[1],
                                STRING_OF(box, ","),
                                STRING_OF(box, ": ")};
    if (style.indent.kind == ABSENT || style.indent.kind == NONE) {
        style.indent = EMPTY(ABSENT);
        append_ascii(box, &style.comma, " ");
    } else if (style.indent.kind != STRING) {
        style.indent = operate(box, OPERATOR_MULTIPLY, STRING_OF(box, " "), argument(call, 1, INTEGER, REQUIRED));
    }
    if (is_true(call->arguments[2])) {
        style.comma = expect_kind(box, "separators", subscript(box, call->arguments[2], INTEGER_OF(0)), STRING);
        style.colon = expect_kind(box, "separators", subscript(box, call->arguments[2], INTEGER_OF(1)), STRING);
    }
    return print_styled(box, call->self, &style);
}

static struct value run_list(const struct call *call)
{
    return list_from(call->box, call->self);
}

static struct value run_end(const struct call *call)
{
    return subscript(call->box, run_list(call), INTEGER_OF(call->builtin->variant ? -1 : 0));
}

static struct value run_reverse(const struct call *call)
{
    return slice(call->box, call->self.kind == STRING ? call->self : run_list(call), EMPTY(NONE), EMPTY(NONE),
                 INTEGER_OF(-1));
}

/* `path` may be ABSENT, an index, or names with dots between them. */
static struct value follow(struct sandbox *box, struct value value, struct value path)
{
    sandbox_spend(box, STEP + (path.kind == STRING ? path.size : 0));
    if (path.kind != STRING)
        return path.kind == ABSENT ? value : subscript(box, value, path);
    for (size_t start = 0, end = 0; start <= path.size; start = ++end) {
        while (end < path.size && code_of(path.chars[end]) != '.')
            end++;
        value = subscript(box, value, substring(path, start, end));
    }
    return value;
}

static struct value sort(struct sandbox *box, struct value items, struct value path, bool case_sensitive, bool reverse)
{
    struct value keys = EMPTY(LIST);
    for (size_t i = 0; i < items.size; i++) {
        struct value key = follow(box, items.items[i], path);
        append_item(box, &keys, key.kind == STRING && !case_sensitive ? change_case(box, key, CASE_LOWER) : key);
    }
    return sorted_by(box, items, keys, reverse);
}

static struct value run_sort(const struct call *call)
{
    return sort(call->box, run_list(call), call->arguments[2], is_true(call->arguments[1]),
                is_true(call->arguments[0]));
}

static struct value run_extreme(const struct call *call)
{
    return subscript(call->box, sort(call->box, run_list(call), EMPTY(ABSENT), false, call->builtin->variant),
                     INTEGER_OF(0));
}

static struct value run_unique(const struct call *call)
{
    struct value items = run_list(call), seen = EMPTY(LIST), unique = EMPTY(LIST);
    for (size_t i = 0; i < items.size; i++) {
        struct value item = items.items[i], key = item.kind == STRING ? change_case(call->box, item, CASE_LOWER) : item;
        if (is_true(operate(call->box, OPERATOR_NOT_IN, key, seen))) {
            append_item(call->box, &seen, key);
            append_item(call->box, &unique, item);
        }
    }
    return unique;
}

static struct value dict_of(const struct call *call)
{
    bool is_lenient = call->builtin->kind == NODE_FILTER && call->self.kind == UNDEFINED;
    return is_lenient ? EMPTY(DICT) : expect_kind(call->box, call->builtin->name, call->self, DICT);
}

static struct value run_items(const struct call *call)
{
    return pairs_of(call->box, dict_of(call));
}

static struct value run_dictsort(const struct call *call)
{
    return sort(call->box, run_items(call), INTEGER_OF(0), is_true(call->arguments[0]), false);
}

static struct value run_column(const struct call *call)
{
    struct value dict = dict_of(call), column = EMPTY(LIST);
    for (size_t i = call->builtin->variant; i < dict.size; i += 2)
        append_item(call->box, &column, dict.items[i]);
    return column;
}

static struct value run_get(const struct call *call)
{
    struct value item = dict_get(call->box, dict_of(call), call->arguments[0]);
    return item.kind != ABSENT ? item : call->arguments[1].kind != ABSENT ? call->arguments[1] : EMPTY(NONE);
}

/* Applies the filter or test that the positional argument `first` names, with the arguments after that. */
static struct value apply_named(const struct call *call, enum node_kind kind, int64_t first, struct value item)
{
    struct value name =
        expect_kind(call->box, call->builtin->name, subscript(call->box, call->positional, INTEGER_OF(first)), STRING);
    struct value rest = slice(call->box, call->positional, INTEGER_OF(first + 1), EMPTY(NONE), EMPTY(NONE));
    sandbox_spend(call->box, (uint64_t)4 * STEP);
    return builtin_call((struct call){call->box, builtin_find(kind, name), item, rest, call->keywords, {{0}}}, kind,
                        name);
}

static struct value run_map(const struct call *call)
{
    struct sandbox *box = call->box;
    struct value items = is_true(call->self) ? run_list(call) : EMPTY(LIST), mapped = EMPTY(LIST);
    struct value path = dict_get(box, call->keywords, STRING_OF(box, "attribute"));
    struct value otherwise = dict_get(box, call->keywords, STRING_OF(box, "default"));
    for (size_t i = 0; i < items.size; i++) {
        struct value item =
            path.kind == ABSENT ? apply_named(call, NODE_FILTER, 0, items.items[i]) : follow(box, items.items[i], path);
        append_item(box, &mapped, item.kind == UNDEFINED && otherwise.kind > NONE ? otherwise : item);
    }
    return mapped;
}

static struct value run_select(const struct call *call)
{
    struct value items = is_true(call->self) ? run_list(call) : EMPTY(LIST), chosen = EMPTY(LIST);
    unsigned paths = (call->builtin->variant & BY_ATTRIBUTE) != 0;
    struct value path = paths ? subscript(call->box, call->positional, INTEGER_OF(0)) : EMPTY(ABSENT);
    for (size_t i = 0; i < items.size; i++) {
        struct value item = follow(call->box, items.items[i], path);
        if (is_true(call->positional.size > paths ? apply_named(call, NODE_TEST, paths, item) : item) !=
            (call->builtin->variant & REJECT))
            append_item(call->box, &chosen, items.items[i]);
    }
    return chosen;
}

static struct value run_range(const struct call *call)
{
    bool has_start = call->arguments[1].kind != ABSENT;
    struct value at = has_start ? argument(call, 0, INTEGER, REQUIRED) : INTEGER_OF(0), list = EMPTY(LIST);
    struct value step = argument(call, 2, INTEGER, INTEGER_OF(1));
    int64_t end = argument(call, has_start, INTEGER, REQUIRED).integer;
    for (; step.integer < 0 ? at.integer > end : at.integer < end; at = operate(call->box, OPERATOR_ADD, at, step)) {
        if (list.size == MAX_RANGE)
            sandbox_fail(call->box, INFER_ERROR_LIMIT, "a range is longer than the limit, %d", MAX_RANGE);
        append_item(call->box, &list, at);
    }
    return list;
}

static struct value run_dict(const struct call *call)
{
    struct value *fields = sandbox_alloc(call->box, 1, sizeof *fields);
    *fields = EMPTY(DICT);
    if (call->positional.size)
        append(call->box, fields, expect_kind(call->box, call->builtin->name, call->positional.items[0], DICT));
    for (size_t i = 0; i < call->keywords.size; i += 2)
        dict_set(call->box, fields, call->keywords.items[i], call->keywords.items[i + 1]);
    return call->builtin->variant == DICT ? *fields : (struct value){NAMESPACE, .fields = fields};
}

static struct value run_raise(const struct call *call)
{
    RUN_ERROR(call->box, "%s", SHOW_STRING(call->box, print_value(call->box, call->arguments[0])));
}

static struct value run_strftime(const struct call *call)
{
    struct value format = argument(call, 0, STRING, REQUIRED);
    character mark = 0;
    for (size_t i = 0; i < format.size; i++)
        mark |= format.chars[i] & FOREIGN;
    char text[256];
    struct tm now;
    localtime_r(&(time_t){time(NULL)}, &now);
    size_t size = strftime(text, sizeof text, string_to_utf8(call->box, format, NULL).data, &now);
    return string_from(call->box, (struct text){text, size}, mark);
}

static const struct builtin builtins[] = {
    {NODE_TEST, "defined", test_kind, ~KIND(UNDEFINED), {0}},
    {NODE_TEST, "undefined", test_kind, KIND(UNDEFINED), {0}},
    {NODE_TEST, "none", test_kind, KIND(NONE), {0}},
    {NODE_TEST, "boolean", test_kind, KIND(BOOLEAN), {0}},
    {NODE_TEST, "integer", test_kind, KIND(INTEGER), {0}},
    {NODE_TEST, "float", test_kind, KIND(REAL), {0}},
    {NODE_TEST, "number", test_kind, KIND(BOOLEAN) | KIND(INTEGER) | KIND(REAL), {0}},
    {NODE_TEST, "string", test_kind, KIND(STRING), {0}},
    {NODE_TEST, "mapping", test_kind, KIND(DICT), {0}},
    {NODE_TEST, "sequence", test_kind, SEQUENCES, {0}},
    {NODE_TEST, "iterable", test_kind, SEQUENCES, {0}},
    {NODE_TEST, "true", test_boolean, true, {0}},
    {NODE_TEST, "false", test_boolean, false, {0}},
    {NODE_TEST, "sameas", test_same, 0, {"other"}},
    {NODE_TEST, "equalto", test_operator, OPERATOR_EQ, {"other"}},
    {NODE_TEST, "eq", test_operator, OPERATOR_EQ, {"other"}},
    {NODE_TEST, "==", test_operator, OPERATOR_EQ, {"other"}},
    {NODE_TEST, "ne", test_operator, OPERATOR_NE, {"other"}},
    {NODE_TEST, "!=", test_operator, OPERATOR_NE, {"other"}},
    {NODE_TEST, "in", test_operator, OPERATOR_IN, {"seq"}},
    {NODE_FILTER, "default", run_default, 0, {"default_value", "boolean"}},
    {NODE_FILTER, "length", run_length, 0, {0}},
    {NODE_FILTER, "count", run_length, 0, {0}},
    {NODE_FILTER, "int", run_number, INTEGER, {0}},
    {NODE_FILTER, "float", run_number, REAL, {0}},
    {NODE_FILTER, "tojson", run_tojson, 0, {"ensure_ascii", "indent", "separators", "sort_keys"}},
    {NODE_FILTER, "list", run_list, 0, {0}},
    {NODE_FILTER, "first", run_end, false, {0}},
    {NODE_FILTER, "last", run_end, true, {0}},
    {NODE_FILTER, "reverse", run_reverse, 0, {0}},
    {NODE_FILTER, "sort", run_sort, 0, {"reverse", "case_sensitive", "attribute"}},
    {NODE_FILTER, "min", run_extreme, false, {0}},
    {NODE_FILTER, "max", run_extreme, true, {0}},
    {NODE_FILTER, "unique", run_unique, 0, {0}},
    {NODE_FILTER, "dictsort", run_dictsort, 0, {"case_sensitive"}},
    {NODE_FILTER, "items", run_items, 0, {0}},
    {NODE_METHOD, "items", run_items, 0, {0}},
    {NODE_METHOD, "keys", run_column, 0, {0}},
    {NODE_METHOD, "values", run_column, 1, {0}},
    {NODE_METHOD, "get", run_get, 0, {"key", "default"}},
    {NODE_FILTER, "map", run_map, 0, {"*"}},
    {NODE_FILTER, "select", run_select, 0, {"*"}},
    {NODE_FILTER, "reject", run_select, REJECT, {"*"}},
    {NODE_FILTER, "selectattr", run_select, BY_ATTRIBUTE, {"*"}},
    {NODE_FILTER, "rejectattr", run_select, BY_ATTRIBUTE | REJECT, {"*"}},
    {NODE_CALL, "range", run_range, 0, {"start", "stop", "step"}},
    {NODE_CALL, "dict", run_dict, DICT, {"*"}},
    {NODE_CALL, "namespace", run_dict, NAMESPACE, {"*"}},
    {NODE_CALL, "raise_exception", run_raise, 0, {"message"}},
    {NODE_CALL, "strftime_now", run_strftime, 0, {"format"}},
    {0},
};

const struct builtin *builtin_find(enum node_kind kind, struct value name)
{
    const struct builtin *const tables[] = {builtins, string_builtins};
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        for (const struct builtin *builtin = tables[i]; builtin->name; builtin++)
            if (builtin->kind == kind && string_is(name, builtin->name))
                return builtin;
    return NULL;
}

static void bind_arguments(struct call *call)
{
    const char *const *parameters = call->builtin->parameters;
    size_t count = 0;
    while (count < MAX_PARAMETERS && parameters[count])
        count++;
    if (count && *parameters[0] == '*')
        return;
    if (call->positional.size > count)
        UNSUPPORTED(call->box, "'%s' with %u arguments is not supported", call->builtin->name, call->positional.size);
    for (size_t i = 0; i < call->positional.size; i++)
        call->arguments[i] = call->positional.items[i];
    for (size_t i = 0, slot = 0; i < call->keywords.size; i += 2, slot = 0) {
        while (slot < count && !string_is(call->keywords.items[i], parameters[slot]))
            slot++;
        if (slot == count)
            UNSUPPORTED(call->box, "the argument '%s' of '%s' is not supported",
                        SHOW_STRING(call->box, call->keywords.items[i]), call->builtin->name);
        call->arguments[slot] = call->keywords.items[i + 1];
    }
}

struct value builtin_call(struct call call, enum node_kind kind, struct value name)
{
    if (!call.builtin)
        UNSUPPORTED(call.box, "the %s '%s' is not supported",
                    kind == NODE_FILTER ? "filter"
                    : kind == NODE_TEST ? "test"
                                        : "method",
                    SHOW_STRING(call.box, print_value(call.box, name)));
    bind_arguments(&call);
    sandbox_enter(call.box);
    struct value result = call.builtin->run(&call);
    sandbox_leave(call.box);
    return result;
}
