/* The settings that llama.cpp's other output states, under the names that the shim gives them. */
#include "analyzer/base/message.h"
#include "analyzer/input/perflog/parse.h"
#include "tracepoints/base/plain_text.h"

/* In the order in which they are written. Each has what llama-bench's table, and all other output, call it. */
static const struct {
    const char *name, *column, *key;
} known[] = {
    {"batch", "n_batch", "n_batch"},
    {"ubatch", "n_ubatch", "n_ubatch"},
    {"threads", "threads", "n_threads"},
    {"threads_batch", "", "n_threads_batch"},
    {"flash_attention", "fa", "flash_attn"},
    {"gpu_layers", "ngl", "n_gpu_layers"},
    {"cpu_expert_layers", "n_cpu_moe", "n_cpu_moe"},
    {"cache_k", "type_k", "type_k"},
    {"cache_v", "type_v", "type_v"},
    {"split_mode", "sm", "split_mode"},
    {"no_kv_offload", "nkvo", "no_kv_offload"},
};

_Static_assert(LENGTH_OF(known) == STATED_SETTINGS, "each needs room for its value");

static const char *switch_word(const char *value)
{
    static const char *const words[][2] = {{"0", "off"},   {"false", "off"},  {"disabled", "off"}, {"1", "on"},
                                           {"true", "on"}, {"enabled", "on"}, {"-1", "auto"}};
    for (size_t i = 0; i < LENGTH_OF(words); i++)
        if (strcmp(value, words[i][0]) == 0)
            return words[i][1];
    return value;
}

/* Says so in `changed` where it had another value. */
static void set_value(struct stated_settings *stated, const char *name, const char *value)
{
    for (size_t i = 0; *name && i < LENGTH_OF(known); i++) {
        if (strcmp(name, known[i].column) != 0 && strcmp(name, known[i].key) != 0)
            continue;
        value = strcmp(known[i].name, "flash_attention") == 0 ? switch_word(value) : value;
        stated->changed |= *stated->values[i] && strcmp(stated->values[i], value) != 0;
        if (!strchr(value, ';'))
            g_strlcpy(stated->values[i], value, sizeof stated->values[i]);
    }
}

/* A line of llama-bench's table or CSV is its header, or has as many cells as that. */
static void read_row(struct log_header *header, const char *line)
{
    bool is_header = strstr(line, "| model ") ? strstr(line, " t/s |") : strstr(line, "n_prompt,n_gen");
    bool is_table = strchr(line, '|');
    if (is_header) {
        g_strlcpy(header->columns, strstr(line, is_table ? "| model " : ","), sizeof header->columns);
        return;
    }
    const char *row = is_table ? (strstr(line, "iB | ") ? strchr(line, '|') : NULL) : strstr(line, "\",\"");
    if (!row || !*header->columns)
        return;
    g_auto(GStrv) names = g_strsplit(header->columns, is_table ? "|" : ",", -1);
    g_auto(GStrv) cells = g_strsplit(row, is_table ? "|" : "\",\"", -1);
    for (size_t i = 0; g_strv_length(names) == g_strv_length(cells) && names[i]; i++)
        set_value(&header->of_test, g_strstrip(names[i]), g_strstrip(cells[i]));
}

/* llama-bench's JSON has "name": value after a test. The other programs print name = value as they start. */
void stated_settings_read(struct log_header *header, const char *line)
{
    static GRegex *pair;
    read_row(header, line);
    if (!strstr(line, "n_") && !strstr(line, "flash_attn") && !strstr(line, "\"type_"))
        return;
    if (!pair)
        pair = g_regex_new("\\b(\\w++)(\": \"?| ++= )([-\\w]{1,15})", G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    for (bool found = g_regex_match(pair, line, 0, &match); found; found = g_match_info_next(match, NULL)) {
        g_auto(GStrv) groups = g_match_info_fetch_all(match);
        if (strchr(groups[1], '_'))
            set_value(*groups[2] == '"' ? &header->of_test : &header->of_program, groups[1], groups[3]);
    }
}

static const char *keep_text(struct log_header *header, const struct stated_settings *stated)
{
    g_autoptr(GString) text = g_string_new("");
    for (size_t i = 0; i < LENGTH_OF(known); i++)
        if (*stated->values[i])
            g_string_append_printf(text, "%s%s=%s", text->len ? ";" : "", known[i].name, stated->values[i]);
    const char *kept = text->len ? plain_text_add(&header->settings_texts, text->str) : NULL;
    need_memory(kept || !text->len);
    return kept;
}

struct cues log_header_take_cues(struct log_header *header)
{
    struct cues cues = header->cues;
    header->settings_unplaced |= header->of_test.changed;
    cues.ended_settings = header->of_test.changed ? NULL : keep_text(header, &header->of_test);
    cues.settings = header->is_bench ? NULL : keep_text(header, &header->of_program);
    header->cues = (struct cues){0};
    header->of_test = (struct stated_settings){0};
    return cues;
}
