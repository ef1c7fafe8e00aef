#include "model/gguf.h"

#include "base/error.h"
#include "base/util.h"
#include "tracepoints/ggml/types.h"

#include <float.h>
#include <inttypes.h>
#include <stdlib.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "GGUF's numbers and weights are used as they lie");

enum { DEFAULT_ALIGNMENT = 32, MAX_ALIGNMENT = 1 << 30, SMALLEST_KEY = 13, SMALLEST_TENSOR = 24 };

static const struct {
    const char *name;
    size_t size; /* the least, for a string */
    enum { NOT_INTEGER, UNSIGNED, SIGNED } integer;
} kinds[GGUF_KIND_COUNT] = {
    [GGUF_U8] = {"uint8", 1, UNSIGNED},        [GGUF_I8] = {"int8", 1, SIGNED},
    [GGUF_U16] = {"uint16", 2, UNSIGNED},      [GGUF_I16] = {"int16", 2, SIGNED},
    [GGUF_U32] = {"uint32", 4, UNSIGNED},      [GGUF_I32] = {"int32", 4, SIGNED},
    [GGUF_U64] = {"uint64", 8, UNSIGNED},      [GGUF_I64] = {"int64", 8, SIGNED},
    [GGUF_F32] = {"float32", 4, NOT_INTEGER},  [GGUF_F64] = {"float64", 8, NOT_INTEGER},
    [GGUF_BOOL] = {"bool", 1, NOT_INTEGER},    [GGUF_STRING] = {"string", 8, NOT_INTEGER},
    [GGUF_ARRAY] = {"array", 12, NOT_INTEGER},
};

struct shown text_show(struct text text)
{
    struct shown shown = {{0}};
    for (size_t i = 0; i < MIN(text.size, sizeof shown.string - 1); i++) {
        unsigned char byte = (unsigned char)text.data[i];
        shown.string[i] = (char)(byte < ' ' || byte == 0x7f ? '?' : byte);
    }
    return shown;
}

int text_compare(struct text a, struct text b)
{
    int order = memcmp(a.data, b.data, MIN(a.size, b.size));
    return order ? order : (a.size > b.size) - (a.size < b.size);
}

/* Keys and tensors both begin with their name. */
static int compare_names(const void *left, const void *right)
{
    return text_compare(*(const struct text *)left, *(const struct text *)right);
}

static infer_status sort_names(void *items, size_t count, size_t item_size, const char *what)
{
    qsort(items, count, item_size, compare_names);
    for (size_t i = 1; i < count; i++) {
        const char *item = (const char *)items + i * item_size;
        if (compare_names(item - item_size, item) == 0)
            return FAIL(INFER_ERROR_FORMAT, "%s '%s' appears twice", what, SHOW(*(const struct text *)item));
    }
    return INFER_OK;
}

struct cursor {
    const uint8_t *at;
    size_t left;
};

static infer_status skip(struct cursor *in, uint64_t count, size_t item_size)
{
    if (count > in->left / item_size)
        return FAIL(INFER_ERROR_FORMAT, "the file is truncated: it ends inside its header");
    in->at += count * item_size;
    in->left -= count * item_size;
    return INFER_OK;
}

static infer_status take(struct cursor *in, void *value, size_t size)
{
    TRY(skip(in, size, 1));
    memcpy(value, in->at - size, size);
    return INFER_OK;
}

static infer_status take_text(struct cursor *in, struct text *text)
{
    uint64_t size;
    TRY(take(in, &size, sizeof size));
    *text = (struct text){(const char *)in->at, size};
    return skip(in, size, 1);
}

static infer_status take_name(struct cursor *in, struct text *name)
{
    TRY(take_text(in, name));
    if (name->size > GGUF_MAX_NAME)
        return FAIL(INFER_ERROR_LIMIT, "a name in the header has %zu bytes; the limit is %d", name->size,
                    GGUF_MAX_NAME);
    return INFER_OK;
}

static infer_status take_values(struct cursor *in, const struct gguf_key *key)
{
    if (key->count > in->left / kinds[key->kind].size)
        return FAIL(INFER_ERROR_FORMAT, "the file is truncated: it has no room for the %zu values of key '%s'",
                    key->count, SHOW(key->name));
    if (key->kind != GGUF_STRING)
        return skip(in, key->count, kinds[key->kind].size);
    struct text text;
    for (size_t i = 0; i < key->count; i++)
        TRY(take_text(in, &text));
    return INFER_OK;
}

