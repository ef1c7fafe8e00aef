#include "analyzer/output/stacks.h"

#include "analyzer/output/protobuf.h"

#include <inttypes.h>

void stacks_folded(const struct stacks *stacks, FILE *out)
{
    for (guint i = 0; i < stacks->all->len; i++) {
        const struct stack *stack = stacks->all->pdata[i];
        for (const char *const *frame = stack->frames; *frame && stack->sums[STACK_NS]; frame++) {
            g_autofree char *name = g_strdelimit(g_strdup(*frame), ";", ':');
            fprintf(out, frame[1] ? "%s;" : "%s %" PRIu64 "\n", name, stack->sums[STACK_NS]);
        }
    }
}

/* The fields of pprof's profile.proto. */
enum { PROFILE_SAMPLE_TYPE = 1, PROFILE_SAMPLE, PROFILE_MAPPING, PROFILE_LOCATION, PROFILE_FUNCTION, PROFILE_STRING };
enum { PROFILE_COMMENT = 13, PROFILE_DEFAULT_TYPE };
enum { TYPE_NAME = 1, TYPE_UNIT };
enum { SAMPLE_LOCATIONS = 1, SAMPLE_VALUES };
enum { ID = 1, MAPPING_FILE = 5, MAPPING_HAS_FUNCTIONS = 7 };
enum { LOCATION_MAPPING = 2, LOCATION_LINE = 4, LINE_FUNCTION = 1, FUNCTION_NAME = 2 };

struct pprof {
    GByteArray *profile;
    GHashTable *strings; /* their places, plus 1 */
    GHashTable *frames;  /* those that have a location and a function, whose ids are the places of their names */
};

static uint64_t place_of(struct pprof *pprof, const char *text)
{
    guint number = GPOINTER_TO_UINT(g_hash_table_lookup(pprof->strings, text));
    if (!number) {
        number = g_hash_table_size(pprof->strings) + 1;
        g_hash_table_insert(pprof->strings, (void *)text, GUINT_TO_POINTER(number));
        protobuf_text(pprof->profile, PROFILE_STRING, text);
    }
    return number - 1;
}

static GByteArray *pair_of(unsigned field, uint64_t value, unsigned other_field, uint64_t other_value)
{
    GByteArray *message = g_byte_array_new();
    protobuf_number(message, field, value);
    protobuf_number(message, other_field, other_value);
    return message;
}

static uint64_t location_of(struct pprof *pprof, const char *frame)
{
    uint64_t id = place_of(pprof, frame);
    if (g_hash_table_add(pprof->frames, (void *)frame)) {
        GByteArray *location = pair_of(ID, id, LOCATION_MAPPING, 1);
        GByteArray *line = g_byte_array_new();
        protobuf_number(line, LINE_FUNCTION, id);
        protobuf_nest(location, LOCATION_LINE, line);
        protobuf_nest(pprof->profile, PROFILE_LOCATION, location);
        protobuf_nest(pprof->profile, PROFILE_FUNCTION, pair_of(ID, id, FUNCTION_NAME, id));
    }
    return id;
}

static void add_sample(struct pprof *pprof, const struct stack *stack)
{
    GByteArray *sample = g_byte_array_new();
    for (guint depth = g_strv_length((char **)stack->frames); depth--;)
        protobuf_number(sample, SAMPLE_LOCATIONS, location_of(pprof, stack->frames[depth]));
    for (enum stack_sum which = 0; which < STACK_SUMS; which++)
        protobuf_number(sample, SAMPLE_VALUES, min_u64(stack->sums[which], INT64_MAX));
    protobuf_nest(pprof->profile, PROFILE_SAMPLE, sample);
}

void stacks_pprof(const struct stacks *stacks, const struct diagnostics *diagnostics, FILE *out)
{
    static const char *const types[STACK_SUMS][2] = {
        {"time", "nanoseconds"}, {"executions", "count"}, {"flops", "count"}, {"bytes", "bytes"}};
    g_autoptr(GByteArray) profile = g_byte_array_new();
    g_autoptr(GHashTable) strings = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) frames = g_hash_table_new(NULL, NULL);
    struct pprof pprof = {profile, strings, frames};
    place_of(&pprof, "");
    for (enum stack_sum which = 0; which < STACK_SUMS; which++) {
        uint64_t name = place_of(&pprof, types[which][0]);
        protobuf_nest(profile, PROFILE_SAMPLE_TYPE,
                      pair_of(TYPE_NAME, name, TYPE_UNIT, place_of(&pprof, types[which][1])));
    }
    protobuf_number(profile, PROFILE_DEFAULT_TYPE, place_of(&pprof, types[STACK_NS][0]));
    /* Without one that has its functions, pprof would look for a program to take symbols from. */
    GByteArray *mapping = pair_of(ID, 1, MAPPING_FILE, place_of(&pprof, "infer"));
    protobuf_number(mapping, MAPPING_HAS_FUNCTIONS, true);
    protobuf_nest(profile, PROFILE_MAPPING, mapping);
    for (guint i = 0; i < stacks->all->len; i++)
        add_sample(&pprof, stacks->all->pdata[i]);
    for (size_t i = 0; i < diagnostics->warnings.count; i++)
        protobuf_number(profile, PROFILE_COMMENT, place_of(&pprof, diagnostics->warnings.items[i]));
    fwrite(profile->data, 1, profile->len, out);
}
