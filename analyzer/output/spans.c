#include "analyzer/output/spans.h"

#include "analyzer/analysis/requests.h"
#include "analyzer/output/protobuf.h"
#include "tracepoints/schema/layer.h"

#include <inttypes.h>

/* The numbers of the fields in opentelemetry-proto's messages. */
enum { EXPORT_RESOURCE_SPANS = 1 };
enum { RESOURCE_SPANS_RESOURCE = 1, RESOURCE_SPANS_SCOPE_SPANS = 2 };
enum { RESOURCE_ATTRIBUTES = 1 };
enum { SCOPE_SPANS_SCOPE = 1, SCOPE_SPANS_SPANS = 2 };
enum { SCOPE_NAME = 1 };
enum { SPAN_TRACE_ID = 1, SPAN_ID, SPAN_PARENT_ID = 4, SPAN_NAME, SPAN_KIND, SPAN_START, SPAN_END, SPAN_ATTRIBUTES };
enum { SPAN_STATUS = 15, STATUS_CODE = 3 };
enum { PAIR_KEY = 1, PAIR_VALUE = 2 };
enum { VALUE_STRING = 1, VALUE_BOOL, VALUE_INT, VALUE_DOUBLE, VALUE_ARRAY };
enum { ARRAY_VALUES = 1 };

enum { KIND_INTERNAL = 1, KIND_SERVER = 2, CODE_ERROR = 2 };

/* One with an empty text or an unknown number is left out. */
struct attribute {
    const char *key;
    enum { AS_TEXT, AS_LIST, AS_FLAG, AS_COUNT, AS_SECONDS } type;
    const char *text;
    uint64_t number; /* a time is in nanoseconds */
};

static GByteArray *value_of(const struct attribute *attribute)
{
    GByteArray *value = g_byte_array_new();
    if (attribute->text) {
        protobuf_text(value, VALUE_STRING, attribute->text);
    } else if (attribute->type == AS_SECONDS) {
        uint64_t bits;
        memcpy(&bits, &(double){(double)attribute->number / 1e9}, sizeof bits);
        protobuf_fixed64(value, VALUE_DOUBLE, bits);
    } else {
        protobuf_number(value, attribute->type == AS_FLAG ? VALUE_BOOL : VALUE_INT, attribute->number);
    }
    if (attribute->type != AS_LIST)
        return value;
    GByteArray *items = g_byte_array_new();
    GByteArray *list = g_byte_array_new();
    protobuf_nest(items, ARRAY_VALUES, value);
    protobuf_nest(list, VALUE_ARRAY, items);
    return list;
}

static void add_attributes(GByteArray *message, unsigned field, const struct attribute *attributes, size_t count)
{
    for (const struct attribute *attribute = attributes; attribute < attributes + count; attribute++) {
        if (attribute->text ? !*attribute->text : attribute->number == FIGURE_UNKNOWN)
            continue;
        GByteArray *pair = g_byte_array_new();
        protobuf_text(pair, PAIR_KEY, attribute->key);
        protobuf_nest(pair, PAIR_VALUE, value_of(attribute));
        protobuf_nest(message, field, pair);
    }
}

static GByteArray *resource_of(const struct context_summary *context)
{
    const struct context_event *event = &context->event;
    const struct attribute attributes[] = {
        {"service.name", .text = *event->program ? event->program : "unknown_service"},
        {"host.name", .text = context->host},
        {"process.pid", AS_COUNT, .number = event->pid > 0 ? (uint64_t)event->pid : FIGURE_UNKNOWN},
        {"infer.device", .text = event->device},
        {"infer.settings", .text = event->settings},
    };
    GByteArray *resource = g_byte_array_new();
    add_attributes(resource, RESOURCE_ATTRIBUTES, attributes, LENGTH_OF(attributes));
    return resource;
}

/* The ids follow from the request, so one that is sent again after a crash is the same span. Samplers take the end of
 * a trace's id to be random. Span 0 is the parent of the others. */
