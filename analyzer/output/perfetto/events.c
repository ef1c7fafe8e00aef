#include "analyzer/output/perfetto/events.h"

#include "tracepoints/base/plain_text.h"

#include <inttypes.h>

/* In plain text, only these two need escaping. */
static void write_text(FILE *out, const char *text)
{
    char plain[PLAIN_TEXT_MAX];
    size_t length = strnlen(text, sizeof plain - 1);
    memcpy(plain, text, length);
    plain[length] = '\0';
    plain_text_fix(plain);
    putc_unlocked('"', out);
    for (const char *at = plain; *at; at++) {
        if (*at == '"' || *at == '\\')
            putc_unlocked('\\', out);
        putc_unlocked(*at, out);
    }
    putc_unlocked('"', out);
}

static void write_microseconds(FILE *out, const char *key, uint64_t ns)
{
    fprintf(out, ",\"%s\":%" PRIu64 ".%03" PRIu64, key, ns / 1000, ns % 1000);
}

static void begin(struct events *events, struct track track, char type, const char *name)
{
    fprintf(events->out,
            "%s\n{\"ph\":\"%c\",\"pid\":%" PRIu32 ",\"tid\":%" PRIu32 ",\"name\":", events->count ? "," : "", type,
            track.pid, track.tid);
    write_text(events->out, name);
}

static bool begin_at(struct events *events, struct track track, char type, const char *category, const char *name,
                     uint64_t time_ns)
{
    if (!events->out) {
        events->zero_ns = min_u64(events->zero_ns, time_ns);
        return false;
    }
    begin(events, track, type, name);
    fprintf(events->out, ",\"cat\":\"%s\"", category);
    write_microseconds(events->out, "ts", time_ns - min_u64(events->zero_ns, time_ns));
    return true;
}

void event_slice(struct events *events, struct track track, const char *category, const char *name, uint64_t start_ns,
                 uint64_t end_ns)
{
    if (begin_at(events, track, 'X', category, name, start_ns))
        write_microseconds(events->out, "dur", end_ns - min_u64(start_ns, end_ns));
}

void event_instant(struct events *events, struct track track, const char *category, const char *name, uint64_t time_ns)
{
    if (begin_at(events, track, 'i', category, name, time_ns))
        fputs(",\"s\":\"t\"", events->out);
}

void event_metadata(struct events *events, struct track track, const char *name)
{
    if (events->out)
        begin(events, track, 'M', name);
}

static void write_key(struct events *events, const char *key)
{
    fputs_unlocked(events->has_arguments ? ",\"" : ",\"args\":{\"", events->out);
    fputs_unlocked(key, events->out);
    fputs_unlocked("\":", events->out);
    events->has_arguments = true;
}

void event_text(struct events *events, const char *key, const char *text)
{
    if (!events->out || !*text)
        return;
    write_key(events, key);
    write_text(events->out, text);
}

void event_number(struct events *events, const char *key, uint64_t number)
{
    if (!events->out || number == FIGURE_UNKNOWN)
        return;
    write_key(events, key);
    fprintf(events->out, "%" PRIu64, number);
}

void event_end(struct events *events)
{
    if (events->out)
        fputs_unlocked(events->has_arguments ? "}}" : "}", events->out);
    events->has_arguments = false;
    events->count++;
}
