#include "analyzer/output/perfetto.h"

#include "analyzer/output/json.h"
#include "analyzer/output/summary.h"
#include "tracepoints/base/plain_text.h"

/* Two hosts may use the same process id, so the file numbers its own. A thread's number is never a process's. */
enum { FIRST_TID = 10000000, TIDS_PER_GROUP = 1000 };
_Static_assert(TIDS_PER_GROUP >= TRACK_SETS * TRACK_KINDS * LANES, "each lane needs a number");

/* In plain text, only these two need escaping. */
static void write_text(FILE *out, const char *text)
{
    char plain[PLAIN_TEXT_MAX];
    g_strlcpy(plain, text, sizeof plain);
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

static void begin_event(struct perfetto *perfetto, char type, unsigned pid, unsigned tid, const char *name)
{
    fprintf(perfetto->out, "%s\n{\"ph\":\"%c\",\"pid\":%u,\"tid\":%u,\"name\":", perfetto->has_events ? "," : "", type,
            pid, tid);
    write_text(perfetto->out, name);
    perfetto->has_events = true;
}

/* `any` says that the event has had an argument. */
static void end_event(FILE *out, const struct event_argument *arguments, bool any)
{
    for (const struct event_argument *argument = arguments; argument->key; argument++) {
        if (argument->text ? !*argument->text : argument->number == FIGURE_UNKNOWN)
            continue;
        fputs_unlocked(any ? ",\"" : ",\"args\":{\"", out);
        fputs_unlocked(argument->key, out);
        fputs_unlocked("\":", out);
        if (argument->text)
            write_text(out, argument->text);
        else
            fprintf(out, "%" PRIu64, argument->number);
        any = true;
    }
    fputs_unlocked(any ? "}}" : "}", out);
}

static void write_metadata(struct perfetto *perfetto, unsigned pid, unsigned tid, const char *name,
                           struct event_argument argument)
{
    begin_event(perfetto, 'M', pid, tid, name);
    end_event(perfetto->out, (struct event_argument[]){argument, {0}}, false);
}

/* Names the process, the first time that it is asked for. A context that is not described is a process of its own. */
static unsigned find_pid(struct perfetto *perfetto, const struct track_group *group)
{
    const struct context_event *context = g_hash_table_lookup(perfetto->contexts, &group->context);
    const char *on = *group->host ? " on " : "";
    g_autofree char *name =
        context ? g_strdup_printf("%s%s%s, pid %" PRId32, context->program, on, group->host, context->pid)
                : g_strconcat(group->context ? "a program" : "work outside contexts", on, group->host, NULL);
    char *key = g_strdup_printf("%" PRIx64 " %s", context ? 0 : group->context, name);
    unsigned pid = GPOINTER_TO_UINT(g_hash_table_lookup(perfetto->pids, key));
    if (!pid) {
        pid = g_hash_table_size(perfetto->pids) + 1;
        write_metadata(perfetto, pid, 0, "process_name", (struct event_argument){"name", .text = name});
    }
    g_hash_table_insert(perfetto->pids, key, GUINT_TO_POINTER(pid)); /* NOLINT(performance-no-int-to-ptr) */
    return pid;
}

/* Returns the pid of its process. */
static unsigned name_track(struct perfetto *perfetto, struct track track, unsigned tid)
{
    static const char *const names[TRACK_KINDS] = {"requests",  "labels",    "errors",      "host stalls",
                                                   "host runs", "CPU steps", "GPU submits", "GPU steps"};
    int digits = perfetto->id_digits;
    g_autoptr(GString) name = g_string_new(names[track.kind]);
    if (track.group->context)
        g_string_printf(name, "%0*" PRIx64 " %s", digits, track.group->context >> (64 - 4 * digits), names[track.kind]);
    if (track.lane)
        g_string_append_printf(name, ", lane %u", track.lane + 1);
    if (track.set)
        g_string_append_printf(name, ", set %u", track.set + 1);
    unsigned pid = find_pid(perfetto, track.group);
    write_metadata(perfetto, pid, tid, "thread_name", (struct event_argument){"name", .text = name->str});
    write_metadata(perfetto, pid, tid, "thread_sort_index",
                   (struct event_argument){"sort_index", .number = tid - FIRST_TID});
    g_hash_table_insert(perfetto->track_pids, g_memdup2(&tid, sizeof tid), g_memdup2(&pid, sizeof pid));
    return pid;
}

bool perfetto_write(void *user, struct track track, struct timeline_event event)
{
    struct perfetto *perfetto = user;
    FILE *out = perfetto->out;
    bool crowded = track.lane == NO_LANE; /* such a slice becomes an instant */
    bool is_instant = crowded || event.time.end == FIGURE_UNKNOWN;
    uint64_t duration = event.time.end - min_u64(event.time.start, event.time.end);
    track.lane = crowded ? 0 : track.lane;
    unsigned tid =
        FIRST_TID + track.group->number * TIDS_PER_GROUP + (track.set * TRACK_KINDS + track.kind) * LANES + track.lane;
    const unsigned *pid = g_hash_table_lookup(perfetto->track_pids, &tid);

    begin_event(perfetto, is_instant ? 'i' : 'X', pid ? *pid : name_track(perfetto, track, tid), tid, event.name);
    fprintf(out, ",\"cat\":\"%s\"", event.category);
    write_microseconds(out, "ts", event.time.start - min_u64(perfetto->zero_ns, event.time.start));
    if (is_instant)
        fputs(",\"s\":\"t\"", out);
    else
        write_microseconds(out, "dur", duration);
    if (crowded)
        fprintf(out, ",\"args\":{\"duration_ns\":%" PRIu64, duration);
    end_event(out, event.arguments, crowded);
    return !ferror(out); /* main() says why */
}

struct perfetto perfetto_begin(FILE *out, const struct timeline *counted)
{
    struct perfetto perfetto = {out, counted->earliest_ns, .id_digits = summary_id_digits(&counted->summary)};
    perfetto.contexts = g_hash_table_new(g_int64_hash, g_int64_equal);
    perfetto.pids = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    perfetto.track_pids = g_hash_table_new_full(g_int_hash, g_int_equal, g_free, g_free);
    for (size_t i = 0; i < counted->summary.contexts.count; i++) {
        struct context_summary *context = &counted->summary.contexts.items[i];
        if (context->described)
            g_hash_table_insert(perfetto.contexts, &context->event.context, &context->event);
    }
    fputs("{\"traceEvents\":[", out);
    return perfetto;
}

void perfetto_end(const struct perfetto *perfetto, const struct timeline *timeline)
{
    json_auto_t *about = status_to_json(&timeline->diagnostics);
    uint64_t zero = perfetto->zero_ns;
    json_object_set_new(about, "zero", json_sprintf("@%" PRIu64 ".%09" PRIu64, zero / 1000000000, zero % 1000000000));
    json_object_set_new(about, "contexts", contexts_to_json(&timeline->summary));
    fputs("\n],\n\"otherData\":", perfetto->out);
    json_dumpf(about, perfetto->out, JSON_COMPACT);
    fputs("}\n", perfetto->out);
    diagnostics_say(&timeline->diagnostics);
}

void perfetto_clear(struct perfetto *perfetto)
{
    g_hash_table_unref(perfetto->contexts);
    g_hash_table_unref(perfetto->pids);
    g_hash_table_unref(perfetto->track_pids);
}
