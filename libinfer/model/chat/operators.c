#include "model/chat/operators.h"

#include "base/util.h"
#include "model/chat/print.h"

#include <math.h>

static bool contains(struct sandbox *box, struct value container, struct value item)
{
    if (container.kind == STRING)
        return string_find(box, container, 0, expect_kind(box, "'in' on a string", item, STRING)) != SIZE_MAX;
    if (container.kind == DICT)
        return dict_get(box, container, item).kind != ABSENT;
    if (!is_list(container) && container.kind != UNDEFINED)
        wrong_kind(box, "'in'", container);
    for (size_t i = 0; container.kind != UNDEFINED && i < container.size; i++)
        if (values_equal(box, container.items[i], item))
            return true;
    return false;
}

/* Python's division rounds down, and its remainder has the divisor's sign. */
static struct value calculate(struct sandbox *box, enum operator_kind op, struct value a, struct value b)
{
    double x = real_of(a), y = real_of(b);
    if (op >= OPERATOR_DIVIDE && y == 0)
        RUN_ERROR(box, "division by zero");
    if (op == OPERATOR_DIVIDE)
        return REAL_OF(x / y);
    if (!is_integer(a) || !is_integer(b)) {
        if (op > OPERATOR_DIVIDE)
            UNSUPPORTED(box, "'//' and '%%' on floats are not supported");
        return REAL_OF(op == OPERATOR_ADD ? x + y : op == OPERATOR_SUBTRACT ? x - y : x * y);
    }
    int64_t i = a.integer, j = b.integer, result = 0;
    if (op == OPERATOR_ADD        ? __builtin_add_overflow(i, j, &result)
        : op == OPERATOR_SUBTRACT ? __builtin_sub_overflow(i, j, &result)
        : op == OPERATOR_MULTIPLY ? __builtin_mul_overflow(i, j, &result)
                                  : i == INT64_MIN)
        sandbox_fail(box, INFER_ERROR_LIMIT, "an integer does not fit in 64 bits");
    if (op < OPERATOR_DIVIDE || j == 0)
        return INTEGER_OF(result);
    bool rounded_up = i % j && (i < 0) != (j < 0);
    return INTEGER_OF(op == OPERATOR_MODULO ? i % j + (rounded_up ? j : 0) : i / j - rounded_up);
}

static struct value do_arithmetic(struct sandbox *box, enum operator_kind op, struct value a, struct value b)
{
    if (is_number(a) && is_number(b))
        return calculate(box, op, a, b);
    if (op == OPERATOR_MULTIPLY && is_integer(a) && b.kind != REAL) {
        struct value count = a;
        a = b;
        b = count;
    }
    bool is_sequence = a.kind == STRING || is_list(a);
    if (is_sequence && op == OPERATOR_ADD && a.kind == b.kind) {
        append(box, &a, b);
        return a;
    }
    if (is_sequence && op == OPERATOR_MULTIPLY && is_integer(b)) {
        struct value repeated = EMPTY(a.kind);
        for (int64_t i = 0; a.size && i < b.integer; i++)
            append(box, &repeated, a);
        return repeated;
    }
    if (a.kind == STRING && op == OPERATOR_MODULO)
        UNSUPPORTED(box, "formatting a string with '%%' is not supported");
    wrong_kind(box, a.kind == STRING && op == OPERATOR_ADD ? "'+' on a string" : "this arithmetic",
               is_sequence || is_number(a) ? b : a);
}

struct value operate(struct sandbox *box, enum operator_kind op, struct value a, struct value b)
{
    if (op == OPERATOR_EQ || op == OPERATOR_NE)
        return BOOLEAN_OF(values_equal(box, a, b) == (op == OPERATOR_EQ));
    if (op == OPERATOR_IN || op == OPERATOR_NOT_IN)
        return BOOLEAN_OF(contains(box, b, a) == (op == OPERATOR_IN));
    if (op == OPERATOR_JOIN)
        return do_arithmetic(box, OPERATOR_ADD, print_value(box, a), print_value(box, b));
    if (op > OPERATOR_JOIN)
        return do_arithmetic(box, op, a, b);
    int order = values_compare(box, a, b);
    return BOOLEAN_OF(op == OPERATOR_LT   ? order < 0
                      : op == OPERATOR_LE ? order <= 0
                      : op == OPERATOR_GT ? order > 0
                                          : order >= 0);
}

