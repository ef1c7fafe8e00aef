#include "trace/requests.h"

#include "base/error.h"
#include "base/util.h"
#include "tracepoints/emit/provider/provider.h"

#include <stdlib.h>
#include <string.h>

enum { REQUEST_EVENT_BYTES = 80, STALL_EVENT_BYTES = 60 };

infer_status request_tracer_init(struct request_tracer *requests, struct tracer *tracer, uint32_t shares)
{
    *requests = (struct request_tracer){tracer, .words = calloc(shares, SHARE_WORDS * sizeof *requests->words)};
    return requests->words ? INFER_OK : FAIL_NO_MEMORY();
}

void trace_request(struct request_tracer *requests, const struct request_facts *facts, const char *state,
                   const char *reason)
{
    if (facts->hidden)
        return;
    infer_trace_request(&(struct request_event){
        .context = tracer_context_id(requests->tracer),
        .request = facts->number,
        .state = state,
        .id = facts->id,
        .arrived_ns = facts->arrived_ns,
        .admitted_ns = facts->admitted_ns ? facts->admitted_ns : FIGURE_UNKNOWN,
        .time_ns = now_ns(),
        .prompt_tokens = facts->prompt_tokens,
        .cached_tokens = facts->cached_tokens,
        .generated_tokens = facts->generated_tokens,
        .reason = reason,
    });
    requests->bytes += REQUEST_EVENT_BYTES + strlen(facts->id);
}

void trace_share(struct request_tracer *requests, struct share share)
{
    share_pack(share, requests->words + requests->word_count);
    requests->word_count += SHARE_WORDS;
}

void trace_shares(struct request_tracer *requests)
{
    tracer_set_shares(requests->tracer, requests->words, requests->word_count, requests->bytes);
    requests->word_count = 0;
    requests->bytes = 0;
}

void trace_host_work(struct request_tracer *requests, const char *kind, uint64_t start)
{
    infer_trace_stall(&(struct stall_event){
        .context = tracer_context_id(requests->tracer),
        .kind = kind,
        .what = "",
        .start_ns = start,
        .duration_ns = now_ns() - start,
    });
    requests->bytes += STALL_EVENT_BYTES;
}
