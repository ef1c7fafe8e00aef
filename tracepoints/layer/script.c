#include "tracepoints/layer/script.h"

#include <stdlib.h>

/* A token of a model with 48 layers of experts has about 200 kB. */
enum { MAX_RECENT_BYTES = 4 << 20, MAX_FREE = 256, REUSED_MAX_COMMANDS = 4096 };

_Static_assert(sizeof(struct command) == offsetof(struct command, stamps) + 1, "padding would be hashed");

struct script *scripts_take(struct scripts *scripts)
{
    struct script *script = scripts->free;
    if (script) {
        scripts->free = script->next;
        scripts->free_count--;
    } else if (!(script = calloc(1, sizeof *script))) {
        return NULL;
    }
    script->commands.count = script->words.count = script->texts.count = 0;
    script->serial = 0;
    script->references = 1;
    return script;
}

static void free_script(struct script *script)
{
    free(script->commands.items);
    free(script->words.items);
    free(script->texts.items);
    free(script);
}

void scripts_release(struct scripts *scripts, struct script *script)
{
    if (--script->references)
        return;
    if (scripts->free_count == MAX_FREE || script->commands.capacity > REUSED_MAX_COMMANDS) {
        free_script(script);
        return;
    }
    script->next = scripts->free;
    scripts->free = script;
    scripts->free_count++;
}

static void forget_recent(struct scripts *scripts)
{
    for (size_t i = 0; i < scripts->recent.capacity; i++)
        if (scripts->recent.slots[i].handle)
            scripts_release(scripts, scripts->recent.slots[i].value);
    map_clear(&scripts->recent, NULL);
    scripts->recent_bytes = 0;
}

/* Takes 16 bytes in one multiplication. The constants keep words of zeros from making a factor 0. */
static inline uint64_t hash_pair(uint64_t hash, const char *bytes)
{
    uint64_t first;
    uint64_t second;
    memcpy(&first, bytes, sizeof first);
    memcpy(&second, bytes + sizeof first, sizeof second);
    unsigned __int128 product =
        (unsigned __int128)(first ^ hash ^ UINT64_C(0x9e3779b97f4a7c15)) * (second ^ UINT64_C(0xb7e151628aed2a6b));
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

/* Two chains run side by side, so this is several times quicker than hash_data(). */
static uint64_t hash_items(uint64_t hash, const void *items, size_t size)
{
    const char *bytes = items;
    uint64_t other = 0;
    for (; size >= 32; bytes += 32, size -= 32) {
        hash = hash_pair(hash, bytes);
        other = hash_pair(other, bytes + 16);
    }
    return hash_data(hash_mix(hash_mix(0, hash), other), bytes, size);
}

#define HASH_LIST(hash, list)                                                                                          \
    hash_items(hash_mix(hash, (list).count), (list).items, (list).count * sizeof *(list).items)

/* As with plans, the hash stands for the content. To compare that would fetch the older copy into the cache. */
static const void *key_of(const struct script *script)
{
    return map_key(HASH_LIST(HASH_LIST(HASH_LIST(0, script->commands), script->words), script->texts));
}

static size_t bytes_of(const struct script *script)
{
    return sizeof *script + script->commands.capacity * sizeof *script->commands.items +
           script->words.capacity * sizeof *script->words.items + script->texts.capacity;
}

struct script *scripts_share(struct scripts *scripts, struct script *script)
{
    if (script->serial)
        return script;
    const void *key = key_of(script);
    struct script *known = map_get(&scripts->recent, key);
    if (known) {
        scripts_release(scripts, script);
        known->references++;
        return known;
    }
    script->serial = ++scripts->serials;
    if (scripts->recent_bytes + bytes_of(script) > MAX_RECENT_BYTES)
        forget_recent(scripts);
    if (bytes_of(script) <= MAX_RECENT_BYTES && map_put(&scripts->recent, key, script)) {
        scripts->recent_bytes += bytes_of(script);
        script->references++;
    }
    return script;
}

void scripts_clear(struct scripts *scripts)
{
    forget_recent(scripts);
    for (struct script *script; (script = scripts->free);) {
        scripts->free = script->next;
        free_script(script);
    }
}
