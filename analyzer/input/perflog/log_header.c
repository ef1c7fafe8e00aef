/* What llama.cpp's other output says about a log: the device, the model, the build, and where a test begins. */
#include "analyzer/input/perflog/parse.h"

enum fact { DEVICE, USED_DEVICE, FEATURES, BUILD, MODEL, BENCH_MODEL, BENCH_COLUMNS, BENCH_VALUES, BENCH_TEST };

#define COMMA "[\"'], ?[\"']"

/* The marker spares most lines the pattern. A test's three groups are its prompt, generated tokens and depth. */
static const struct {
    enum fact fact;
    const char *marker, *pattern;
} forms[] = {
    {DEVICE, "| uma", "ggml_vulkan: \\d+ = (.{1,200}?)\\(([^(]{1,200})\\) \\| uma"},
    {USED_DEVICE, "using device", "using device Vulkan\\d+ \\(((?:[^()]|\\([^()]*\\)){1,200})\\)"},
    {FEATURES, "matrix cores", "(matrix cores: \\w*)"},
    {BUILD, "build: ", "build: ([0-9a-f]+ ?\\([0-9a-f]*\\))"},
    {MODEL, "general.name", "general\\.name = ([^\\\\\"]*)"},
    /* llama-bench's result: in its table, in JSON, and in CSV or SQL. */
    {BENCH_MODEL, "iB | ", "\\| ([^|]{1,200})\\|[^|]{1,30}iB \\| .{0,200}?Vulkan"},
    {BENCH_TEST, "iB | ", "\\| (?=pp\\d|tg\\d)(?:pp(\\d+))?\\+?(?:tg(\\d+))?(?: @ d(\\d+))? \\|"},
    {BENCH_MODEL, "\"model_type\": ", "\"model_type\": \"([^\" ]{1,50} [^\"]{1,150})\""},
    {BENCH_TEST, "\"n_", "\"n_prompt\": (\\d+)|\"n_gen\": (\\d+)|\"n_depth\": (\\d+)"},
    {BENCH_COLUMNS, "test_time", "n_prompt, ?n_gen, ?n_depth, ?test_time"},
    {BENCH_MODEL, "Vulkan", "\\.gguf" COMMA "([^\"']{1,200})" COMMA "\\d+" COMMA "\\d+" COMMA},
    {BENCH_VALUES, "Vulkan", COMMA "(\\d+)" COMMA "(\\d+)" COMMA "(\\d+)" COMMA "\\d{4}-\\d\\d-\\d\\dT"},
};

/* Returns whether the list now has several. A console may have cut the text short, so a part of one is not new. */
static bool add_value(char list[HEADER_TEXT_MAX], char *text)
{
    size_t used = strlen(list);
    if (strstr(list, g_strchomp(text)))
        return false;
    g_snprintf(list + used, HEADER_TEXT_MAX - used, "%s%s", used ? ", " : "", text);
    return used;
}

static void take_fact(struct log_header *header, enum fact fact, char **groups)
{
    if (fact == USED_DEVICE && !header->devices_are_used) {
        *header->device = '\0';
        header->several_devices = false;
        header->devices_are_used = true;
    } else if (fact == BENCH_MODEL && !header->is_bench) {
        *header->model = '\0'; /* with -v it has given the same model's other name */
        header->is_bench = true;
    }
    if (fact == USED_DEVICE || (fact == DEVICE && !header->devices_are_used))
        header->several_devices |= add_value(header->device, groups[1]);
    if (fact == DEVICE)
        add_value(header->driver, groups[2]);
    if (fact == BUILD || (fact == FEATURES && *header->driver))
        add_value(fact == BUILD ? header->build : header->features, groups[1]);
    if (fact == BENCH_MODEL || (fact == MODEL && !header->is_bench))
        header->several_models |= add_value(header->model, groups[1]);
    if (fact == BENCH_MODEL) {
        header->cues.starts = true;
        header->cues.ended = (struct bench_test){0};
    }
    header->has_depth_column |= fact == BENCH_COLUMNS;
    bool is_test = fact == BENCH_TEST || (fact == BENCH_VALUES && header->has_depth_column);
    uint64_t *sizes[] = {&header->cues.ended.prompt, &header->cues.ended.generated, &header->cues.ended.depth};
    for (size_t i = 0; is_test && i < LENGTH_OF(sizes) && groups[i + 1]; i++)
        if (*groups[i + 1])
            *sizes[i] = strtoull(groups[i + 1], NULL, 10);
}

void log_header_read(struct log_header *header, const char *line)
{
    static GRegex *compiled[LENGTH_OF(forms)];
    for (size_t i = 0; i < LENGTH_OF(forms); i++) {
        if (!strstr(line, forms[i].marker))
            continue;
        if (!compiled[i])
            compiled[i] = g_regex_new(forms[i].pattern, G_REGEX_RAW, 0, NULL);
        g_autoptr(GMatchInfo) match = NULL;
        for (bool found = g_regex_match(compiled[i], line, 0, &match); found; found = g_match_info_next(match, NULL)) {
            g_auto(GStrv) groups = g_match_info_fetch_all(match);
            take_fact(header, forms[i].fact, groups);
        }
    }
    stated_settings_read(header, line);
    header->cues.starts |= strstr(line, "ggml_vulkan: Found ") != NULL;
    header->cues.warms_up |= strstr(line, "warming up the model") != NULL;
    header->cues.warmed_up |= strstr(line, "n_kv_max = ") || strstr(line, "| T_PP s |");
    header->cues.tests_ops |= strstr(line, "Backend 1/") != NULL;
}