static infer_status take_key(struct cursor *in, struct gguf_key *key)
{
    uint32_t kind;
    uint64_t count = 1;
    TRY(take_name(in, &key->name));
    TRY(take(in, &kind, sizeof kind));
    key->is_array = kind == GGUF_ARRAY;
    if (key->is_array) {
        TRY(take(in, &kind, sizeof kind));
        TRY(take(in, &count, sizeof count));
    }
    if (kind == GGUF_ARRAY)
        return FAIL(INFER_ERROR_UNSUPPORTED, "key '%s' is an array of arrays", SHOW(key->name));
    if (kind >= GGUF_KIND_COUNT)
        return FAIL(INFER_ERROR_FORMAT, "key '%s' has the unknown value type %" PRIu32, SHOW(key->name), kind);
    key->kind = kind;
    key->count = count;
    key->data = in->at;
    return take_values(in, key);
}

static infer_status take_tensor(struct cursor *in, struct gguf_tensor *tensor)
{
    uint32_t dims;
    TRY(take_name(in, &tensor->name));
    TRY(take(in, &dims, sizeof dims));
    if (dims > INFER_MAX_DIMS)
        return FAIL(INFER_ERROR_FORMAT, "tensor '%s' has %" PRIu32 " dimensions; the most is %d", SHOW(tensor->name),
                    dims, INFER_MAX_DIMS);
    for (int i = 0; i < INFER_MAX_DIMS; i++)
        tensor->ne[i] = 1;
    TRY(take(in, tensor->ne, dims * sizeof *tensor->ne));
    TRY(take(in, &tensor->type, sizeof tensor->type));
    return take(in, &tensor->offset, sizeof tensor->offset);
}

static infer_status take_signature(struct cursor *in)
{
    uint32_t version;
    if (in->left < 4 || memcmp(in->at, "GGUF", 4) != 0)
        return FAIL(INFER_ERROR_FORMAT, "not a GGUF file: it does not begin with \"GGUF\"");
    TRY(skip(in, 4, 1));
    TRY(take(in, &version, sizeof version));
    if (version && version % 0x10000 == 0)
        return FAIL(INFER_ERROR_UNSUPPORTED, "big-endian GGUF files are not supported");
    if (version != 2 && version != 3)
        return FAIL(INFER_ERROR_UNSUPPORTED, "GGUF version %" PRIu32 " is not supported, only 2 and 3", version);
    return INFER_OK;
}

static infer_status take_count(struct cursor *in, const char *what, int limit, size_t smallest, size_t *result)
{
    uint64_t count;
    TRY(take(in, &count, sizeof count));
    if (count > (uint64_t)limit)
        return FAIL(INFER_ERROR_LIMIT, "the header claims %" PRIu64 " %s; the limit is %d", count, what, limit);
    if (count > in->left / smallest)
        return FAIL(INFER_ERROR_FORMAT, "the file is truncated: it has no room for %" PRIu64 " %s", count, what);
    *result = count;
    return INFER_OK;
}

infer_status gguf_parse(struct gguf *gguf, const void *data, size_t size)
{
    *gguf = (struct gguf){.data = data, .size = size};
    struct cursor in = {data, size};
    TRY(take_signature(&in));
    TRY(take_count(&in, "tensors", GGUF_MAX_TENSORS, SMALLEST_TENSOR, &gguf->tensor_count));
    TRY(take_count(&in, "keys", GGUF_MAX_KEYS, SMALLEST_KEY, &gguf->key_count));

    gguf->keys = calloc(gguf->key_count + 1, sizeof *gguf->keys);
    gguf->tensors = calloc(gguf->tensor_count + 1, sizeof *gguf->tensors);
    if (!gguf->keys || !gguf->tensors)
        return FAIL_NO_MEMORY();
    for (size_t i = 0; i < gguf->key_count; i++)
        TRY(take_key(&in, &gguf->keys[i]));
    for (size_t i = 0; i < gguf->tensor_count; i++)
        TRY(take_tensor(&in, &gguf->tensors[i]));
    gguf->header_size = size - in.left;

    TRY(sort_names(gguf->keys, gguf->key_count, sizeof *gguf->keys, "key"));
    return sort_names(gguf->tensors, gguf->tensor_count, sizeof *gguf->tensors, "tensor");
}

