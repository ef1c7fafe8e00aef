/* Spans, as OpenTelemetry's own classes decode them, and what becomes of them when the collector fails. */
#include "analyzer/output/otlp.h"
#include "tests/support/trace_rig.h"

#include <glib.h>
#include <stdlib.h>

#define START_NS UINT64_C(1900000000000000000)
#define ODD_MODEL "a \"model\" <é>"

static const struct context_summary context = {{.context = 0xabc,
                                                .pid = 42,
                                                .program = "server",
                                                .writer = "libinfer",
                                                .device = "paper",
                                                .model = ODD_MODEL,
                                                .settings = "batch=8"},
                                               .described = true,
                                               .host = "box"};

static const struct joined_request example = {&context,
                                              7,
                                              "chatcmpl-1",
                                              "length",
                                              .started_ns = START_NS,
                                              .queue_ns = 100,
                                              .first_token_ns = 250000000,
                                              .duration_ns = 900000000,
                                              .seen_ns = 900000000,
                                              .prompt_tokens = 300,
                                              .cached_tokens = 0,
                                              .generated_tokens = 20,
                                              .token_gap_p50_ns = 5,
                                              .token_gap_max_ns = 9,
                                              .device_ns = FIGURE_UNKNOWN};

static struct paused collector;

/* With no path, the collector is down. */
static struct otlp *start(const char *path)
{
    setenv("no_proxy", "*", true);
    collector = paused_start("exec python3 -B \"$CHECKOUT/tests/programs/collector.py\"");
    g_autofree char *url = g_strconcat(collector.line, path, NULL);
    if (!path)
        paused_finish(&collector);
    struct otlp *otlp = otlp_start(url);
    ck_assert(otlp);
    return otlp;
}

static void send(struct otlp *otlp, struct joined_request request)
{
    ck_assert(otlp_subscriber(otlp).request(otlp_subscriber(otlp).user, &request));
}

/* Stopping gives the collector only a moment, which a loaded machine may not keep to. */
static struct otlp_counts finish(struct otlp *otlp, uint64_t spans)
{
    for (struct otlp_counts counts = {0}; counts.sent + counts.dropped < spans; counts = otlp_counts(otlp)) {
        ck_assert(otlp_tend(otlp));
        g_usleep(10000);
    }
    return otlp_stop(otlp);
}

START_TEST(a_request_is_a_span_with_its_stages_as_children)
{
    setenv("OTEL_EXPORTER_OTLP_HEADERS", "key=a%20b=c", true);
    struct otlp *otlp = start("");
    struct joined_request failed = example;
    failed.number++;
    failed.id = "";
    failed.reason = "error";
    failed.queue_ns = failed.first_token_ns = FIGURE_UNKNOWN;
    failed.generated_tokens = 0;
    struct joined_request unfinished = example;
    unfinished.reason = "";
    send(otlp, example);
    send(otlp, unfinished);
    send(otlp, failed);
    ck_assert_uint_eq(finish(otlp, 6).sent, 6);
    ck_assert_int_eq(paused_finish(&collector), 0);

    json_auto_t *spans = json_loads(shell_ok("echo \"[$(paste -sd, spans)]\""), 0, NULL);
    const json_t *root = json_array_get(spans, 0);
    const char *const texts[][2] = {{"name", "chat " ODD_MODEL},
                                    {"kind", "SPAN_KIND_SERVER"},
                                    {"parent_span_id", ""},
                                    {"service.name", "server"},
                                    {"host.name", "box"},
                                    {"gen_ai.operation.name", "chat"},
                                    {"gen_ai.provider.name", "infer"},
                                    {"gen_ai.request.model", ODD_MODEL},
                                    {"gen_ai.response.id", "chatcmpl-1"},
                                    {"path", "/v1/traces"},
                                    {"type", "application/x-protobuf"},
                                    {"key", "a b=c"}};
    for (size_t i = 0; i < LENGTH_OF(texts); i++)
        ck_assert_str_eq(text_of(root, texts[i][0]), texts[i][1]);
    ck_assert_int_eq(integer_of(root, "gen_ai.usage.input_tokens"), 300);
    ck_assert_int_eq(integer_of(root, "gen_ai.usage.cache_read.input_tokens"), 0);
    ck_assert_int_eq(integer_of(root, "gen_ai.usage.output_tokens"), 20);
    ck_assert_int_eq(integer_of(root, "end") - integer_of(root, "start"), 900000000);
    ck_assert_double_eq(json_real_value(json_object_get(root, "gen_ai.response.time_to_first_chunk")), 0.25);
    ck_assert_str_eq(json_string_value(item_of(root, "gen_ai.response.finish_reasons", 0)), "length");
    ck_assert(!json_object_get(root, "infer.device_time") && json_is_false(json_object_get(root, "failed")));
    ck_assert(strlen(text_of(root, "trace_id")) == 32 && strlen(text_of(root, "span_id")) == 16);

    const char *const stages[] = {"queue", "prefill", "decode"};
    const uint64_t bounds[] = {0, 100, 250000000, 900000000};
    for (size_t i = 0; i < LENGTH_OF(stages); i++) {
        const json_t *child = json_array_get(spans, i + 1);
        ck_assert_str_eq(text_of(child, "name"), stages[i]);
        ck_assert_str_eq(text_of(child, "trace_id"), text_of(root, "trace_id"));
        ck_assert_str_eq(text_of(child, "parent_span_id"), text_of(root, "span_id"));
        ck_assert_str_ne(text_of(child, "span_id"), text_of(json_array_get(spans, i), "span_id"));
        ck_assert_int_eq(integer_of(child, "start"), START_NS + bounds[i]);
        ck_assert_int_eq(integer_of(child, "end"), START_NS + bounds[i + 1]);
    }
    const json_t *other = json_array_get(spans, 4);
    ck_assert(json_is_true(json_object_get(other, "failed")) && json_object_get(other, "error.type"));
    ck_assert_str_ne(text_of(other, "trace_id"), text_of(root, "trace_id"));
    ck_assert_str_eq(text_of(json_array_get(spans, 5), "name"), "prefill");
}
END_TEST

