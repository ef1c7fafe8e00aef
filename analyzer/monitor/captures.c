#include "analyzer/monitor/captures.h"

#include "analyzer/base/message.h"
#include "analyzer/base/process.h"
#include "analyzer/lttng/folders.h"
#include "tracepoints/base/plain_text.h"

#include <errno.h>
#include <fcntl.h>
#include <jansson.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define NOTE "capture.json"

/* Past BURST captures of one kind in BURST_NS, a new one must be twice as bad as the mildest of those, and takes its
 * place. */
enum { BURST = 6, CAPTURES_MAX = 100, REPORT_LIMIT_SECONDS = 120 };
#define BURST_NS (600 * SECOND_NS)

static void free_capture(void *data)
{
    struct capture *capture = data;
    g_free(capture->name);
    g_free(capture->model);
    g_free(capture);
}

/* NULL for a file gives the capture's folder. */
static char *path_of(const struct captures *captures, const struct capture *capture, const char *file)
{
    return g_build_filename(captures->folder, capture->name, file, NULL);
}

static bool write_note(const struct captures *captures, const struct capture *capture)
{
    const struct incident *incident = &capture->incident;
    json_auto_t *note = json_pack("{ss sI sI ss ss ss}", "kind", incident_names[incident->kind], "time_ns",
                                  (json_int_t)incident->time_ns, "severity_ns", (json_int_t)incident->severity_ns,
                                  "model", capture->model, "run", incident->run.text, "what", incident->words);
    g_autofree char *text = json_dumps(note, JSON_INDENT(2));
    g_autofree char *path = path_of(captures, capture, NOTE);
    return text && g_file_set_contents_full(
                       path, text, -1, G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_ONLY_EXISTING, 0666, NULL);
}

/* A folder with no note is not ours, and stays as it is. */
static void load(struct captures *captures, const char *name)
{
    g_autofree char *path = g_build_filename(captures->folder, name, NOTE, NULL);
    json_auto_t *note = json_load_file(path, 0, NULL);
    const char *kind;
    const char *model;
    const char *run;
    const char *words;
    json_int_t time_ns;
    json_int_t severity_ns;
    if (json_unpack(note, "{ss sI sI ss ss ss}", "kind", &kind, "time_ns", &time_ns, "severity_ns", &severity_ns,
                    "model", &model, "run", &run, "what", &words) != 0)
        return;
    struct capture *capture = g_new(struct capture, 1);
    *capture = (struct capture){
        g_strdup(name), {.time_ns = (uint64_t)time_ns, .severity_ns = (uint64_t)severity_ns}, .model = g_strdup(model)};
    struct incident *incident = &capture->incident;
    while (incident->kind + 1 < INCIDENT_KINDS && strcmp(kind, incident_names[incident->kind]) != 0)
        incident->kind++;
    g_strlcpy(incident->run.text, run, sizeof incident->run.text);
    g_strlcpy(incident->words, words, sizeof incident->words);
    plain_text_fix(incident->words);
    plain_text_fix(capture->model);
    capture_end(captures, capture);
    g_ptr_array_add(captures->all, capture);
}

static int compare_names(const void *a, const void *b)
{
    return strcmp((*(const struct capture *const *)a)->name, (*(const struct capture *const *)b)->name);
}

void captures_open(struct captures *captures, const char *folder, uint64_t most_bytes, uint64_t keep_ns)
{
    *captures =
        (struct captures){g_strdup(folder), most_bytes, keep_ns, .all = g_ptr_array_new_with_free_func(free_capture)};
    g_autoptr(GDir) entries = g_dir_open(folder, 0, NULL);
    for (const char *name; entries && (name = g_dir_read_name(entries));)
        load(captures, name);
    g_ptr_array_sort(captures->all, compare_names);
}

static void stop_reporter(struct captures *captures)
{
    if (captures->reporting)
        process_end(captures->reporter);
    captures->reporting = NULL;
}

void captures_close(struct captures *captures)
{
    stop_reporter(captures);
    g_ptr_array_unref(captures->all);
    g_free(captures->folder);
}

static void drop(struct captures *captures, struct capture *capture)
{
    if (captures->reporting == capture)
        stop_reporter(captures);
    g_autofree char *path = path_of(captures, capture, NULL);
    folder_remove(path);
    g_ptr_array_remove(captures->all, capture);
}

/* Of that kind from `since_ns` on, and of equals the oldest. NULL where all are open. Counts the open ones too. */
static struct capture *find_mildest(const struct captures *captures, enum incident_kind kind, uint64_t since_ns,
                                    size_t *count)
{
    struct capture *mildest = NULL;
    *count = 0;
    for (unsigned i = 0; i < captures->all->len; i++) {
        struct capture *capture = captures->all->pdata[i];
        if (capture->incident.kind != kind || capture->incident.time_ns < since_ns)
            continue;
        ++*count;
        if (capture->state != CAPTURE_OPEN &&
            (!mildest || capture->incident.severity_ns < mildest->incident.severity_ns))
            mildest = capture;
    }
    return mildest;
}

