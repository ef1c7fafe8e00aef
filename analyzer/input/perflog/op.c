/* Reads an op's name, as the Vulkan logger prints it, into a label like a trace's and the cost of one execution. */
#include "analyzer/input/perflog/parse.h"
#include "tracepoints/ggml/ops.h"
#include "tracepoints/ggml/types.h"

#include <inttypes.h>

enum { FLOAT_BYTES = 4, PART_MAX = 512 };

#define APPEND(text, ...) snprintf((text) + strlen(text), sizeof(text) - strlen(text), __VA_ARGS__)

struct reading {
    struct log_op *op;
    const char *at; /* what follows the op's name */
    bool vector;    /* that name ended in _VEC */
    uint64_t width; /* these two are of the result */
    uint64_t elements;
    uint64_t m, n, k, batch; /* of a matmul */
    uint64_t experts;        /* stored; 0 where the line does not say */
};

static uint64_t product(uint64_t a, uint64_t b, uint64_t c)
{
    return figure_mul(figure_mul(a, b), c);
}

/* FIGURE_UNKNOWN for a type that is not known. */
static uint64_t type_bytes(const char *name, uint64_t elements)
{
    const struct type_info *type = ggml_take_type(&name);
    return type && !*name && elements != FIGURE_UNKNOWN ? figure_mul(elements / type->block, type->block_bytes)
                                                        : FIGURE_UNKNOWN;
}

static uint64_t put_dimensions(struct log_op *op, const uint64_t size[DESC_DIMS])
{
    int last = DESC_DIMS - 1;
    while (last > 0 && size[last] == 1)
        last--;
    for (int dim = 0; dim <= last; dim++)
        APPEND(op->shape, "%s%" PRIu64, dim ? "x" : "", size[dim]);
    return figure_mul(product(size[0], size[1], size[2]), size[3]);
}

/* "q4_K m=768 n=8 k=2048 n_expert=128 batch=512", down to "m=768 k=2048". */
static bool scan_matmul(struct reading *reading)
{
    struct log_op *op = reading->op;
    const char **at = &reading->at;
    reading->n = reading->batch = 1;
    const char *m = strstr(*at, "m=");
    *at += strspn(*at, " ");
    size_t length = m ? min_u64(strcspn(*at, " "), (size_t)(m - *at)) : sizeof op->type;
    if (length >= sizeof op->type)
        return false;
    APPEND(op->type, "%.*s", (int)length, *at);
    *at += length;
    if (!scan_form(at, "m=#", &reading->m) || !(scan_form(at, "n=#", &reading->n) || reading->vector) ||
        !scan_form(at, "k=#", &reading->k))
        return false;
    scan_form(at, "n_expert=#", &reading->experts);
    scan_form(at, "batch=#", &reading->batch);
    op->quirks = length ? 0 : QUIRK_NO_BATCH;
    reading->width = reading->m;
    reading->elements = product(reading->m, reading->n, reading->batch);
    op->cost.flops = op->rated_flops = figure_mul(2 * reading->k, reading->elements);
    return true;
}

/* llama.cpp keeps activations as F32. */
static uint64_t matmul_bytes(const struct reading *reading, uint64_t matrices)
{
    uint64_t floats = figure_add(product(reading->k, reading->n, reading->batch), reading->elements);
    return figure_add(type_bytes(reading->op->type, product(reading->m, reading->k, matrices)),
                      figure_mul(floats, FLOAT_BYTES));
}

static bool read_matmul(struct reading *reading)
{
    struct log_op *op = reading->op;
    if (!scan_matmul(reading))
        return false;
    APPEND(op->shape, "m=%" PRIu64 " n=%" PRIu64 " k=%" PRIu64, reading->m, reading->n, reading->k);
    op->cost.bytes = matmul_bytes(reading, reading->batch);
    op->evidence = (struct op_evidence){reading->batch > 1 ? OP_BATCHED : OP_WEIGHTS, reading->n, .height = reading->m};
    if (reading->batch > 1) {
        APPEND(op->shape, " batch=%" PRIu64, reading->batch);
        op->cost.marks |= MARK_BYTES_BOUND; /* several of the batch may share a matrix */
    }
    return true;
}

