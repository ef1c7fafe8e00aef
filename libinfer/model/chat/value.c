#include "model/chat/value.h"

#include "base/util.h"
#include "model/tokenizer/utf8.h"

#include <infer/model.h>

bool is_true(struct value value)
{
    if (is_number(value))
        return real_of(value) != 0;
    return value.kind > DICT || (value.kind >= STRING && value.size);
}

bool is_white_space(character c)
{
    c = code_of(c);
    return (c >= '\t' && c <= '\r') || (c >= 0x1c && c <= ' ') || c == 0x85 || c == 0xa0 || c == 0x1680 ||
           (c >= 0x2000 && c <= 0x200a) || c == 0x2028 || c == 0x2029 || c == 0x202f || c == 0x205f || c == 0x3000;
}

void wrong_kind(struct sandbox *box, const char *what, struct value value)
{
    static const char *const names[] = {"a missing argument",
                                        "an undefined value",
                                        "none",
                                        "a boolean",
                                        "an integer",
                                        "a float",
                                        "a string",
                                        "a list",
                                        "a tuple",
                                        "a dict",
                                        "a namespace",
                                        "a loop",
                                        "a macro",
                                        "a function"};
    if (value.kind == UNDEFINED && value.size)
        RUN_ERROR(box, "'%s' is undefined", SHOW_STRING(box, value));
    RUN_ERROR(box, "%s does not take %s", what, names[value.kind]);
}

struct value expect_kind(struct sandbox *box, const char *what, struct value value, enum kind kind)
{
    if (value.kind != kind && !(kind == INTEGER && value.kind == BOOLEAN))
        wrong_kind(box, what, value);
    return value;
}

struct value string_from(struct sandbox *box, struct text utf8, character mark)
{
    struct value string = {STRING, .chars = sandbox_alloc(box, utf8.size, sizeof(character))};
    for (size_t at = 0, size; at < utf8.size; at += MAX(size, 1)) {
        character c = (unsigned char)utf8.data[at];
        size = utf8_character(utf8.data + at, utf8.size - at);
        c = size == 0 ? RAW_BYTE + c : size == 1 ? c : c & 0x7fU >> size;
        for (size_t i = 1; i < size; i++)
            c = c << 6 | (utf8.data[at + i] & 0x3f);
        string.chars[string.size++] = c ? c | mark : FOREIGN; /* see append() */
    }
    return string;
}

struct text string_to_utf8(struct sandbox *box, struct value string, const bool **foreign)
{
    char *bytes = sandbox_alloc(box, string.size + 1, 4);
    bool *flags = foreign ? sandbox_alloc(box, string.size, 4) : NULL;
    size_t used = 0;
    for (size_t i = 0; i < string.size; i++) {
        character c = code_of(string.chars[i]);
        unsigned more = c < 0x80 || c >= RAW_BYTE ? 0 : c < 0x800 ? 1 : c < 0x10000 ? 2 : 3;
        if (flags)
            memset(flags + used, string.chars[i] >= FOREIGN, more + 1);
        bytes[used++] = (char)(more ? 0xff80U >> more | c >> 6 * more : c);
        while (more--)
            bytes[used++] = (char)(0x80 | (c >> 6 * more & 0x3f));
    }
    if (foreign)
        *foreign = flags;
    return (struct text){bytes, used};
}

bool string_is(struct value value, const char *ascii)
{
    size_t i = 0;
    while (value.kind == STRING && i < value.size && ascii[i] && code_of(value.chars[i]) == (character)ascii[i])
        i++;
    return value.kind == STRING && i == value.size && !ascii[i];
}

bool string_has_at(struct sandbox *box, struct value string, size_t at, struct value part)
{
    if (at > string.size || part.size > string.size - at)
        return false;
    size_t same = 0;
    while (same < part.size && code_of(string.chars[at + same]) == code_of(part.chars[same]))
        same++;
    sandbox_spend(box, same + 2);
    return same == part.size;
}

size_t string_find(struct sandbox *box, struct value string, size_t from, struct value part)
{
    for (size_t at = from; at + part.size <= string.size; at++)
        if (string_has_at(box, string, at, part))
            return at;
    return SIZE_MAX;
}

struct value substring(struct value string, size_t start, size_t end)
{
    return (struct value){STRING, (uint32_t)(end - start), .chars = start < end ? string.chars + start : NULL};
}

/* Copies of a value share its spare room, and the first to grow takes it. The others can tell, because no character
 * is 0 and no item is ABSENT. So a template that keeps adding to a string takes linear time and memory. */
void append(struct sandbox *box, struct value *to, struct value more)
{
    if (more.size == 0)
        return;
    size_t unit = to->kind == STRING ? sizeof *to->chars : sizeof *to->items, size = (size_t)to->size + more.size;
    if (size > INFER_MAX_TEXT)
        sandbox_fail(box, INFER_ERROR_LIMIT, "a text or list is longer than the limit, %d", INFER_MAX_TEXT);
    if (size > to->capacity || (to->kind == STRING ? to->chars[to->size] != 0 : to->items[to->size].kind != ABSENT)) {
        to->capacity = (uint32_t)(size + MAX(to->size / 2, 3));
        void *grown = sandbox_alloc(box, to->capacity, unit);
        to->chars = to->size ? memcpy(grown, to->chars, to->size * unit) : grown;
    }
    sandbox_spend(box, more.size);
    memcpy((char *)to->chars + to->size * unit, more.chars, more.size * unit);
    to->size = (uint32_t)size;
}