void gguf_release(struct gguf *gguf)
{
    free(gguf->keys);
    free(gguf->tensors);
    *gguf = (struct gguf){0};
}

static infer_status measure_tensor(struct gguf_tensor *tensor)
{
    const uint64_t max_elements = UINT64_C(1) << 48; /* so that no sum of sizes overflows */
    const char *type = tensor->type <= INT32_MAX ? infer_type_name(tensor->type) : NULL;
    if (!type) {
        type = tensor->type < GGML_TYPE_LIMIT ? ggml_types[tensor->type].name : NULL;
        return FAIL(INFER_ERROR_UNSUPPORTED, "tensor '%s' has type %" PRIu32 " (%s), which is not supported",
                    SHOW(tensor->name), tensor->type, type ? type : "unknown");
    }
    uint64_t elements = 1;
    for (int i = 0; i < INFER_MAX_DIMS; i++) {
        if (tensor->ne[i] == 0 || tensor->ne[i] > max_elements / elements)
            return FAIL(INFER_ERROR_FORMAT, "tensor '%s' has an impossible dimension, %" PRIu64, SHOW(tensor->name),
                        tensor->ne[i]);
        elements *= tensor->ne[i];
    }
    size_t row = infer_type_bytes(tensor->type, (int64_t)tensor->ne[0]);
    if (!row)
        return FAIL(INFER_ERROR_FORMAT, "tensor '%s' has rows of %" PRIu64 ", which are not whole blocks of %s",
                    SHOW(tensor->name), tensor->ne[0], type);
    tensor->size = row * (elements / tensor->ne[0]);
    return INFER_OK;
}

static infer_status locate_tensor(const struct gguf *gguf, uint32_t alignment, struct gguf_tensor *tensor)
{
    TRY(measure_tensor(tensor));
    if (tensor->offset % alignment)
        return FAIL(INFER_ERROR_FORMAT, "tensor '%s' is at offset %" PRIu64 ", but the alignment is %" PRIu32,
                    SHOW(tensor->name), tensor->offset, alignment);
    uint64_t start = round_up(gguf->header_size, alignment);
    if (tensor->offset > gguf->size || start + tensor->offset + tensor->size > gguf->size)
        return FAIL(INFER_ERROR_FORMAT, "the file is truncated: tensor '%s' does not fit in its %zu bytes",
                    SHOW(tensor->name), gguf->size);
    tensor->data = gguf->data + start + tensor->offset;
    return INFER_OK;
}

static int compare_offsets(const void *left, const void *right)
{
    const struct gguf_tensor *a = left, *b = right;
    return (a->offset > b->offset) - (a->offset < b->offset);
}

static infer_status check_overlap(struct gguf *gguf)
{
    infer_status status = INFER_OK;
    struct gguf_tensor *tensors = gguf->tensors;
    qsort(tensors, gguf->tensor_count, sizeof *tensors, compare_offsets);
    for (size_t i = 1; i < gguf->tensor_count && status == INFER_OK; i++)
        if (tensors[i - 1].offset + tensors[i - 1].size > tensors[i].offset)
            status = FAIL(INFER_ERROR_FORMAT, "tensors '%s' and '%s' overlap", SHOW(tensors[i - 1].name),
                          SHOW(tensors[i].name));
    qsort(tensors, gguf->tensor_count, sizeof *tensors, compare_names);
    return status;
}

infer_status gguf_locate_tensors(struct gguf *gguf)
{
    uint32_t alignment = DEFAULT_ALIGNMENT;
    TRY(gguf_get_uint(gguf, "general.alignment", 1, MAX_ALIGNMENT, &alignment));
    if (alignment % 8)
        return FAIL(INFER_ERROR_FORMAT, "general.alignment is %" PRIu32 ", not a multiple of 8", alignment);
    for (size_t i = 0; i < gguf->tensor_count; i++)
        TRY(locate_tensor(gguf, alignment, &gguf->tensors[i]));
    return check_overlap(gguf);
}

