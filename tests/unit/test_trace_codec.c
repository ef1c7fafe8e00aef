/* Plan definitions: there and back, from a later version, and damaged. */
#include "tests/support/backends.h"
#include "tests/support/data.h"
#include "tests/support/trace_model.h"
#include "tracepoints/profile/profile.h"
#include "tracepoints/schema/checksum.h"
#include "tracepoints/schema/codec.h"
#include "tracepoints/schema/packing.h"

#include "runtime/context.h"
#include "trace/traced_plan.h"
#include "tracepoints/attribution/desc_check.h"

#include <stdlib.h>

static const char *decode(const uint64_t *words, uint32_t count, struct plan_desc *desc)
{
    const char *problem = desc_decode(words, count, desc);
    return problem ? problem : desc_check(desc);
}

static infer_device *device;
static infer_context *context;
static struct toy toy;
static const struct traced_plan *traced;

static void build_plan(void)
{
    device = open_device(INFER_BACKEND_CPU);
    ASSERT_OK(infer_context_create(device, NULL, &context));
    ASSERT_OK(toy_create(device, device, 2, &toy));
    ASSERT_OK(toy_run(&toy, context, INFER_PHASE_DECODE, 1, NULL));
    traced = context->latest->traced;
}

static void free_plan(void)
{
    infer_graph_free(toy.graph);
    infer_context_free(context);
    close_device(device);
}

static void assert_same_node(const struct desc_node *a, const struct desc_node *b)
{
    ck_assert_str_eq(a->op, b->op);
    ck_assert_str_eq(a->name, b->name);
    ck_assert_str_eq(a->variant, b->variant);
    ck_assert_str_eq(a->type.name, b->type.name);
    ck_assert(a->type.block == b->type.block && a->type.block_bytes == b->type.block_bytes);
    ck_assert(a->kind == b->kind && a->layer == b->layer && a->reach == b->reach);
    ck_assert(a->causal == b->causal && a->output == b->output);
    ck_assert_mem_eq(a->size, b->size, sizeof a->size);
    ck_assert_mem_eq(a->axis, b->axis, sizeof a->axis);
    ck_assert_mem_eq(a->sources, b->sources, sizeof a->sources);
}

START_TEST(a_plan_comes_back_as_it_was)
{
    const struct plan_desc *sent = &traced->desc;
    struct plan_desc got;
    ck_assert_pstr_eq(decode(traced->definition, traced->definition_words, &got), NULL);
    ck_assert_uint_eq(got.id, sent->id);
    ck_assert_uint_eq(got.nodes.count, sent->nodes.count);
    for (size_t i = 0; i < got.nodes.count; i++)
        assert_same_node(&got.nodes.items[i], &sent->nodes.items[i]);
    ck_assert_uint_eq(got.links.count, sent->links.count);
    ck_assert_mem_eq(got.links.items, sent->links.items, got.links.count * sizeof *got.links.items);
    /* Whatever else was lost or changed would alter the second encoding. */
    uint32_t count;
    uint64_t *again = desc_encode(&got, &count);
    ck_assert_uint_eq(count, traced->definition_words);
    ck_assert_mem_eq(again, traced->definition, count * sizeof *again);
    free(again);
    desc_clear(&got);
}
END_TEST

static const char *decode_bytes(const uint8_t *bytes, size_t size, struct plan_desc *desc)
{
    uint64_t words[16] = {0};
    for (size_t i = 0; i < size; i++)
        words[i / 8] |= (uint64_t)bytes[i] << (i % 8 * 8);
    return decode(words, (uint32_t)(size + 7) / 8, desc);
}