/* The logger's n is the experts used, and its batch the tokens. */
static bool read_experts(struct reading *reading)
{
    struct log_op *op = reading->op;
    if (!scan_matmul(reading))
        return false;
    if (op->quirks & QUIRK_NO_BATCH) {
        APPEND(op->shape, "m=%" PRIu64 " k=%" PRIu64, reading->m, reading->k);
        op->cost.flops = FIGURE_UNKNOWN;
        return true;
    }
    APPEND(op->shape, "m=%" PRIu64 " n=%" PRIu64 " k=%" PRIu64, reading->m, reading->batch, reading->k);
    op->evidence = (struct op_evidence){OP_WEIGHTS, .tokens = reading->batch};
    if (!reading->experts &&
        reading->n == reading->batch) { /* some builds without n_expert print the tokens as n too */
        op->quirks |= QUIRK_NO_EXPERTS;
        op->cost.flops = FIGURE_UNKNOWN;
        return true;
    }
    APPEND(op->shape, " experts=%" PRIu64, reading->n);
    if (reading->experts)
        APPEND(op->shape, "/%" PRIu64, reading->experts);
    uint64_t used = reading->n * reading->batch;
    op->cost.bytes = matmul_bytes(reading, reading->experts ? min_u64(used, reading->experts) : used);
    op->cost.marks |= MARK_BYTES_BOUND; /* the experts may share one input, and the tokens their experts */
    return true;
}

/* The KV length in the line is padded, and the mask's values are not in it. */
static bool read_attention(struct reading *reading)
{
    enum { RESULT, Q, K, V, MASK, TENSORS };
    static const char *const forms[TENSORS] = {"dst(#,#,#,#)", ", q(#,#,#,#)", ", k(#,#,#,#)", ", v(#,#,#,#)",
                                               ", m(#,#,#,#)"};
    struct log_op *op = reading->op;
    uint64_t size[TENSORS][DESC_DIMS];
    for (int i = 0; i < TENSORS; i++)
        if (!scan_form(&reading->at, forms[i], size[i]))
            return false;
    const uint64_t *q = size[Q];
    APPEND(op->shape, "d=%" PRIu64, size[K][0]);
    if (size[V][0] != size[K][0])
        APPEND(op->shape, "/%" PRIu64, size[V][0]);
    APPEND(op->shape, " n=%" PRIu64 " heads=%" PRIu64 "/%" PRIu64, q[1], q[2], size[K][2]);
    if (q[3] > 1)
        APPEND(op->shape, " batch=%" PRIu64, q[3]);
    op->cost.flops = op->rated_flops = product(2 * (size[K][0] + size[V][0]), size[K][1], product(q[1], q[2], q[3]));
    op->cost.marks |= size[MASK][0] ? MARK_FLOPS_BOUND : 0;
    op->evidence = (struct op_evidence){OP_ATTENTION, q[1] * q[3] < UINT32_MAX ? q[1] * q[3] : 0, .sequences = q[3]};
    return true;
}

static bool read_norm(struct reading *reading)
{
    struct log_op *op = reading->op;
    uint64_t size[DESC_DIMS];
    if (!scan_form(&reading->at, "(#,#,#,#)", size))
        return false;
    APPEND(op->type, "f32");
    reading->width = size[0];
    reading->elements = put_dimensions(op, size);
    op->cost.flops = figure_mul(op_rule_find("RMS_NORM")->flops_per_element, reading->elements);
    op->cost.bytes = product(2, FLOAT_BYTES, reading->elements);
    return true;
}

static bool read_top_k(struct reading *reading)
{
    uint64_t values[1 + DESC_DIMS];
    if (!scan_form(&reading->at, "K=# (#,#,#,#)", values))
        return false;
    put_dimensions(reading->op, values + 1);
    APPEND(reading->op->shape, " k=%" PRIu64, values[0]);
    return true;
}

static bool read_convolution(struct reading *reading)
{
    struct log_op *op = reading->op;
    uint64_t mkn[3];
    if (!scan_form(&reading->at, "M=Cout=#, K=Cin*KW*KH=#, N=N*OW*OH=#", mkn))
        return false;
    APPEND(op->shape, "m=%" PRIu64 " n=%" PRIu64 " k=%" PRIu64, mkn[0], mkn[2], mkn[1]);
    op->cost.flops = op->rated_flops = product(2 * mkn[0], mkn[1], mkn[2]);
    return true;
}

static bool read_shape(struct reading *reading, const char *name)
{
    static const struct {
        const char *name;
        bool (*read)(struct reading *);
    } forms[] = {
        {"MUL_MAT", read_matmul},
        {"MUL_MAT_ID", read_experts},
        {"FLASH_ATTN_EXT", read_attention},
        {"RMS_NORM", read_norm},
        {"TOP_K", read_top_k},
        {"CONV_2D", read_convolution},
        {"CONV_TRANSPOSE_2D", read_convolution},
    };
    for (size_t i = 0; *reading->at && i < LENGTH_OF(forms); i++)
        if (strcmp(name, forms[i].name) == 0)
            return forms[i].read(reading) && !*reading->at;
    return !*reading->at && strncmp(name, "MUL_MAT", strlen("MUL_MAT")) != 0;
}

/* Those that only move data have no FLOPs at any shape. */
static uint64_t shapeless_flops(const char *name)
{
    const struct op_rule *rule = op_rule_find(name);
    return rule->flops || rule->flops_per_element ? FIGURE_UNKNOWN : 0;
}

