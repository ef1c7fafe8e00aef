/* Rows that both sides have are matched as far as their counts go. Each row that is left over then takes its members
 * from what is left on the other side, the largest fusions first. */
#include "analyzer/analysis/diff/match.h"

#include <math.h>
#include <stdlib.h>

/* Executions per run that are only rounding. */
static const double NEGLIGIBLE = 1e-9;

/* An op of a row. The sizes are those of a matmul, and 0 where they are not known. */
struct work {
    const char *op;
    size_t length;
    unsigned long m, n, k;
};

/* The sites of one row on one side. */
struct pool {
    uint64_t id;
    int side;
    const struct step_label *label;
    LIST(const struct site *) sites;
    struct work work[DESC_MAX_MEMBERS];
    size_t work_count;
    double count;
    double left;
    const struct pool *taker; /* the latest that it gave to */
    uint64_t home;            /* the group for what is left in the end */
};

/* Such as the 1024 of "m=4096+1024". A list's last number stands for those that would follow it. */
static unsigned long size_in(const char *shape, const char *name, size_t index)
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

static void list_work(struct pool *pool)
{
    const char *shape = pool->label->shape;
    size_t matmuls = 0;
    for (const char *op = pool->label->members; *op && pool->work_count < DESC_MAX_MEMBERS; op += *op == '+') {
        struct work *work = &pool->work[pool->work_count++];
        *work = (struct work){.op = op, .length = strcspn(op, "+")};
        if (strncmp(op, "MUL_MAT", strlen("MUL_MAT")) == 0) {
            work->m = size_in(shape, "m=", matmuls);
            work->n = size_in(shape, " n=", 0);
            work->k = size_in(shape, " k=", matmuls++);
        }
        op += work->length;
        /* To route tokens, ggml sorts where libinfer picks the largest, and it clamps their sum. */
        if (strncmp(work->op, "ARGSORT", strlen("ARGSORT")) == 0)
            *work = (struct work){.op = "TOP_K", .length = strlen("TOP_K")};
        if (pool->work_count > 1 && strncmp(work->op, "CLAMP", strlen("CLAMP")) == 0)
            pool->work_count--;
    }
}

static bool fill_pools(const struct series *series, int side, struct id_map *pools)
{
    for (size_t i = 0; i < series->sites.all.count; i++) {
        const struct site *site = site_at(series, i);
        struct pool *pool = id_map_get(pools, site_key(site, BY_SHAPE), sizeof *pool);
        const struct site **slot = pool ? LIST_ADD(pool->sites) : NULL;
        if (!slot)
            return false;
        *slot = site;
        pool->left = pool->count += site->per_run;
        if (pool->label)
            continue;
        pool->side = side;
        pool->home = pool->id;
        pool->label = &site->label;
        list_work(pool);
    }
    return true;
}

static bool give(struct matching *matching, struct pool *pool, double count, uint64_t group)
{
    pool->left = pool->left - count < NEGLIGIBLE ? 0 : pool->left - count;
    for (size_t i = 0; count >= NEGLIGIBLE && i < pool->sites.count; i++)
        if (!matching_add(matching, (struct term){group, pool->side, pool->sites.items[i], count / pool->count}))
            return false;
    return true;
}

static bool is_same_work(const struct work *a, const struct work *b)
{
    return a->length == b->length && memcmp(a->op, b->op, a->length) == 0 &&
           (!a->m || !b->m || (a->m == b->m && a->k == b->k));
}

/* What one row can give to another. */
struct offer {
    struct pool *giver;
    uint32_t members; /* bit i: it stands for the taker's member i */
    double count;
    size_t merit;
};

/* Writers list the members of one pattern differently, and a log does not know how many ADDs a MULTI_ADD has. */
static bool is_same_pattern(const struct pool *a, const struct pool *b)
{
    return a->work_count && strcmp(a->label->name, b->label->name) == 0 &&
           strcmp(a->label->members, b->label->members) != 0 && !strstr(a->label->members, "MUL_MAT");
}

/* Its count is 0 unless the taker needs each of the giver's members. */
static struct offer weigh(const struct pool *taker, const double *needs, struct pool *giver)
{
    struct offer offer = {.giver = giver, .count = giver->work_count ? giver->left : 0};
    if (giver->work_count > 1 && giver->taker == taker) /* a fusion holds a smaller one once at most */
        return (struct offer){0};
    if (is_same_pattern(taker, giver)) {
        for (size_t i = 0; i < taker->work_count; i++)
            offer.count = needs[i] < NEGLIGIBLE ? 0 : fmin(offer.count, needs[i]);
        return (struct offer){giver, UINT32_MAX, offer.count, SIZE_MAX};
    }
    bool same_tokens = true;
    for (const struct work *work = giver->work; offer.count > 0 && work < giver->work + giver->work_count; work++) {
        size_t i = 0;
        while (i < taker->work_count &&
               (offer.members >> i & 1 || needs[i] < NEGLIGIBLE || !is_same_work(&taker->work[i], work)))
            i++;
        if (i == taker->work_count)
            return (struct offer){0};
        offer.members |= UINT32_C(1) << i;
        offer.count = fmin(offer.count, needs[i]);
        same_tokens &= taker->work[i].n == work->n;
    }
    const bool merits[] = {same_tokens, strstr(taker->label->type, giver->label->type),
                           strcmp(taker->label->shape, giver->label->shape) == 0};
    offer.merit = giver->work_count;
    for (size_t i = 0; i < LENGTH_OF(merits); i++)
        offer.merit = offer.merit * 2 + merits[i];
    return offer;
}