START_TEST(spans_that_the_collector_does_not_take_are_counted)
{
    static const struct {
        const char *path;
        uint64_t sent;
    } cases[] = {{"/picky", 3}, {"/broken", 0}, {NULL, 0}};
    struct otlp *otlp = start(cases[_i].path);
    send(otlp, example);
    struct otlp_counts counts = finish(otlp, 4);
    ck_assert_uint_eq(counts.sent, cases[_i].sent);
    ck_assert_uint_eq(counts.dropped, 4 - cases[_i].sent);
    if (cases[_i].path)
        paused_finish(&collector);
}
END_TEST

START_TEST(a_collector_that_never_answers_holds_nothing_up)
{
    enum { LEAST_BYTES = 512 }; /* of a request's spans */
    struct otlp *otlp = start("/slow");
    uint64_t count = 0;
    for (; !otlp_counts(otlp).dropped; count++) {
        ck_assert_uint_lt(count, OTLP_QUEUE_BYTES / LEAST_BYTES);
        send(otlp, example);
    }
    struct otlp_counts counts = otlp_stop(otlp);
    ck_assert_uint_eq(counts.sent, 0);
    ck_assert_uint_eq(counts.dropped, 4 * count);
    paused_finish(&collector);
}
END_TEST

START_TEST(a_bad_address_or_header_is_refused)
{
    const char *const urls[] = {"", "localhost:4318", "grpc://localhost:4317", "http://", "http://localhost:99999"};
    for (size_t i = 0; i < LENGTH_OF(urls); i++)
        ck_assert_msg(!otlp_start(urls[i]), "%s", urls[i]);
    const char *const headers[] = {"key", "key=a%0d%0ab", "key=%zz"};
    for (size_t i = 0; i < LENGTH_OF(headers); i++) {
        setenv("OTEL_EXPORTER_OTLP_HEADERS", headers[i], true);
        ck_assert_msg(!otlp_start("http://localhost"), "%s", headers[i]);
    }
}
END_TEST

static bool find_classes(void)
{
    g_autofree char *folder = g_canonicalize_filename(".deps/otlp", NULL);
    g_autofree char *path = g_strjoin(":", folder, getenv("PYTHONPATH"), NULL);
    setenv("PYTHONPATH", path, true);
    return system("python3 -B -c 'import opentelemetry.proto' 2>/dev/null") == 0;
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("otlp");
    TCase *tcase = add_folder_case(suite, "otlp");
    tcase_add_test(tcase, a_bad_address_or_header_is_refused);
    if (!find_classes()) {
        report_skip("sending spans", "opentelemetry-proto is not installed; `make setup` fetches it");
        return suite;
    }
    tcase_add_test(tcase, a_request_is_a_span_with_its_stages_as_children);
    tcase_add_loop_test(tcase, spans_that_the_collector_does_not_take_are_counted, 0, 3);
    tcase_add_test(tcase, a_collector_that_never_answers_holds_nothing_up);
    return suite;
}