/* The mildest of the commonest kind, so that a flood of one kind does not push the others out. */
static struct capture *find_dispensable(const struct captures *captures)
{
    struct capture *found = NULL;
    size_t most = 0;
    for (enum incident_kind kind = 0; kind < INCIDENT_KINDS; kind++) {
        size_t count;
        struct capture *mildest = find_mildest(captures, kind, 0, &count);
        if (mildest && count > most) {
            found = mildest;
            most = count;
        }
    }
    return found;
}

struct capture *capture_begin(struct captures *captures, const struct incident *incident, const char *model)
{
    size_t recent;
    struct capture *mildest = find_mildest(captures, incident->kind, incident->time_ns - BURST_NS, &recent);
    if (recent >= BURST && (!mildest || incident->severity_ns / 2 < mildest->incident.severity_ns))
        return NULL;
    g_autoptr(GDateTime) time = g_date_time_new_from_unix_utc((gint64)(incident->time_ns / SECOND_NS));
    g_autofree char *date = g_date_time_format(time, "%Y%m%d-%H%M%S");
    g_autofree char *name = g_strdup_printf("%s-%03u", date, (unsigned)(incident->time_ns % SECOND_NS / 1000000));
    g_autofree char *path = g_build_filename(captures->folder, name, NULL);
    /* It exists where the monitor before us saw the same incident. */
    if (g_mkdir_with_parents(captures->folder, 0777) != 0 || mkdir(path, 0777) != 0) {
        if (errno != EEXIST)
            say("cannot create %s: %s", path, strerror(errno));
        return NULL;
    }
    struct capture *capture = g_new(struct capture, 1);
    *capture = (struct capture){g_steal_pointer(&name), *incident, .model = g_strdup(model)};
    g_ptr_array_add(captures->all, capture);
    bool described = write_note(captures, capture);
    if (!described || recent >= BURST)
        drop(captures, described ? mildest : capture);
    return described ? capture : NULL;
}

void capture_keep(const struct captures *captures, struct capture *capture, const char *folder)
{
    g_autofree char *copy = path_of(captures, capture, strrchr(folder, '/') + 1);
    folder_link(folder, copy);
}

void capture_end(const struct captures *captures, struct capture *capture)
{
    g_autofree char *path = path_of(captures, capture, NULL);
    g_autofree char *report = path_of(captures, capture, CAPTURE_REPORT);
    capture->bytes = folder_bytes(path);
    capture->state = access(report, F_OK) == 0 ? CAPTURE_REPORTED : CAPTURE_UNREPORTED;
}

static void become_reporter(G_GNUC_UNUSED void *user)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    alarm(REPORT_LIMIT_SECONDS);
    dup2(open("/dev/null", O_WRONLY | O_CLOEXEC), STDERR_FILENO); /* the report has its warnings too */
}

/* A child writes it, so that the figures stay fresh and its memory goes back. */
static void start_reporter(struct captures *captures, struct capture *capture)
{
    g_autofree char *path = path_of(captures, capture, NULL);
    g_autofree char *report = path_of(captures, capture, CAPTURE_REPORT);
    const char *run = capture->incident.run.text;
    const char *argv[] = {"/proc/self/exe", "report", path, "-o", report, *run ? "--run" : NULL, run, NULL};
    captures->reporter = process_start(argv, become_reporter, NULL);
    captures->reporting = captures->reporter ? capture : NULL;
    if (!captures->reporter)
        capture->state = CAPTURE_UNREPORTABLE;
}

static void check_reporter(struct captures *captures)
{
    struct capture *capture = captures->reporting;
    if (!capture || !waitpid(captures->reporter, NULL, WNOHANG))
        return;
    captures->reporting = NULL;
    capture_end(captures, capture);
    /* A run that cannot be drawn need not cost the whole report. */
    if (capture->state == CAPTURE_UNREPORTED && !*capture->incident.run.text)
        capture->state = CAPTURE_UNREPORTABLE;
    *capture->incident.run.text = '\0';
}

void captures_tend(struct captures *captures, uint64_t now_ns)
{
    check_reporter(captures);
    uint64_t bytes = 0;
    for (unsigned i = captures->all->len; i-- > 0;) {
        struct capture *capture = captures->all->pdata[i];
        if (capture->state != CAPTURE_OPEN && figure_add(capture->incident.time_ns, captures->keep_ns) < now_ns)
            drop(captures, capture);
        else
            bytes += capture->bytes;
    }
    for (struct capture *mildest; (captures->all->len > CAPTURES_MAX || bytes > captures->most_bytes) &&
                                  (mildest = find_dispensable(captures));) {
        bytes -= mildest->bytes;
        drop(captures, mildest);
    }
    for (unsigned i = captures->all->len; !captures->reporting && i-- > 0;)
        if (((struct capture *)captures->all->pdata[i])->state == CAPTURE_UNREPORTED)
            start_reporter(captures, captures->all->pdata[i]);
}
