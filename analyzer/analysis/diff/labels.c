#include "analyzer/analysis/diff/internal.h"

uint64_t hash_mix_text(uint64_t id, const char *text)
{
    do
        id = hash_mix(id, (unsigned char)*text + 1);
    while (*text++);
    return id;
}

uint64_t label_key(const struct step_label *label, enum grouping by)
{
    const char *texts[GROUPING_COUNT][7] = {
        [BY_SHAPE] = {label->name, label->members, label->backend, label->type, label->role, label->shape},
        [BY_OP] = {label->name, label->members, label->backend},
        [BY_NODE] = {label->name, label->members, label->backend, label->type, label->tensor},
        [BY_KERNEL] = {label->kernel, label->backend},
        [BY_BACKEND] = {label->backend},
    };
    uint64_t key = hash_mix(by == BY_LAYER || by == BY_NODE ? (uint32_t)label->layer : 0, UINT64_MAX);
    key = hash_mix(key, by == BY_NODE ? label->node : 0);
    for (const char **text = texts[by]; *text; text++)
        key = hash_mix_text(key, *text);
    return key;
}

uint64_t series_key(const struct step_series *series, enum grouping by)
{
    return series->kind == ROW_OP ? label_key(&series->label, by) : series->kind;
}

void label_intersect(struct step_label *kept, struct step_label label)
{
    for (size_t i = 1; i < LABEL_TEXTS; i++)
        if (strcmp(*label_text(kept, i), *label_text(&label, i)) != 0)
            *label_text(kept, i) = "";
    kept->layer = kept->layer == label.layer ? label.layer : -1;
    kept->node = MIN(kept->node, label.node);
}

bool label_follows_kv(const struct step_label *label)
{
    return strstr(label->members, "FLASH_ATTN_EXT") || strstr(label->shape, "KV");
}

/* Without flash attention it is matmuls with a batch of heads. */
bool label_is_attention(const struct step_label *label)
{
    return strstr(label->members, "FLASH_ATTN_EXT") ||
           (strstr(label->members, "MUL_MAT") && (strstr(label->shape, "KV") || strstr(label->shape, " batch=")));
}

bool label_multiplies_weights(const struct step_label *label)
{
    return strstr(label->members, "MUL_MAT") && !label_is_attention(label);
}

/* A list's last number stands for those that would follow it. */
unsigned long shape_size(const char *shape, const char *name, size_t index)
{
    const char *at = strstr(shape, name);
    if (!at)
        return 0;
    char *end;
    unsigned long size = strtoul(at + strlen(name), &end, 10);
    for (; index && *end == '+'; index--)
        size = strtoul(end + 1, &end, 10);
    return size;
}

char *shape_intersect(const char *a, const char *b)
{
    static const char number[] = "0123456789*";
    GString *shape = g_string_new("");
    while (*a || *b) {
        size_t left = strspn(a, number);
        size_t right = strspn(b, number);
        if (!left || !right) {
            if (*a != *b)
                return g_string_free(g_string_truncate(shape, 0), false);
            left = right = 1;
        }
        bool same = left == right && memcmp(a, b, left) == 0;
        g_string_append_len(shape, same ? a : "*", same ? (gssize)left : 1);
        a += left;
        b += right;
    }
    return g_string_free(shape, false);
}

void names_add(struct names *names, const char *text)
{
    size_t place = 0;
    while (names->items[place] && strcmp(names->items[place], text) < 0)
        place++;
    if (!*text || place == NAMES_MAX || g_strcmp0(names->items[place], text) == 0)
        return;
    memmove(names->items + place + 1, names->items + place, (NAMES_MAX - 1 - place) * sizeof *names->items);
    names->items[place] = text;
}

bool names_differ(const struct names *a, const struct names *b)
{
    return a->items[0] && b->items[0] && !g_strv_equal(a->items, b->items);
}

char *names_text(const struct names *names)
{
    return g_strjoinv(", ", (char **)names->items);
}
