/* CANDIDATES. shaders/candidates.comp draws the same token from the same seed. */
#include "base/util.h"
#include "cpu/kernels.h"

#include <math.h>

enum { ELEMENT_COST = 32 };

static void list_likeliest(const float *logits, int32_t count, struct candidates *out)
{
    for (int rank = 0; rank < CANDIDATES; rank++) {
        out->tokens[rank] = -1;
        out->logits[rank] = -INFINITY;
    }
    for (int32_t token = 0; token < count; token++) {
        if (!(logits[token] > out->logits[CANDIDATES - 1]))
            continue;
        int rank = CANDIDATES - 1;
        for (; rank > 0 && logits[token] > out->logits[rank - 1]; rank--) {
            out->tokens[rank] = out->tokens[rank - 1];
            out->logits[rank] = out->logits[rank - 1];
        }
        out->tokens[rank] = token;
        out->logits[rank] = logits[token];
    }
}

/* Each token waits an exponential time, at its weight's rate, and the first to arrive is drawn. So a small change in
 * the logits, such as another batch brings, seldom changes the draw. */
static void weigh_tail(const float *logits, int32_t count, struct draw draw, struct candidates *out)
{
    float bar = out->logits[CANDIDATES - 1];
    double sum = 0;
    float best = 0;
    for (int32_t token = 0; token < count; token++) {
        float logit = logits[token];
        if (!(logit < bar || (logit == bar && token > out->tokens[CANDIDATES - 1])))
            continue;
        float weight = expf((logit - out->logits[0]) / draw.temperature);
        sum += weight;
        float uniform = draw_uniform(draw.seed, (uint32_t)token);
        if (!(weight > best * uniform))
            continue; /* the wait is longer than `uniform` */
        float score = weight / -log1pf(-uniform);
        if (score > best) {
            best = score;
            out->tail_token = token;
            out->tail_logit = logit;
        }
    }
    out->tail_weight = (float)sum;
}

static void cut_row(const struct task *task, struct place at)
{
    const float *logits = row_of(&task->src[0], at);
    const struct draw *draw = row_of(&task->src[1], at);
    struct candidates *out = row_of(&task->out, at);
    int32_t count = (int32_t)task->src[0].ne[0];
    *out = (struct candidates){.tail_token = -1, .tail_logit = -INFINITY};
    list_likeliest(logits, count, out);

    double sum = 0;
    for (int32_t token = 0; token < count; token++)
        sum += logits[token] > -INFINITY ? expf(logits[token] - out->logits[0]) : 0;
    out->log_total = out->logits[0] + (float)log(sum);
    if (draw->temperature > 0 && out->tokens[CANDIDATES - 1] >= 0)
        weigh_tail(logits, count, *draw, out);
}

void cpu_candidates(const struct task *task)
{
    task_each_row(task, &task->src[0], ELEMENT_COST, cut_row);
}
