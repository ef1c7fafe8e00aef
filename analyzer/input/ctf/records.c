/* On the wire: the size of the body, the struct as it is, and the body. That holds the words, if any, and
 * then each text. */
#include "analyzer/input/ctf/records.h"

enum { BODY_MAX = 1 << 30 };

struct body_parts {
    struct chunk *chunk;
    const char **texts[MAX_FIELDS + 1];
    size_t text_count;
};

static void find_parts(struct record *record, struct body_parts *parts)
{
    parts->chunk = NULL;
    parts->texts[0] = &record->text;
    parts->text_count = 1;
    if (record->type != SENT_EVENT)
        return;
    for (const struct field *field = event_kinds[record->kind].fields(); field->name; field++) {
        void *member = (char *)&record->event + field->offset;
        if (field->kind == FIELD_TEXT)
            parts->texts[parts->text_count++] = member;
        else if (field->kind == FIELD_WORDS)
            parts->chunk = chunk_of(member);
    }
}

static size_t word_bytes(const struct body_parts *parts)
{
    return parts->chunk ? parts->chunk->count * sizeof(uint64_t) : 0;
}

void record_send(FILE *to, const struct record *record)
{
    struct body_parts parts;
    find_parts((struct record *)record, &parts);
    size_t size = word_bytes(&parts);
    for (size_t i = 0; i < parts.text_count; i++)
        size += strlen(*parts.texts[i]) + 1;
    fwrite_unlocked(&size, sizeof size, 1, to);
    fwrite_unlocked(record, sizeof *record, 1, to);
    if (parts.chunk && parts.chunk->count)
        fwrite_unlocked(parts.chunk->words, word_bytes(&parts), 1, to);
    for (size_t i = 0; i < parts.text_count; i++)
        fwrite_unlocked(*parts.texts[i], strlen(*parts.texts[i]) + 1, 1, to);
}

bool record_receive(FILE *from, struct record *record, struct record_body *body)
{
    size_t size;
    if (!fread_unlocked(&size, sizeof size, 1, from) || !fread_unlocked(record, sizeof *record, 1, from) ||
        size > BODY_MAX || record->type > SENT_ALL || record->kind >= EVENT_TYPES ||
        !list_grow(&body->words, &body->capacity, size / sizeof(uint64_t) + 1, sizeof(uint64_t)) ||
        !fread_unlocked(body->words, size, 1, from))
        return false;
    struct body_parts parts;
    find_parts(record, &parts);
    if (parts.chunk)
        parts.chunk->words = body->words;
    const char *bytes = (const char *)body->words;
    size_t at = word_bytes(&parts);
    for (size_t i = 0; i < parts.text_count; i++) {
        if (at >= size)
            return false;
        *parts.texts[i] = bytes + at;
        at += strnlen(bytes + at, size - at) + 1;
    }
    return at == size;
}
