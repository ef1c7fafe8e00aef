/* Matches inputs that have no graph. A pool is the executions of one row on one side. Pools that both sides have are
 * matched as far as their counts go. Each pool with some left over, the taker, then takes its members from what the
 * other side's pools, the givers, have left. The largest fusions take first. */
#include "analyzer/analysis/diff/internal.h"

/* Executions per run that are only rounding. */
static const double NEGLIGIBLE = 1e-9;

/* A row looks at so many others for each member, which keeps the time linear in the number of shapes. */
enum { CANDIDATES = 32 };

/* An op of a row. */
struct member {
    uint64_t work;   /* a hash of the op, and for a matmul of m and k */
    unsigned long n; /* of a matmul */
    bool is_matmul;
};

struct pool {
    uint64_t id;
    enum side side;
    const struct step_label *label;
    GPtrArray *series;
    struct member members[DESC_MAX_MEMBERS];
    size_t member_count;
    uint64_t op;     /* a hash of its name and its members' work */
    uint64_t family; /* the same, with all of its label but the token count */
    double count;
    double left;
    const struct pool *taker; /* the latest that it gave to */
    uint64_t home;            /* the group for what is left in the end */
};

struct matcher {
    GArray *terms;
    GPtrArray *pools;
    GHashTable *lists; /* the pools of each side, under their ids and the keys that index_pool() gives them */
    bool rebatched;    /* the two sides cut their tokens into other batches */
};

struct pool_list {
    uint64_t key;
    struct pool *first; /* it stays when its place in the queue has gone */
    GQueue pools;
};

static void free_list(void *list)
{
    g_queue_clear(&((struct pool_list *)list)->pools);
    g_free(list);
}

static struct pool_list *find_list(const struct matcher *matcher, enum side side, uint64_t key)
{
    return g_hash_table_lookup(matcher->lists, &(uint64_t){hash_mix(hash_mix(key, 0), side)});
}

static void add_to_list(struct matcher *matcher, struct pool *pool, uint64_t key)
{
    struct pool_list *list = find_list(matcher, pool->side, key);
    if (!list) {
        list = g_memdup2(&(struct pool_list){hash_mix(hash_mix(key, 0), pool->side), .first = pool}, sizeof *list);
        g_hash_table_add(matcher->lists, list);
    }
    g_queue_push_tail(&list->pools, pool);
}

static void list_members(struct pool *pool)
{
    const struct step_label *label = pool->label;
    g_auto(GStrv) ops = g_strsplit(label->members, "+", DESC_MAX_MEMBERS);
    size_t matmuls = 0;
    pool->op = hash_mix_text(0, label->name);
    for (char **op = ops; *op; op++) {
        /* To route tokens, ggml sorts where libinfer picks the largest, and it clamps their sum. */
        if (op > ops && strcmp(*op, "CLAMP") == 0)
            continue;
        struct member member = {.work = hash_mix_text(0, strcmp(*op, "ARGSORT") == 0 ? "TOP_K" : *op),
                                .is_matmul = g_str_has_prefix(*op, "MUL_MAT")};
        if (member.is_matmul) {
            member.n = shape_size(label->shape, " n=", 0);
            member.work = hash_mix(member.work, shape_size(label->shape, "m=", matmuls));
            member.work = hash_mix(member.work, shape_size(label->shape, " k=", matmuls++));
        }
        pool->members[pool->member_count++] = member;
        pool->op = hash_mix(pool->op, member.work);
    }
    /* The token count is n, or else one of the dimensions after the first. */
    const char *n = strstr(label->shape, " n=");
    g_autofree char *start = g_strndup(label->shape, n ? (size_t)(n - label->shape) : strcspn(label->shape, "x"));
    const char *texts[] = {label->backend, label->type, label->role, start, n ? strchrnul(n + 1, ' ') : ""};
    pool->family = pool->op;
    for (size_t i = 0; i < LENGTH_OF(texts); i++)
        pool->family = hash_mix_text(pool->family, texts[i]);
}

static void free_pool(void *pool)
{
    g_ptr_array_unref(((struct pool *)pool)->series);
    g_free(pool);
}

