#include "tracepoints/emit/detail.h"

#include "tracepoints/attribution/label.h"
#include "tracepoints/emit/provider/provider.h"

enum { DISPATCH_BYTES = 160, TIMESTAMP_BYTES = 75 };

uint64_t detail_write(const struct run_event *run, const struct run_figures *figures)
{
    const struct plan_desc *desc = figures->desc;
    struct label_storage storage;
    uint64_t bytes = 0;
    for (uint32_t i = 0; i < desc->steps.count; i++) {
        const struct step_figures *step = &figures->steps[i];
        struct op_dispatch_event dispatch = {
            .context = run->context,
            .run = run->run,
            .step = i,
            .steps = (uint32_t)desc->steps.count,
            .phase = run->phase,
            .tokens = run->tokens,
            .label = step_label(desc, &desc->steps.items[i], &figures->lengths, &storage),
            .dispatches = desc->steps.items[i].dispatches,
            .flops = step->flops,
            .bytes = step->bytes,
            .marks = step->marks & (MARK_FLOPS_BOUND | MARK_BYTES_BOUND),
        };
        infer_trace_op_dispatch(&dispatch);
        bytes += DISPATCH_BYTES;
        if (step->clock == CLOCK_KIND_NONE)
            continue;
        infer_trace_gpu_timestamp(&(struct gpu_timestamp_event){
            .context = run->context,
            .run = run->run,
            .step = i,
            .name = dispatch.label.name,
            .layer = dispatch.label.layer,
            .clock = clock_kind_name(step->clock),
            .start_ns = step->stamps.start,
            .end_ns = step->stamps.end != FIGURE_UNKNOWN ? step->stamps.end : figure_add(step->stamps.start, step->ns),
            .duration_ns = step->ns,
            .marks = step->marks & (MARK_OVERLAPPING | MARK_APPROXIMATE),
        });
        bytes += TIMESTAMP_BYTES;
    }
    return bytes;
}
