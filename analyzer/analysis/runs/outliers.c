#include "analyzer/analysis/runs/outliers.h"

#include "analyzer/analysis/runs/explain.h"
#include "analyzer/base/message.h"
#include "tracepoints/base/plain_text.h"

#include <inttypes.h>

/* An outlier takes so many times the median of so many like it, and so much longer that a person would notice. */
enum { FACTOR = 3, PEERS_NEEDED = 8 };
#define RUN_EXCESS_NS (SECOND_NS / 20)
#define REQUEST_EXCESS_NS (SECOND_NS / 2)

/* For choosing among incidents that come together. */
#define ERROR_SEVERITY_NS SECOND_NS
#define LOSS_SEVERITY_NS (86400 * SECOND_NS)

/* What is usual is learnt anew at these limits. */
#define MEMORY_NS (3600 * SECOND_NS)
enum { MEMORY_BYTES = 8 << 20, REQUEST_GROUPS_MAX = 1024 };

enum { ID_DIGITS = 12 };

const char *const incident_names[INCIDENT_KINDS] = {"slow-run", "slow-request", "error", "device-lost"};

struct like_requests {
    uint64_t key;
    struct histogram times;
};

PRINTF_LIKE(3) static void offer(struct outliers *outliers, struct incident incident, const char *format, ...)
{
    if (incident.severity_ns <= outliers->worst.severity_ns)
        return;
    va_list args;
    va_start(args, format);
    vsnprintf(incident.words, sizeof incident.words, format, args);
    va_end(args);
    plain_text_fix(incident.words);
    outliers->worst = incident;
}

static bool is_outlier(uint64_t ns, uint64_t median_ns, uint64_t least_excess_ns)
{
    return ns / FACTOR > median_ns && ns - median_ns > least_excess_ns;
}

static bool on_error(void *user, const struct origin *origin, const struct error_event *error)
{
    bool lost = strcmp(error->status, "device") == 0 && strcasestr(error->message, "lost");
    offer(user,
          (struct incident){lost ? INCIDENT_DEVICE_LOST : INCIDENT_ERROR, origin->time_ns,
                            lost ? LOSS_SEVERITY_NS : ERROR_SEVERITY_NS, .context = error->context},
          "%s: %s", error->status, error->message);
    return true;
}

/* A slow token is a slow run, so only the wait for the first is judged here, and at once: the end of a long answer
 * is too late to keep the evidence. Like requests have as many tokens to compute, within a factor of two. */
static bool on_first_token(void *user, const struct joined_request *joined)
{
    struct outliers *outliers = user;
    const struct context_event *context = &joined->context->event;
    uint64_t ns = joined->first_token_ns;
    uint64_t key = hash_mix(hash_mix(g_str_hash(context->model), g_str_hash(context->device)),
                            g_bit_storage(joined->prompt_tokens - joined->cached_tokens));
    struct like_requests *like = g_hash_table_lookup(outliers->first_tokens, &key);
    if (!like) {
        like = g_memdup2(&(struct like_requests){.key = key}, sizeof *like);
        g_hash_table_add(outliers->first_tokens, like);
    }
    need_memory(histogram_add(&like->times, ns));
    uint64_t median = histogram_percentile(&like->times, 50);
    if (like->times.count < PEERS_NEEDED || !is_outlier(ns, median, REQUEST_EXCESS_NS))
        return true;
    struct request request = request_keep(joined);
    g_autofree char *why = request_explain(&request);
    offer(outliers,
          (struct incident){INCIDENT_SLOW_REQUEST, joined->started_ns, ns - median, .context = context->context},
          "request %s waited %s for its first token, where its like wait %s%s%s", request.id, duration_text(ns).text,
          duration_text(median).text, *why ? ": " : "", why);
    return true;
}

static void judge(struct outliers *outliers, struct peers *peers)
{
    const struct run *run = RUN_AT(peers->slowest, 0);
    if (run->phase == PHASE_WARMUP || !is_outlier(run->time_ns, histogram_percentile(&peers->times, 50), RUN_EXCESS_NS))
        return;
    peers_settle(peers);
    struct explained_run slow = explain_run(run, ID_DIGITS);
    g_autofree char *why = explain_in_words(&slow);
    offer(outliers,
          (struct incident){INCIDENT_SLOW_RUN, run->started_ns, (uint64_t)slow.excess_ns, run->context, slow.name,
                            .words = ""},
          "a %s run took %s, where its like take %s: %s", slow.phase, duration_text(run->time_ns).text,
          duration_text(slow.median_ns).text, why);
}

static void free_like(void *data)
{
    histogram_clear(&((struct like_requests *)data)->times);
    g_free(data);
}

void outliers_start(struct outliers *outliers, struct subscriber subscribers[2])
{
    *outliers = (struct outliers){.first_tokens = g_hash_table_new_full(g_int64_hash, g_int64_equal, free_like, NULL)};
    subscribers[0] = run_analysis_start(&outliers->runs, (struct run_choice){0});
    subscribers[1] = (struct subscriber){outliers, .error = on_error, .first_token = on_first_token};
}

struct incident outliers_take(struct outliers *outliers, uint64_t now_ns)
{
    struct peer_groups *groups = &outliers->runs.groups;
    for (unsigned i = 0; i < groups->all->len; i++) {
        struct peers *peers = groups->all->pdata[i];
        bool judged = peers->slowest->len && peers->times.count >= PEERS_NEEDED;
        if (judged)
            judge(outliers, peers);
        /* A group that began at the end of a chunk has its peers in the next. Any later, the evidence is gone. */
        peers->awaited = peers->slowest->len && !judged && !peers->awaited;
        if (!peers->awaited)
            peers_forget_slowest(groups, peers);
    }
    struct incident worst = outliers->worst;
    outliers->worst.severity_ns = 0;
    if (groups->bytes > MEMORY_BYTES || (outliers->since_ns && now_ns - outliers->since_ns > MEMORY_NS)) {
        run_analysis_clear(&outliers->runs);
        run_analysis_start(&outliers->runs, (struct run_choice){0});
        outliers->since_ns = 0;
    }
    outliers->since_ns = outliers->since_ns ? outliers->since_ns : now_ns;
    if (g_hash_table_size(outliers->first_tokens) > REQUEST_GROUPS_MAX)
        g_hash_table_remove_all(outliers->first_tokens);
    return worst;
}

void outliers_clear(struct outliers *outliers)
{
    run_analysis_clear(&outliers->runs);
    g_hash_table_unref(outliers->first_tokens);
}
