#include "analyzer/analysis/diff/match.h"

#include <stdlib.h>

uint64_t site_key(const struct site *site, enum grouping by)
{
    const struct step_label *label = &site->label;
    if (site->kind != SITE_STEP)
        return site->kind;
    const char *texts[GROUPING_COUNT][7] = {
        [BY_SHAPE] = {label->name, label->members, label->backend, label->type, label->role, label->shape},
        [BY_OP] = {label->name, label->members, label->backend},
        [BY_NODE] = {label->name, label->members, label->backend, label->type, label->tensor},
        [BY_KERNEL] = {label->kernel, label->backend},
        [BY_BACKEND] = {label->backend},
    };
    uint64_t key = id_mix(by == BY_LAYER || by == BY_NODE ? (uint32_t)label->layer : 0, UINT64_MAX);
    key = id_mix(key, by == BY_NODE ? label->node : 0);
    for (const char **text = texts[by]; *text; text++)
        key = id_mix_text(key, *text);
    return key;
}

bool matching_add(struct matching *matching, struct term term)
{
    struct term *added = LIST_ADD(matching->terms);
    if (added)
        *added = term;
    return added;
}

bool match_by_key(struct matching *matching, enum grouping by)
{
    for (int side = 0; side < SIDES; side++) {
        for (size_t i = 0; i < matching->series[side]->sites.all.count; i++) {
            const struct site *site = site_at(matching->series[side], i);
            if (!matching_add(matching, (struct term){site_key(site, by), side, site, 1}))
                return false;
        }
    }
    return true;
}

/* A forest, in which the nodes of one tree are joined by steps. */
struct link {
    uint64_t id;
    struct link *parent;
};

static struct link *root_of(struct id_map *links, uint64_t id)
{
    struct link *link = id_map_get(links, id, sizeof *link);
    for (; link && link->parent; link = link->parent)
        if (link->parent->parent)
            link->parent = link->parent->parent;
    return link;
}

/* Runs are set against those of like length where the other side has some. NULL without memory. */
static struct link *join_nodes(struct id_map *links, const struct site *site, const struct series *other)
{
    uint64_t size = other->sizes[site->size_class].seen ? site->size_class : SIZE_CLASSES;
    struct link *first = root_of(links, id_mix(site->nodes[0], size));
    for (uint32_t i = 1; first && i < site->members; i++) {
        struct link *next = root_of(links, id_mix(site->nodes[i], size));
        if (!next)
            return NULL;
        if (next != first)
            next->parent = first;
    }
    return first;
}

bool match_by_nodes(struct matching *matching)
{
    struct id_map links = {0};
    bool ok = match_by_key(matching, BY_SHAPE);
    /* The first pass joins the trees, and the second reads their roots. */
    for (int pass = 0; pass < 2; pass++) {
        for (size_t i = 0; ok && i < matching->terms.count; i++) {
            struct term *term = &matching->terms.items[i];
            const struct series *other = matching->series[!term->side];
            term->group = term->site->id;
            if (!term->site->nodes || id_map_find(&other->sites, term->site->id))
                continue;
            const struct link *root = join_nodes(&links, term->site, other);
            ok = root;
            term->group = root ? root->id : 0;
        }
    }
    id_map_clear(&links);
    return ok;
}