/* Returns the mean token count of the side's matmuls. */
static double fill_pools(struct matcher *matcher, const struct samples *samples, enum side side)
{
    double matmuls = 0;
    double tokens = 0;
    for (size_t i = 0; i < samples->series->len; i++) {
        struct step_series *series = series_at(samples, i);
        uint64_t id = series_key(series, BY_SHAPE);
        const struct pool_list *known = find_list(matcher, side, id);
        struct pool *pool = known ? known->first : NULL;
        if (!pool) {
            pool = g_memdup2(&(struct pool){id, side, &series->label, g_ptr_array_new(), .home = id}, sizeof *pool);
            list_members(pool);
            add_to_list(matcher, pool, id);
            g_ptr_array_add(matcher->pools, pool);
        }
        g_ptr_array_add(pool->series, series);
        pool->left = pool->count += series->per_run;
        for (size_t j = 0; j < pool->member_count; j++) {
            matmuls += pool->members[j].is_matmul ? series->per_run : 0;
            tokens += series->per_run * (double)pool->members[j].n;
        }
    }
    return tokens / matmuls;
}

static void give(struct matcher *matcher, struct pool *pool, double count, uint64_t group)
{
    pool->left = pool->left - count < NEGLIGIBLE ? 0 : pool->left - count;
    for (size_t i = 0; count >= NEGLIGIBLE && i < pool->series->len; i++)
        g_array_append_vals(matcher->terms,
                            &(struct term){group, pool->side, pool->series->pdata[i], count / pool->count}, 1);
}

static void index_pool(struct matcher *matcher, struct pool *pool)
{
    uint64_t work = pool->members[0].work;
    const uint64_t keys[] = {pool->op, pool->family, work, hash_mix_text(work, pool->label->shape),
                             hash_mix_text(1, pool->label->name)};
    /* Only `op` must tell of pools that have nothing left. */
    for (size_t i = 0; i < (pool->left > 0 ? LENGTH_OF(keys) : 1); i++)
        add_to_list(matcher, pool, keys[i]);
}

/* Adds the list's first pools that have something left. */
static void add_candidates(struct pool_list *list, GPtrArray *candidates)
{
    size_t most = candidates->len + CANDIDATES;
    for (GList *link = list ? list->pools.head : NULL, *next; link && candidates->len < most; link = next) {
        next = link->next;
        if (((struct pool *)link->data)->left > 0)
            g_ptr_array_add(candidates, link->data);
        else
            g_queue_delete_link(&list->pools, link);
    }
}

static GPtrArray *find_givers(const struct matcher *matcher, const struct pool *taker)
{
    enum side other = !taker->side;
    GPtrArray *givers = g_ptr_array_new();
    /* Other batches change every count. A fusion that both sides apply has not been undone for that. */
    if (matcher->rebatched && find_list(matcher, other, taker->op)) {
        add_candidates(find_list(matcher, other, taker->op), givers);
        return givers;
    }
    for (const struct member *member = taker->members; member < taker->members + taker->member_count; member++) {
        add_candidates(find_list(matcher, other, member->work), givers);
        add_candidates(find_list(matcher, other, hash_mix_text(member->work, taker->label->shape)), givers);
    }
    add_candidates(find_list(matcher, other, hash_mix_text(1, taker->label->name)), givers);
    return givers;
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
    return strcmp(a->label->name, b->label->name) == 0 && strcmp(a->label->members, b->label->members) != 0 &&
           !strstr(a->label->members, "MUL_MAT");
}

/* Its count is 0 unless the taker still needs each of the giver's members. */
static struct offer make_offer(struct pool *giver, const struct pool *taker, const double *needs)
{
    struct offer offer = {.giver = giver, .count = giver->left};
    if (giver->member_count > 1 && giver->taker == taker) /* a fusion holds a smaller one once at most */
        return (struct offer){0};
    if (is_same_pattern(taker, giver)) {
        for (size_t i = 0; i < taker->member_count; i++)
            offer.count = needs[i] < NEGLIGIBLE ? 0 : fmin(offer.count, needs[i]);
        return (struct offer){giver, UINT32_MAX, offer.count, SIZE_MAX};
    }
    bool same_tokens = true;
    for (const struct member *member = giver->members; member < giver->members + giver->member_count; member++) {
        size_t i = 0;
        while (i < taker->member_count &&
               (offer.members >> i & 1 || needs[i] < NEGLIGIBLE || taker->members[i].work != member->work))
            i++;
        if (i == taker->member_count)
            return (struct offer){0};
        offer.members |= UINT32_C(1) << i;
        offer.count = fmin(offer.count, needs[i]);
        same_tokens &= taker->members[i].n == member->n;
    }
    const bool merits[] = {same_tokens, strstr(taker->label->type, giver->label->type),
                           strcmp(taker->label->shape, giver->label->shape) == 0};
    offer.merit = giver->member_count;
    for (size_t i = 0; i < LENGTH_OF(merits); i++)
        offer.merit = offer.merit * 2 + merits[i];
    return offer;
}