static bool is_offered(const struct pool *taker, const double *needs, size_t member, const struct id_map *givers)
{
    for (size_t i = 0; i < givers->all.count; i++) {
        struct pool *giver = givers->all.items[i];
        if (weigh(taker, needs, giver).count == 0)
            continue;
        for (size_t j = 0; j < giver->work_count; j++)
            if (is_same_pattern(taker, giver) || is_same_work(&taker->work[member], &giver->work[j]))
                return true;
    }
    return false;
}

/* A fusion is not set against a stray ADD: the other side must have all of its matmuls, and half of its members. */
static bool has_counterpart(const struct pool *taker, const double *needs, const struct id_map *givers)
{
    size_t offered = 0;
    for (size_t i = 0; i < taker->work_count; i++) {
        if (is_offered(taker, needs, i, givers))
            offered++;
        else if (taker->work[i].m)
            return false;
    }
    return 2 * offered >= taker->work_count;
}

static bool take_members(struct matching *matching, struct pool *taker, const struct id_map *givers)
{
    uint64_t group = id_mix(taker->id, (uint64_t)taker->side + 1);
    double needs[DESC_MAX_MEMBERS];
    for (size_t i = 0; i < DESC_MAX_MEMBERS; i++)
        needs[i] = taker->left;
    if (!has_counterpart(taker, needs, givers))
        return true;
    for (bool took = false;; took = true) {
        struct offer best = {0};
        for (size_t i = 0; i < givers->all.count; i++) {
            struct offer offer = weigh(taker, needs, givers->all.items[i]);
            if (offer.count > 0 &&
                (offer.merit > best.merit || (offer.merit == best.merit && offer.count > best.count)))
                best = offer;
        }
        if (!best.giver)
            return !took || give(matching, taker, taker->left, group);
        for (size_t i = 0; i < taker->work_count; i++)
            needs[i] -= best.members >> i & 1 ? best.count : 0;
        best.giver->taker = taker;
        /* Two inputs may describe one row differently, and then its count may change too. */
        if (best.giver->left == best.giver->count && best.giver->work_count == taker->work_count)
            best.giver->home = group;
        if (!give(matching, best.giver, best.count, group))
            return false;
    }
}

/* A row of one weight type has less choice than one of several, so it chooses first. */
static int compare_takers(const void *a, const void *b)
{
    const struct pool *left = *(struct pool *const *)a;
    const struct pool *right = *(struct pool *const *)b;
    if (left->work_count != right->work_count)
        return left->work_count < right->work_count ? 1 : -1;
    if (left->side != right->side)
        return right->side - left->side;
    int order = (int)strlen(left->label->type) - (int)strlen(right->label->type);
    return order ? order : (left->id > right->id) - (left->id < right->id);
}

bool match_by_counts(struct matching *matching)
{
    struct id_map pools[SIDES] = {0};
    LIST(struct pool *) all = {0};
    bool ok = true;
    for (int side = 0; side < SIDES; side++) {
        ok = ok && fill_pools(matching->series[side], side, &pools[side]);
        for (size_t i = 0; ok && i < pools[side].all.count; i++) {
            struct pool **slot = LIST_ADD(all);
            ok = slot && (*slot = pools[side].all.items[i]);
        }
    }
    for (size_t i = 0; ok && i < pools[BEFORE].all.count; i++) {
        struct pool *before = pools[BEFORE].all.items[i];
        struct pool *after = id_map_find(&pools[AFTER], before->id);
        double count = after ? fmin(before->count, after->count) : 0;
        ok = !after || (give(matching, before, count, before->id) && give(matching, after, count, after->id));
    }
    if (ok && all.count)
        qsort(all.items, all.count, sizeof *all.items, compare_takers);
    for (size_t i = 0; ok && i < all.count; i++)
        ok = all.items[i]->left == 0 || take_members(matching, all.items[i], &pools[!all.items[i]->side]);
    for (size_t i = 0; ok && i < all.count; i++)
        ok = give(matching, all.items[i], all.items[i]->left, all.items[i]->home);
    free(all.items);
    for (int side = 0; side < SIDES; side++) {
        for (size_t i = 0; i < pools[side].all.count; i++)
            free(((struct pool *)pools[side].all.items[i])->sites.items);
        id_map_clear(&pools[side]);
    }
    return ok;
}
