#include "analyzer/output/perfetto.h"

#include "analyzer/output/json.h"
#include "analyzer/output/values.h"
#include "tracepoints/base/plain_text.h"

/* Two hosts may use the same process id, so the file numbers its own. A thread's number is never a process's. */
enum { FIRST_TID = 10000000, TIDS_PER_GROUP = 500 };
_Static_assert(TIDS_PER_GROUP >= TRACK_SETS * TRACK_KINDS * LANES, "each lane needs a number");

/* What has been written of a group of tracks. */
struct group_names {
    unsigned pid;
    uint16_t named[TRACK_SETS][TRACK_KINDS]; /* bit l: lane l has its name */
};

struct perfetto {
    FILE *out;
    uint64_t zero_ns;
    bool has_events;
    GHashTable *contexts; /* by id: the struct context_event of each that is described */
    GHashTable *pids;     /* by what tells processes apart */
    GArray *groups;       /* of struct group_names, by the group's number */
};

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

static void end_event(FILE *out, const struct event_argument *arguments)
{
    bool any = false;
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
    end_event(perfetto->out, (struct event_argument[]){argument, {0}});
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

static void name_track(struct perfetto *perfetto, unsigned pid, unsigned tid, const struct timeline_event *event)
{
    static const char *const names[TRACK_KINDS] = {"labels",    "errors",      "host stalls", "host runs",
                                                   "CPU steps", "GPU submits", "GPU steps"};
    g_autoptr(GString) name = g_string_new(names[event->kind]);
    if (event->group->context)
        g_string_printf(name, "%06" PRIx64 " %s", event->group->context >> 40, names[event->kind]);
    if (event->lane)
        g_string_append_printf(name, ", lane %u", event->lane + 1);
    if (event->set)
        g_string_append_printf(name, ", set %u", event->set + 1);
    write_metadata(perfetto, pid, tid, "thread_name", (struct event_argument){"name", .text = name->str});
    write_metadata(perfetto, pid, tid, "thread_sort_index",
                   (struct event_argument){"sort_index", .number = tid - FIRST_TID});
}

bool perfetto_write(void *user, const struct timeline_event *event)
{
    struct perfetto *perfetto = user;
    FILE *out = perfetto->out;
    unsigned number = event->group->number;
    g_array_set_size(perfetto->groups, MAX(perfetto->groups->len, number + 1));
    struct group_names *group = &g_array_index(perfetto->groups, struct group_names, number);
    if (!group->pid)
        group->pid = find_pid(perfetto, event->group);
    unsigned tid = FIRST_TID + number * TIDS_PER_GROUP + (event->set * TRACK_KINDS + event->kind) * LANES + event->lane;
    if (!(group->named[event->set][event->kind] >> event->lane & 1))
        name_track(perfetto, group->pid, tid, event);
    group->named[event->set][event->kind] |= 1U << event->lane;

    struct stamps time = event->time;
    begin_event(perfetto, time.end == FIGURE_UNKNOWN ? 'i' : 'X', group->pid, tid, event->name);
    fprintf(out, ",\"cat\":\"%s\"", event->category);
    write_microseconds(out, "ts", time.start - min_u64(perfetto->zero_ns, time.start));
    if (time.end == FIGURE_UNKNOWN)
        fputs(",\"s\":\"t\"", out);
    else
        write_microseconds(out, "dur", time.end - min_u64(time.start, time.end));
    end_event(out, event->arguments);
    return !ferror(out); /* main() says why */
}

struct perfetto *perfetto_begin(FILE *out, const struct summary *summary, uint64_t zero_ns)
{
    struct perfetto *perfetto = g_new(struct perfetto, 1);
    *perfetto = (struct perfetto){out,
                                  zero_ns,
                                  false,
                                  g_hash_table_new(g_int64_hash, g_int64_equal),
                                  g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                                  g_array_new(false, true, sizeof(struct group_names))};
    for (size_t i = 0; i < summary->contexts.count; i++) {
        struct context_summary *context = &summary->contexts.items[i];
        if (context->described)
            g_hash_table_insert(perfetto->contexts, &context->event.context, &context->event);
    }
    fputs("{\"traceEvents\":[", out);
    return perfetto;
}

void perfetto_end(struct perfetto *perfetto, const struct summary *summary, const struct diagnostics *diagnostics)
{
    json_t *contexts = json_array();
    for (size_t i = 0; i < summary->contexts.count; i++)
        json_array_append_new(contexts, context_to_json(&summary->contexts.items[i]));
    json_t *about = status_to_json(diagnostics);
    uint64_t zero = perfetto->zero_ns;
    json_object_set_new(about, "zero", json_sprintf("@%" PRIu64 ".%09" PRIu64, zero / 1000000000, zero % 1000000000));
    json_object_set_new(about, "contexts", contexts);
    fputs("\n],\n\"otherData\":", perfetto->out);
    json_dumpf(about, perfetto->out, JSON_COMPACT);
    fputs("}\n", perfetto->out);
    json_decref(about);
}

void perfetto_free(struct perfetto *perfetto)
{
    g_hash_table_unref(perfetto->contexts);
    g_hash_table_unref(perfetto->pids);
    g_array_unref(perfetto->groups);
    g_free(perfetto);
}