/* A fusion is not compared with a stray ADD: the other side must have all of its matmuls, and half of its members. */
static bool has_counterpart(const struct pool *taker, const double *needs, const GPtrArray *givers)
{
    uint32_t offered = 0;
    for (size_t i = 0; i < givers->len; i++) {
        struct offer offer = make_offer(givers->pdata[i], taker, needs);
        offered |= offer.count > 0 ? offer.members : 0;
    }
    size_t found = 0;
    for (size_t i = 0; i < taker->member_count; i++) {
        bool is_offered = false; /* one giver may stand for several members that do the same work */
        for (size_t j = 0; j < taker->member_count; j++)
            is_offered |= offered >> j & 1 && taker->members[j].work == taker->members[i].work;
        if (!is_offered && taker->members[i].is_matmul)
            return false;
        found += is_offered;
    }
    return 2 * found >= taker->member_count;
}

static void take_members(struct matcher *matcher, struct pool *taker)
{
    g_autoptr(GPtrArray) givers = find_givers(matcher, taker);
    double needs[DESC_MAX_MEMBERS];
    for (size_t i = 0; i < DESC_MAX_MEMBERS; i++)
        needs[i] = taker->left;
    if (!has_counterpart(taker, needs, givers))
        return;
    uint64_t group = hash_mix(taker->id, (uint64_t)taker->side + 1);
    give(matcher, taker, taker->left, group);
    for (;;) {
        struct offer best = {0};
        for (size_t i = 0; i < givers->len; i++) {
            struct offer offer = make_offer(givers->pdata[i], taker, needs);
            if (offer.count > 0 &&
                (offer.merit > best.merit || (offer.merit == best.merit && offer.count > best.count)))
                best = offer;
        }
        if (!best.giver)
            return;
        for (size_t i = 0; i < taker->member_count; i++)
            needs[i] -= best.members >> i & 1 ? best.count : 0;
        best.giver->taker = taker;
        /* Two inputs may describe one row differently, and then its count may change too. */
        if (best.giver->left == best.giver->count && best.giver->member_count == taker->member_count)
            best.giver->home = group;
        give(matcher, best.giver, best.count, group);
    }
}

/* A row of one weight type has less choice than one of several, so it chooses first. */
static int compare_takers(const void *a, const void *b)
{
    const struct pool *left = *(struct pool *const *)a;
    const struct pool *right = *(struct pool *const *)b;
    if (left->member_count != right->member_count)
        return left->member_count < right->member_count ? 1 : -1;
    if (left->side != right->side)
        return (int)right->side - (int)left->side;
    int order = (int)strlen(left->label->type) - (int)strlen(right->label->type);
    return order ? order : COMPARE(left->id, right->id);
}

GArray *match_by_counts(const struct phase_diff *phase)
{
    g_autoptr(GPtrArray) pools = g_ptr_array_new_with_free_func(free_pool);
    g_autoptr(GHashTable) lists = g_hash_table_new_full(g_int64_hash, g_int64_equal, free_list, NULL);
    struct matcher matcher = {g_array_new(false, false, sizeof(struct term)), pools, lists, false};
    double batch = fill_pools(&matcher, phase->sides[BEFORE].samples, BEFORE);
    matcher.rebatched = differ_by(batch, fill_pools(&matcher, phase->sides[AFTER].samples, AFTER), LIKE_TOKENS);
    for (size_t i = 0; i < pools->len; i++) {
        struct pool *pool = pools->pdata[i];
        const struct pool_list *twin = find_list(&matcher, !pool->side, pool->id);
        give(&matcher, pool, twin ? fmin(pool->count, twin->first->count) : 0, pool->id);
        if (pool->member_count)
            index_pool(&matcher, pool);
    }
    g_ptr_array_sort(pools, compare_takers);
    for (size_t i = 0; i < pools->len; i++) {
        struct pool *pool = pools->pdata[i];
        /* The same op at other token counts is one row, however many executions each side took for it. */
        if (matcher.rebatched && find_list(&matcher, !pool->side, pool->family))
            give(&matcher, pool, pool->left, pool->family);
        else if (pool->left > 0 && pool->member_count)
            take_members(&matcher, pool);
    }
    for (size_t i = 0; i < pools->len; i++) {
        struct pool *pool = pools->pdata[i];
        give(&matcher, pool, pool->left, pool->home);
    }
    return matcher.terms;
}
