/* Who holds which page of the KV cache, and which tokens a page has.
 *
 * A full page is published under its tokens and the prefix before them. It stays findable after its last holder has
 * let go, until it is the oldest such page and there is no empty one to take. */
#ifndef ENGINE_PAGES_H
#define ENGINE_PAGES_H

#include "graph/serving.h"

#include <infer/model.h>

#include <sys/queue.h>

/* A prefix is a number for all the tokens from a text's start to a page's end. No number is used twice. */
enum { EMPTY_PREFIX = 0 };

struct page_key {
    uint64_t before;
    infer_token tokens[PAGE_TOKENS];
};

struct page {
    struct page_key key;
    uint64_t prefix; /* that ends with it; EMPTY_PREFIX if it is not published */
    uint32_t holders;
    LIST_ENTRY(page) bucket_link;
    TAILQ_ENTRY(page) free_link;
};

LIST_HEAD(page_bucket, page);

struct pages {
    struct page *all;
    struct page_bucket *buckets; /* as many as pages */
    TAILQ_HEAD(, page) free;     /* those with no holder; the first is the next to be taken */
    uint32_t count, free_count;
    uint64_t prefixes;
    uint64_t salt; /* so that clients cannot choose prompts that collide */
};

infer_status pages_init(struct pages *pages, uint32_t count, uint64_t salt);
void pages_clear(struct pages *pages);

/* There must be a free one. */
uint32_t pages_take(struct pages *pages);
void pages_hold(struct pages *pages, uint32_t number);
void pages_release(struct pages *pages, uint32_t number);

/* The page that has these PAGE_TOKENS tokens after that prefix, or NULL. */
const struct page *pages_find(const struct pages *pages, uint64_t before, const infer_token *tokens);

/* Returns the prefix that ends with these tokens. If another page has them already, this one stays private. */
uint64_t pages_publish(struct pages *pages, uint32_t number, uint64_t before, const infer_token *tokens);

/* Makes all pages private, for when their contents are in doubt. */
void pages_forget(struct pages *pages);

#endif