/* Written out, so that it also pins the layout of schema 1. */
START_TEST(a_later_versions_records_fields_and_ops_are_passed_over)
{
    /* clang-format off */
    static const uint8_t bytes[] = {
        1,
        1, 3, 'N', 'E', 'W',
        1, 3, 'f', '3', '2',
        99, 3, 0xff, 0xff, 0xff,                         /* an unknown record */
        2, 5, 2, 1, 4, 77, 78,                           /* a type with two more fields */
        3, 9, 1, 0, 0, 0, 4, 5 << 3, 9 << 3 | 1, 8, 8,   /* NEW, layer 3, 5 x tokens */
        4, 6, 0, 1, 0, 0, 1, 1,
        5, 1, 1,
        6, 2, 0, 1,
    };
    /* clang-format on */
    struct plan_desc desc;
    ck_assert_pstr_eq(decode_bytes(bytes, sizeof bytes, &desc), NULL);
    ck_assert_str_eq(desc.nodes.items[0].op, "NEW");
    ck_assert_int_eq(desc.nodes.items[0].layer, 3);
    struct cost cost = step_cost(&desc, &desc.steps.items[0], &(struct run_lengths){.of = {[AXIS_TOKENS] = 2}});
    ck_assert_uint_eq(cost.flops, FIGURE_UNKNOWN);
    ck_assert_uint_eq(cost.bytes, 40);
    desc_clear(&desc);
}
END_TEST

START_TEST(what_is_wrong_is_named)
{
    static const struct {
        uint8_t bytes[24];
        const char *problem;
    } cases[] = {
        {{2}, "it is of another schema version"},
        {{1, 1, 100}, "a record runs past the end"},
        {{1, 5, 1, 0x80}, "a number does not end"},
        {{1, 2, 1, 9}, "a number is out of range"},
        {{1, 3, 0}, "a node's type is not defined"},
        {{1, 2, 0, 3, 0}, "a type has blocks of no elements"},
        {{1, 4, 2, 0, 1}, "a step names a node that is not there"},
        {{1, 6, 2, 0, 1}, "its segments hold more than there is"},
        {{1, 1, 7, 'M', 'U', 'L', '_', 'M', 'A', 'T', 2, 2, 0, 1, 3, 1, 1}, "an op lacks an operand"},
    };
    for (size_t i = 0; i < LENGTH_OF(cases); i++) {
        struct plan_desc desc;
        ck_assert_pstr_eq(decode_bytes(cases[i].bytes, sizeof cases[i].bytes, &desc), cases[i].problem);
        desc_clear(&desc);
    }
}
END_TEST

/* What still decodes must be safe to cost, label and count, which the sanitizers watch. */
static bool survives(const uint64_t *words, uint32_t count, struct rng *rng)
{
    struct plan_desc desc;
    bool decoded = !decode(words, count, &desc);
    if (decoded) {
        uint64_t stamps[256] = {CLOCK_KIND_DEVICE | HEADER_STEPWISE, 1000};
        for (size_t i = 2; i < LENGTH_OF(stamps); i++)
            stamps[i] = rng_next(rng) >> rng_below(rng, 64);
        struct run_timings_event event = {
            .run = {.phase = "", .tokens = (uint32_t)stamps[2], .kv = (uint32_t)stamps[3]},
            .chunk = {.count = LENGTH_OF(stamps), .words = stamps}};
        struct attribution *attribution = attribution_create(&desc);
        struct profile *profile = profile_create((1U << GROUPING_COUNT) - 1);
        const struct run_figures *run = attribution_read(attribution, &event);
        ck_assert(run && profile_add_run(profile, run));
        ck_assert(run->span_ns == FIGURE_UNKNOWN || run->idle_ns + run->unattributed_ns <= run->span_ns);
        profile_free(profile);
        attribution_free(attribution);
    }
    desc_clear(&desc);
    return decoded;
}

START_TEST(damage_is_refused_or_harmless)
{
    enum { TRIALS = 3000 };
    struct rng rng = {1};
    uint32_t count = traced->definition_words;
    uint64_t *words = test_alloc(count, sizeof *words);
    int decoded = 0;
    for (int trial = 0; trial < TRIALS; trial++) {
        memcpy(words, traced->definition, count * sizeof *words);
        words[rng_below(&rng, count)] ^= (uint64_t)(1 + rng_below(&rng, 255)) << rng_below(&rng, 8) * 8;
        ck_assert_uint_ne(desc_hash(words, count), traced->desc.id);
        decoded += survives(words, count, &rng);
    }
    ck_assert(decoded > 0 && decoded < TRIALS);
    for (uint32_t cut = 0; cut < count; cut++)
        survives(traced->definition, cut, &rng);
    free(words);
}
END_TEST