static GByteArray *begin_span(const struct joined_request *request, unsigned number, const char *name,
                              struct stamps time)
{
    uint64_t context = request->context->event.context;
    uint64_t hash = hash_mix(context, request->number);
    const uint64_t trace_id[] = {GUINT64_TO_BE(context), GUINT64_TO_BE(hash)};
    GByteArray *span = g_byte_array_new();
    protobuf_bytes(span, SPAN_TRACE_ID, trace_id, sizeof trace_id);
    protobuf_bytes(span, SPAN_ID, &(uint64_t){hash << 3 | (number + 1)}, sizeof hash);
    if (number)
        protobuf_bytes(span, SPAN_PARENT_ID, &(uint64_t){hash << 3 | 1}, sizeof hash);
    protobuf_text(span, SPAN_NAME, name);
    protobuf_number(span, SPAN_KIND, number ? KIND_INTERNAL : KIND_SERVER);
    protobuf_fixed64(span, SPAN_START, time.start);
    protobuf_fixed64(span, SPAN_END, time.end);
    return span;
}

static GByteArray *request_span(const struct joined_request *request)
{
    const struct context_event *context = &request->context->event;
    const char *operation = g_str_has_prefix(request->id, "chatcmpl-") ? "chat" : "text_completion";
    bool failed = strcmp(request->reason, "error") == 0;
    struct request kept = request_keep(request);
    g_autofree char *name = g_strchomp(g_strdup_printf("%s %s", operation, context->model));
    g_autofree char *own_name = g_strdup_printf("%016" PRIx64 ":%" PRIu64, context->context, request->number);
    g_autofree char *why = request_explain(&kept);
    const struct attribute attributes[] = {
        {"gen_ai.operation.name", .text = operation},
        {"gen_ai.provider.name", .text = g_str_has_prefix(context->writer, LAYER_NAME) ? "llama.cpp" : "infer"},
        {"gen_ai.request.model", .text = context->model},
        {"gen_ai.response.id", .text = request->id},
        {"gen_ai.response.finish_reasons", AS_LIST, .text = request->reason},
        {"gen_ai.response.time_to_first_chunk", AS_SECONDS, .number = request->first_token_ns},
        {"gen_ai.usage.input_tokens", AS_COUNT, .number = request->prompt_tokens},
        {"gen_ai.usage.cache_read.input_tokens", AS_COUNT, .number = request->cached_tokens},
        {"gen_ai.usage.output_tokens", AS_COUNT, .number = request->generated_tokens},
        {"error.type", .text = failed ? "_OTHER" : ""},
        {"infer.request", .text = own_name},
        {"infer.inferred", AS_FLAG, .number = request->inferred},
        {"infer.device_time", AS_SECONDS, .number = request->device_ns},
        {"infer.token_gap.p50", AS_SECONDS, .number = request->token_gap_p50_ns},
        {"infer.token_gap.max", AS_SECONDS, .number = request->token_gap_max_ns},
        {"infer.slower_by", .text = why},
    };
    GByteArray *span =
        begin_span(request, 0, name, (struct stamps){request->started_ns, request->started_ns + request->seen_ns});
    add_attributes(span, SPAN_ATTRIBUTES, attributes, LENGTH_OF(attributes));
    if (failed) {
        GByteArray *status = g_byte_array_new();
        protobuf_number(status, STATUS_CODE, CODE_ERROR);
        protobuf_nest(span, SPAN_STATUS, status);
    }
    return span;
}

unsigned spans_add(GByteArray *message, const struct joined_request *request)
{
    GByteArray *scope = g_byte_array_new();
    GByteArray *spans = g_byte_array_new();
    GByteArray *group = g_byte_array_new();
    unsigned count = 1;
    protobuf_text(scope, SCOPE_NAME, "infer-analyze");
    protobuf_nest(spans, SCOPE_SPANS_SCOPE, scope);
    protobuf_nest(spans, SCOPE_SPANS_SPANS, request_span(request));
    for (enum request_stage stage = 0; stage < STAGE_COUNT; stage++) {
        struct stamps time = request_stage(request, stage);
        if (time.end == FIGURE_UNKNOWN)
            continue;
        protobuf_nest(spans, SCOPE_SPANS_SPANS, begin_span(request, stage + 1, stage_names[stage], time));
        count++;
    }
    protobuf_nest(group, RESOURCE_SPANS_RESOURCE, resource_of(request->context));
    protobuf_nest(group, RESOURCE_SPANS_SCOPE_SPANS, spans);
    protobuf_nest(message, EXPORT_RESOURCE_SPANS, group);
    return count;
}