const struct gguf_key *gguf_find_key(const struct gguf *gguf, const char *name)
{
    struct text wanted = text_of(name);
    return bsearch(&wanted, gguf->keys, gguf->key_count, sizeof *gguf->keys, compare_names);
}

const struct gguf_tensor *gguf_find_tensor(const struct gguf *gguf, const char *name)
{
    struct text wanted = text_of(name);
    return bsearch(&wanted, gguf->tensors, gguf->tensor_count, sizeof *gguf->tensors, compare_names);
}

static infer_status wrong_kind(const struct gguf_key *key, bool array, const char *wanted)
{
    return FAIL(INFER_ERROR_FORMAT, "key '%s' has type %s%s, where %s%s is expected", SHOW(key->name),
                kinds[key->kind].name, key->is_array ? "[]" : "", wanted, array ? "[]" : "");
}

static infer_status find_typed(const struct gguf *gguf, const char *name, enum gguf_kind kind, bool array,
                               const struct gguf_key **key)
{
    *key = gguf_find_key(gguf, name);
    if (*key && ((*key)->kind != kind || (*key)->is_array != array))
        return wrong_kind(*key, array, kinds[kind].name);
    return INFER_OK;
}

infer_status gguf_get_uint(const struct gguf *gguf, const char *name, uint32_t min, uint32_t max, uint32_t *value)
{
    const struct gguf_key *key = gguf_find_key(gguf, name);
    if (key && (key->is_array || key->kind == GGUF_BOOL))
        return wrong_kind(key, false, "an integer");
    return key ? gguf_uint_at(key, 0, min, max, value) : INFER_OK;
}

infer_status gguf_uint_at(const struct gguf_key *key, size_t index, uint32_t min, uint32_t max, uint32_t *value)
{
    if (kinds[key->kind].integer == NOT_INTEGER && key->kind != GGUF_BOOL)
        return wrong_kind(key, false, "an integer");
    size_t size = kinds[key->kind].size;
    const uint8_t *data = key->data + index * size;
    if (kinds[key->kind].integer == SIGNED && data[size - 1] >= 0x80)
        return FAIL(INFER_ERROR_FORMAT, "%s is negative", SHOW(key->name));
    uint64_t number = 0;
    memcpy(&number, data, size);
    if (number < min || number > max)
        return FAIL(INFER_ERROR_FORMAT, "%s is %" PRIu64 ", and must be from %" PRIu32 " to %" PRIu32, SHOW(key->name),
                    number, min, max);
    *value = (uint32_t)number;
    return INFER_OK;
}

infer_status gguf_get_float(const struct gguf *gguf, const char *name, bool is_signed, float *value)
{
    const struct gguf_key *key;
    TRY(find_typed(gguf, name, GGUF_F32, false, &key));
    if (!key)
        return INFER_OK;
    memcpy(value, key->data, sizeof *value);
    if (!(*value >= (is_signed ? -FLT_MAX : 0) && *value <= FLT_MAX))
        return FAIL(INFER_ERROR_FORMAT, "%s is %g, and must be finite%s", name, *value,
                    is_signed ? "" : " and not negative");
    return INFER_OK;
}

infer_status gguf_get_bool(const struct gguf *gguf, const char *name, bool *value)
{
    const struct gguf_key *key;
    TRY(find_typed(gguf, name, GGUF_BOOL, false, &key));
    if (key)
        *value = *key->data != 0;
    return INFER_OK;
}

infer_status gguf_get_text(const struct gguf *gguf, const char *name, struct text *value)
{
    const struct gguf_key *key;
    TRY(find_typed(gguf, name, GGUF_STRING, false, &key));
    if (key) {
        const uint8_t *position = key->data;
        *value = gguf_next_text(&position);
    }
    return INFER_OK;
}

infer_status gguf_get_array(const struct gguf *gguf, const char *name, enum gguf_kind kind,
                            const struct gguf_key **array)
{
    const struct gguf_key *key;
    TRY(find_typed(gguf, name, kind, true, &key));
    if (key)
        *array = key;
    return INFER_OK;
}

struct text gguf_next_text(const uint8_t **position)
{
    uint64_t size;
    memcpy(&size, *position, sizeof size);
    struct text text = {(const char *)*position + sizeof size, size};
    *position += sizeof size + size;
    return text;
}