void append_character(struct sandbox *box, struct value *string, character c)
{
    append(box, string, (struct value){STRING, 1, .chars = &(character){c ? c : FOREIGN}});
}

void append_ascii(struct sandbox *box, struct value *string, const char *ascii)
{
    for (; *ascii; ascii++)
        append_character(box, string, (character)*ascii);
}

void append_item(struct sandbox *box, struct value *list, struct value item)
{
    append(box, list, (struct value){LIST, 1, .items = &item});
}

// NOLINTBEGIN(misc-no-recursion): the sandbox limits the depth
static struct value *find_entry(struct sandbox *box, struct value dict, struct value key)
{
    for (size_t i = 0; i < dict.size; i += 2)
        if (values_equal(box, dict.items[i], key))
            return &dict.items[i + 1];
    return NULL;
}

struct value dict_get(struct sandbox *box, struct value dict, struct value key)
{
    const struct value *entry = find_entry(box, dict, key);
    return entry ? *entry : EMPTY(ABSENT);
}

bool values_equal(struct sandbox *box, struct value a, struct value b)
{
    sandbox_spend(box, STEP / 4);
    if (is_number(a) && is_number(b))
        return is_integer(a) && is_integer(b) ? a.integer == b.integer : real_of(a) == real_of(b);
    if (a.kind != b.kind || a.kind < STRING)
        return a.kind == b.kind;
    if (a.kind > DICT)
        return a.fields == b.fields;
    if (a.size != b.size || a.kind == STRING)
        return a.size == b.size && string_has_at(box, a, 0, b);
    sandbox_enter(box);
    bool equal = true;
    for (size_t i = a.kind == DICT; equal && i < a.size; i += 1 + (a.kind == DICT))
        equal = values_equal(box, a.items[i], a.kind == DICT ? dict_get(box, b, a.items[i - 1]) : b.items[i]);
    sandbox_leave(box);
    return equal;
}
// NOLINTEND(misc-no-recursion)

void dict_set(struct sandbox *box, struct value *dict, struct value key, struct value item)
{
    struct value *entry = find_entry(box, *dict, key);
    if (entry)
        *entry = item;
    else
        append(box, dict, (struct value){DICT, 2, .items = (struct value[]){key, item}});
}

struct value list_from(struct sandbox *box, struct value value)
{
    if (is_list(value))
        return (struct value){LIST, value.size, .items = value.items};
    if (value.kind != STRING && value.kind != DICT && value.kind != UNDEFINED)
        wrong_kind(box, "a loop", value);
    struct value list = EMPTY(LIST);
    for (size_t i = 0; value.kind != UNDEFINED && i < value.size; i += 1 + (value.kind == DICT))
        append_item(box, &list, value.kind == DICT ? value.items[i] : substring(value, i, i + 1));
    return list;
}

struct value pairs_of(struct sandbox *box, struct value dict)
{
    struct value list = EMPTY(LIST);
    for (size_t i = 0; i < dict.size; i += 2)
        append_item(box, &list, (struct value){TUPLE, 2, .items = dict.items + i});
    return list;
}

#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

int values_compare(struct sandbox *box, struct value a, struct value b)
{
    sandbox_spend(box, STEP);
    if (is_number(a) && is_number(b))
        return is_integer(a) && is_integer(b) ? ORDER(a.integer, b.integer) : ORDER(real_of(a), real_of(b));
    if (a.kind != STRING || b.kind != STRING)
        wrong_kind(box, "this comparison", a.kind == STRING || is_number(a) ? b : a);
    sandbox_spend(box, MIN(a.size, b.size));
    for (size_t i = 0; i < a.size && i < b.size; i++)
        if (code_of(a.chars[i]) != code_of(b.chars[i]))
            return ORDER(code_of(a.chars[i]), code_of(b.chars[i]));
    return ORDER(a.size, b.size);
}

/* A merge sort of the indices. A comparison may jump out, which qsort() would not survive. */
struct value sorted_by(struct sandbox *box, struct value items, struct value keys, bool reverse)
{
    size_t count = items.size, *from = sandbox_alloc(box, count, sizeof *from),
           *to = sandbox_alloc(box, count, sizeof *to);
    for (size_t i = 0; i < count; i++)
        from[i] = i;
    for (size_t run = 1; run < count; run *= 2) {
        for (size_t start = 0; start < count; start += 2 * run) {
            size_t middle = MIN(start + run, count), end = MIN(middle + run, count), a = start, b = middle;
            for (size_t i = start; i < end; i++) {
                bool second =
                    a == middle ||
                    (b < end && values_compare(box, keys.items[from[a]], keys.items[from[b]]) * (reverse ? -1 : 1) > 0);
                to[i] = from[second ? b++ : a++];
            }
        }
        memcpy(from, to, count * sizeof *to);
    }
    struct value sorted = EMPTY(LIST);
    for (size_t i = 0; i < count; i++)
        append_item(box, &sorted, items.items[from[i]]);
    return sorted;
}