/* Returns the packed size, once the words have come back as they were. */
static uint32_t round_trip(const uint64_t *words, uint32_t count)
{
    uint64_t *packed = test_alloc(count, sizeof *packed);
    uint64_t *back = test_alloc((size_t)count * PACKING_MAX_GROWTH, sizeof *back);
    uint32_t size = differences_pack(words, count, packed);
    ck_assert_uint_lt(size, count);
    if (size) {
        ck_assert_uint_eq(differences_unpack(packed, size, back), count);
        ck_assert_mem_eq(back, words, count * sizeof *words);
    }
    free(packed);
    free(back);
    return size;
}

START_TEST(packed_stamps_come_back_exactly)
{
    enum { TRIALS = 2000, MOST = 40 };
    static const int32_t edges[] = {-8193, -8192, 40959, 40960, -(1 << 29) - 1, -(1 << 29), 0x1ffbffff, 0x1ffc0000};
    struct rng rng = {2};
    int shrunk = 0;
    for (int trial = 0; trial < TRIALS; trial++) {
        uint32_t count = 1 + (uint32_t)rng_below(&rng, MOST);
        uint64_t words[MOST] = {0};
        uint32_t last = 0;
        for (uint32_t i = 0; i < 2 * count; i++) {
            last += rng_below(&rng, 16) ? (uint32_t)rng_below(&rng, 60000) - 10000
                                        : (uint32_t)edges[rng_below(&rng, LENGTH_OF(edges))];
            words[i / 2] = words[i / 2] << 32 | (rng_below(&rng, 6) ? last : UINT32_MAX);
        }
        shrunk += round_trip(words, count) > 0;
    }
    ck_assert(shrunk > TRIALS / 4 && shrunk < TRIALS);
}
END_TEST

START_TEST(a_short_step_takes_two_bytes)
{
    enum { STEPS = 400 };
    uint64_t words[STEPS];
    for (uint64_t i = 0; i < STEPS; i++)
        words[i] = stamps_pack(40000 * i, FIGURE_UNKNOWN, 0);
    ck_assert_uint_eq(round_trip(words, STEPS), STEPS / 4 + 1);
}
END_TEST

/* Written out, so that it pins the layout. */
START_TEST(packed_stamps_read_as_documented)
{
    const uint64_t packed[] = {0x2000fffd200a2005, 0xfffefffc0002e001, 0xffffffffffff1fff};
    const uint64_t expected[] = {0x50000000f, 0xfffffffff, 0x10011ffffffff, UINT64_MAX, 0xffffffff00010010};
    uint64_t plain[LENGTH_OF(packed) * PACKING_MAX_GROWTH];
    ck_assert_uint_eq(differences_unpack(packed, LENGTH_OF(packed), plain), LENGTH_OF(expected));
    ck_assert_mem_eq(plain, expected, sizeof expected);
    ck_assert_uint_eq(differences_unpack(&(uint64_t){0xe000200020002000}, 1, plain), 0);
}
END_TEST

START_TEST(the_check_covers_the_fields_of_schema_2)
{
    struct run_timings_event event = {.run = {.phase = "", .label = ""}, .duration_ns = 1};
    struct run_timings_event changed[] = {event, event, event, event, event, event};
    changed[0].duration_ns = 0;
    changed[1].packing = PACKING_DIFFERENCES;
    changed[2].sequence_length = changed[5].window_kv = 1;
    changed[3].pairs = changed[4].window_pairs = 1;
    for (size_t i = 0; i < LENGTH_OF(changed); i++)
        ck_assert_uint_ne(check_run_timings(&changed[i]), check_run_timings(&event));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("trace codec");
    TCase *tcase = add_case(suite, "codec");
    tcase_add_checked_fixture(tcase, build_plan, free_plan);
    tcase_add_test(tcase, a_plan_comes_back_as_it_was);
    tcase_add_test(tcase, a_later_versions_records_fields_and_ops_are_passed_over);
    tcase_add_test(tcase, what_is_wrong_is_named);
    tcase_add_test(tcase, damage_is_refused_or_harmless);
    tcase = add_case(suite, "packing");
    tcase_add_test(tcase, packed_stamps_come_back_exactly);
    tcase_add_test(tcase, a_short_step_takes_two_bytes);
    tcase_add_test(tcase, packed_stamps_read_as_documented);
    tcase_add_test(tcase, the_check_covers_the_fields_of_schema_2);
    return suite;
}
