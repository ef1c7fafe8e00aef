#include "tracepoints/layer/script.h"

#include <stdlib.h>

/* A token of a model with 48 layers of experts has about 200 kB. */
enum { MAX_RECENT_BYTES = 4 << 20, MAX_FREE = 256, REUSED_MAX_COMMANDS = 4096 };

/* So many scripts may have one hash, which leaves out most push constants. */
enum { MAX_ALIKE = 4 };

_Static_assert(sizeof(struct command) == offsetof(struct command, stamps) + 1, "padding would be compared");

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

#define SAME_ITEMS(a, b)                                                                                               \
    ((a).count == (b).count && (!(a).count || memcmp((a).items, (b).items, (a).count * sizeof *(a).items) == 0))

static bool are_equal(const struct script *a, const struct script *b)
{
    return SAME_ITEMS(a->commands, b->commands) && SAME_ITEMS(a->words, b->words) && SAME_ITEMS(a->texts, b->texts);
}

static size_t bytes_of(const struct script *script)
{
    return sizeof *script + script->commands.capacity * sizeof *script->commands.items +
           script->words.capacity * sizeof *script->words.items + script->texts.capacity;
}

static const void *key_of(uint64_t hash, uint64_t place)
{
    return map_key(hash + 2 * place);
}

/* Where all places for its hash are taken, it replaces one of them in turn. */
static void keep(struct scripts *scripts, struct script *script, uint64_t hash, uint64_t place)
{
    const void *key = key_of(hash, place < MAX_ALIKE ? place : script->serial % MAX_ALIKE);
    struct script *replaced = map_remove(&scripts->recent, key);
    if (replaced) {
        scripts->recent_bytes -= bytes_of(replaced);
        scripts_release(scripts, replaced);
    }
    if (scripts->recent_bytes + bytes_of(script) > MAX_RECENT_BYTES)
        forget_recent(scripts);
    if (bytes_of(script) <= MAX_RECENT_BYTES && map_put(&scripts->recent, key, script)) {
        scripts->recent_bytes += bytes_of(script);
        script->references++;
    }
}

struct script *scripts_share(struct scripts *scripts, struct script *script, uint64_t hash)
{
    if (script->serial)
        return script;
    uint64_t place = 0;
    for (struct script *known; place < MAX_ALIKE && (known = map_get(&scripts->recent, key_of(hash, place))); place++) {
        if (are_equal(known, script)) {
            scripts_release(scripts, script);
            known->references++;
            return known;
        }
    }
    script->serial = ++scripts->serials;
    keep(scripts, script, hash, place);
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
