#include "engine/pages.h"

#include "base/error.h"
#include "base/util.h"

#include <stdlib.h>
#include <string.h>

infer_status pages_init(struct pages *pages, uint32_t count, uint64_t salt)
{
    *pages = (struct pages){
        .all = calloc(count, sizeof *pages->all),
        .buckets = calloc(count, sizeof *pages->buckets),
        .count = count,
        .free_count = count,
        .salt = salt,
    };
    if (!pages->all || !pages->buckets)
        return FAIL_NO_MEMORY();
    TAILQ_INIT(&pages->free);
    for (uint32_t i = 0; i < count; i++)
        TAILQ_INSERT_TAIL(&pages->free, &pages->all[i], free_link);
    return INFER_OK;
}

void pages_clear(struct pages *pages)
{
    free(pages->all);
    free(pages->buckets);
}

static void unpublish(struct page *page)
{
    if (page->prefix != EMPTY_PREFIX)
        LIST_REMOVE(page, bucket_link);
    page->prefix = EMPTY_PREFIX;
}

uint32_t pages_take(struct pages *pages)
{
    struct page *page = TAILQ_FIRST(&pages->free);
    uint32_t number = (uint32_t)(page - pages->all);
    unpublish(page);
    pages_hold(pages, number);
    return number;
}

void pages_hold(struct pages *pages, uint32_t number)
{
    struct page *page = &pages->all[number];
    if (page->holders++ == 0) {
        TAILQ_REMOVE(&pages->free, page, free_link);
        pages->free_count--;
    }
}

void pages_release(struct pages *pages, uint32_t number)
{
    struct page *page = &pages->all[number];
    if (--page->holders)
        return;
    pages->free_count++;
    if (page->prefix == EMPTY_PREFIX)
        TAILQ_INSERT_HEAD(&pages->free, page, free_link);
    else
        TAILQ_INSERT_TAIL(&pages->free, page, free_link);
}

static struct page_key key_of(uint64_t before, const infer_token *tokens)
{
    struct page_key key = {.before = before};
    memcpy(key.tokens, tokens, sizeof key.tokens);
    return key;
}

static struct page_bucket *bucket_of(const struct pages *pages, const struct page_key *key)
{
    return &pages->buckets[hash_bytes(pages->salt, key, sizeof *key) % pages->count];
}

const struct page *pages_find(const struct pages *pages, uint64_t before, const infer_token *tokens)
{
    struct page_key key = key_of(before, tokens);
    const struct page *page = LIST_FIRST(bucket_of(pages, &key));
    while (page && memcmp(&page->key, &key, sizeof key) != 0)
        page = LIST_NEXT(page, bucket_link);
    return page;
}

uint64_t pages_publish(struct pages *pages, uint32_t number, uint64_t before, const infer_token *tokens)
{
    const struct page *twin = pages_find(pages, before, tokens);
    if (twin)
        return twin->prefix;
    struct page *page = &pages->all[number];
    page->key = key_of(before, tokens);
    page->prefix = ++pages->prefixes;
    struct page_bucket *bucket = bucket_of(pages, &page->key);
    LIST_INSERT_HEAD(bucket, page, bucket_link);
    return page->prefix;
}

void pages_forget(struct pages *pages)
{
    for (uint32_t i = 0; i < pages->count; i++)
        unpublish(&pages->all[i]);
}