/* A member after the first works on the first one's result, whose shape is in the line. */
static void add_member(struct reading *reading, const char *member)
{
    struct cost *cost = &reading->op->cost;
    bool adds = strcmp(member, "ADD") == 0 || strcmp(member, "ADD_ID") == 0;
    if (adds || strcmp(member, "MUL") == 0) {
        /* An addend may be a bias or a whole tensor. A factor is a norm's weights, or one for each expert. */
        uint64_t rows = reading->width ? reading->elements / reading->width : FIGURE_UNKNOWN;
        uint64_t floats = adds ? reading->elements : reading->op->evidence.role == OP_OTHER ? reading->width : rows;
        cost->flops = figure_add(cost->flops, reading->elements);
        cost->bytes = figure_add(cost->bytes, figure_mul(floats, FLOAT_BYTES));
        cost->marks |= adds && rows > 1 ? MARK_BYTES_BOUND : 0;
        return;
    }
    bool rotates = strcmp(member, "ROPE") == 0; /* at most every element */
    cost->flops = figure_add(cost->flops, rotates ? figure_mul(3, reading->elements) : shapeless_flops(member));
    cost->marks |= rotates ? MARK_FLOPS_BOUND : 0;
    cost->bytes = FIGURE_UNKNOWN;
}

/* A fusion of a newer build is usually named after its members. */
static void guess_members(struct log_op *op, const char *first)
{
    const char *rest = op->name;
    while (*rest) {
        size_t length = strlen(rest);
        while (length && !((!rest[length] || rest[length] == '_') && ggml_is_op(rest, length)))
            length--;
        if (!length)
            break;
        if (strncmp(rest, "VIEW", length) != 0)
            APPEND(op->members, "%s%.*s", *op->members ? "+" : "", (int)length, rest);
        rest += length + (rest[length] == '_');
    }
    if (*rest || !strchr(op->members, '+') || strncmp(op->members, first, strlen(first)) != 0)
        snprintf(op->members, sizeof op->members, "%s+?", first);
}

static void fuse(struct reading *reading, const char *first)
{
    struct log_op *op = reading->op;
    const char *members = ggml_fusion_members(op->name, strlen(op->name));
    if (members)
        APPEND(op->members, "%s", members);
    else
        guess_members(op, first);
    op->understood &= !strchr(op->members, '?');
    g_auto(GStrv) list = g_strsplit(op->members, "+", -1);
    for (size_t i = 1; list[i]; i++)
        add_member(reading, list[i]);
}

/* `text` is "[FUSION ]OP[SHAPE]". */
static void read_op(const char *text, struct log_op *op)
{
    static const char vector[] = "_VEC";
    size_t length = word_length(text);
    APPEND(op->name, "%.*s", (int)length, text);
    size_t second = text[length] == ' ' ? word_length(text + length + 1) : 0;
    bool fused = second > 1 && text[length + 1 + second] != '=';
    if (fused) {
        text += length + 1;
        length = second;
    }
    struct reading reading = {op, text + length, .width = FIGURE_UNKNOWN, .elements = FIGURE_UNKNOWN};
    bool known = ggml_is_op(text, length);
    reading.vector =
        known && length > strlen(vector) && !strncmp(text + length - strlen(vector), vector, strlen(vector));
    char name[sizeof op->name];
    snprintf(name, sizeof name, "%.*s", (int)(length - (reading.vector ? strlen(vector) : 0)), text);
    op->cost = (struct cost){shapeless_flops(name), FIGURE_UNKNOWN, 0};
    const struct log_op bare = *op;
    bool shaped = read_shape(&reading, name);
    if (!shaped) {
        *op = bare;
        APPEND(op->shape, "%s", text + length + strspn(text + length, " "));
    }
    op->understood = known && shaped && (!*op->type || type_bytes(op->type, 0) != FIGURE_UNKNOWN);
    if (fused) {
        fuse(&reading, name);
    } else {
        memcpy(op->name, name, sizeof name);
        APPEND(op->members, "%s", name);
    }
}

/* Shapes have commas too, but no op's name after them. */
static const char *find_end(const char *text)
{
    for (const char *comma = text; (comma = strchr(comma, ',')); comma++) {
        const char *word = comma + 1 + (comma[1] == ' ');
        size_t length = word_length(word);
        if (length > 1 && word[length] != '=')
            return comma;
    }
    return text + strlen(text);
}

bool log_op_next(const char **name, struct log_op *op)
{
    if (!**name)
        return false;
    const char *end = find_end(*name);
    char text[PART_MAX];
    snprintf(text, sizeof text, "%.*s", (int)(end - *name), *name);
    *op = (struct log_op){0};
    read_op(text, op);
    *name = end + strspn(end, ", ");
    return true;
}