static struct value item_at(struct value of, int64_t index)
{
    if (index < 0 || index >= of.size)
        return EMPTY(UNDEFINED);
    return of.kind == STRING ? substring(of, (size_t)index, (size_t)index + 1) : of.items[index];
}

static struct value loop_attribute(struct sandbox *box, const struct loop *loop, struct value name)
{
    int64_t i = loop->index, count = loop->items.size;
    const struct {
        const char *name;
        struct value value;
    } attributes[] = {
        {"last", BOOLEAN_OF(i + 1 == count)},
        {"index0", INTEGER_OF(i)},
        {"first", BOOLEAN_OF(i == 0)},
        {"index", INTEGER_OF(i + 1)},
        {"length", INTEGER_OF(count)},
        {"revindex", INTEGER_OF(count - i)},
        {"revindex0", INTEGER_OF(count - i - 1)},
        {"previtem", item_at(loop->items, i - 1)},
        {"nextitem", item_at(loop->items, i + 1)},
    };
    for (size_t at = 0; at < COUNT_OF(attributes); at++)
        if (string_is(name, attributes[at].name))
            return attributes[at].value;
    UNSUPPORTED(box, "'loop.%s' is not supported", SHOW_STRING(box, print_value(box, name)));
}

struct value subscript(struct sandbox *box, struct value of, struct value key)
{
    if (of.kind == UNDEFINED)
        wrong_kind(box, "a subscript", of);
    if (of.kind == LOOP)
        return loop_attribute(box, of.loop, key);
    if ((of.kind == STRING || is_list(of)) && is_integer(key))
        return item_at(of, key.integer < 0 ? key.integer + of.size : key.integer);
    of = of.kind == NAMESPACE ? *of.fields : of;
    struct value item = of.kind == DICT ? dict_get(box, of, key) : EMPTY(ABSENT);
    if (item.kind != ABSENT)
        return item;
    return key.kind == STRING ? (struct value){UNDEFINED, key.size, .chars = key.chars} : EMPTY(UNDEFINED);
}

static int64_t clamp_bound(struct sandbox *box, struct value bound, int64_t size, bool backwards, int64_t otherwise)
{
    if (bound.kind == NONE)
        return otherwise;
    int64_t at = expect_kind(box, "a slice's bound", bound, INTEGER).integer;
    return at < 0 ? MAX(at + size, -(int64_t)backwards) : MIN(at, size - backwards);
}

struct value slice(struct sandbox *box, struct value of, struct value start, struct value end, struct value step)
{
    if (of.kind != STRING && !is_list(of))
        wrong_kind(box, "a slice", of);
    int64_t size = of.size, stride = step.kind == NONE ? 1 : expect_kind(box, "a slice's step", step, INTEGER).integer;
    if (stride == 0)
        RUN_ERROR(box, "a slice's step is 0");
    int64_t from = clamp_bound(box, start, size, stride < 0, stride < 0 ? size - 1 : 0);
    int64_t to = clamp_bound(box, end, size, stride < 0, stride < 0 ? -1 : size);
    if (stride == 1 && from < to)
        return of.kind == STRING ? substring(of, (size_t)from, (size_t)to)
                                 : (struct value){of.kind, (uint32_t)(to - from), .items = of.items + from};
    struct value result = EMPTY(of.kind);
    for (int64_t i = from; stride < 0 ? i > to : i < to; i += MIN(stride, size))
        (of.kind == STRING ? append : append_item)(box, &result, item_at(of, i));
    return result;
}
