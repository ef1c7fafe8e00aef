#include "examples/bench/report.h"

#include "examples/common/json_text.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

enum { JSON_DIGITS = JSON_REAL_PRECISION(9), MIB = 1 << 20 };

struct spread {
    double mean, deviation;
};

struct row {
    const struct test *test;
    const struct result *result;
    infer_model_info model;
    infer_device_info device;
    char model_type[64];
    uint32_t sequences;
    double rates[MAX_REPETITIONS]; /* tokens a second */
    struct spread seconds, rate;
};

static struct spread spread_of(const double *samples, uint32_t count)
{
    double sum = 0, squares = 0;
    for (uint32_t i = 0; i < count; i++)
        sum += samples[i];
    double mean = sum / count;
    for (uint32_t i = 0; i < count; i++)
        squares += (samples[i] - mean) * (samples[i] - mean);
    return (struct spread){mean, count > 1 ? sqrt(squares / (count - 1)) : 0};
}

static const char *backend_of(const struct row *row)
{
    return row->device.backend == INFER_BACKEND_VULKAN ? "Vulkan" : "CPU";
}

/* Columns for the settings that vary, as llama-bench has them. */
static void print_settings(const struct options *options, const struct row *row, const char *filler)
{
    static const char *const names[] = {[AXIS_GPU_LAYERS] = "ngl",
                                        [AXIS_BATCH] = "n_batch",
                                        [AXIS_UBATCH] = "n_ubatch",
                                        [AXIS_THREADS] = "threads",
                                        [AXIS_PARALLEL] = "parallel"};
    for (enum axis axis = 0; axis < COUNT_OF(names); axis++) {
        enum axis always = row->device.backend == INFER_BACKEND_VULKAN ? AXIS_GPU_LAYERS : AXIS_THREADS;
        bool is_chosen = axis == AXIS_PARALLEL && row->test->value[axis];
        if (axis != always && !is_chosen && options->axes[axis].count == 1)
            continue;
        if (filler)
            printf(" %8s |", *filler ? filler : names[axis]);
        else
            printf(" %8u |", axis == AXIS_GPU_LAYERS ? row->model.gpu_layers : row->test->value[axis]);
    }
}

static void name_test(const uint32_t *value, char *name, size_t size)
{
    int used = value[AXIS_PROMPT] && value[AXIS_GEN]
                   ? snprintf(name, size, "pp%u+tg%u", value[AXIS_PROMPT], value[AXIS_GEN])
               : value[AXIS_PROMPT] ? snprintf(name, size, "pp%u", value[AXIS_PROMPT])
                                    : snprintf(name, size, "tg%u", value[AXIS_GEN]);
    if (value[AXIS_DEPTH])
        snprintf(name + used, size - (size_t)used, " @ d%u", value[AXIS_DEPTH]);
}

static void print_markdown(const struct report *report, const struct row *row)
{
    if (report->rows == 0) {
        printf("| %-24s | %12s | %10s | %-7s |", "model", "size", "params", "backend");
        print_settings(report->options, row, "");
        printf(" %15s | %20s |\n| ------------------------ | -----------: | ---------: | ------- |", "test", "t/s");
        print_settings(report->options, row, "-------:");
        puts(" --------------: | -------------------: |");
    }
    char name[64];
    name_test(row->test->value, name, sizeof name);
    printf("| %-24s | %8.1f MiB | %8.1f M | %-7s |", row->model_type, (double)row->model.weight_bytes / MIB,
           (double)row->model.parameters / 1e6, backend_of(row));
    print_settings(report->options, row, NULL);
    printf(" %15s | %10.2f \u00b1 %7.2f |\n", name, row->rate.mean, row->rate.deviation);
}

static json_t *cpu_name(void)
{
    infer_device_options options = INFER_DEVICE_OPTIONS_INIT;
    options.backend = INFER_BACKEND_CPU;
    infer_device *cpu = NULL;
    infer_device_info info = INFER_DEVICE_INFO_INIT;
    bool known = infer_device_open(&options, &cpu) == INFER_OK && infer_device_get_info(cpu, &info) == INFER_OK;
    json_t *name = json_text(known ? info.name : "");
    infer_device_close(cpu);
    return name;
}

static json_t *samples_of(const double *samples, uint32_t count, bool as_nanoseconds)
{
    json_t *array = json_array();
    for (uint32_t i = 0; i < count; i++)
        json_array_append_new(array, as_nanoseconds ? json_integer(llround(samples[i] * 1e9)) : json_real(samples[i]));
    return array;
}

static json_t *row_to_json(const struct row *row)
{
    const uint32_t *value = row->test->value;
    bool vulkan = row->device.backend == INFER_BACKEND_VULKAN;
    char started[32];
    strftime(started, sizeof started, "%FT%TZ", gmtime(&row->result->started));
    const struct {
        const char *name;
        json_t *value;
    } fields[] = {
        {"build_commit", json_string(infer_version())},
        {"build_number", json_integer(0)},
        {"cpu_info", cpu_name()},
        {"gpu_info", json_text(vulkan ? row->device.name : "")},
        {"backends", json_string(backend_of(row))},
        {"model_filename", json_text(row->test->path)},
        {"model_type", json_string(row->model_type)},
        {"model_size", json_integer((json_int_t)row->model.weight_bytes)},
        {"model_n_params", json_integer((json_int_t)row->model.parameters)},
        {"n_batch", json_integer(value[AXIS_BATCH])},
        {"n_ubatch", json_integer(value[AXIS_UBATCH])},
        {"n_threads", json_integer(value[AXIS_THREADS])},
        {"cpu_mask", json_string("0x0")},
        {"cpu_strict", json_false()},
        {"poll", json_null()},
        {"type_k", json_string(infer_type_name(row->test->cache_type))},
        {"type_v", json_string(infer_type_name(row->test->cache_type))},
        {"n_gpu_layers", json_integer(row->model.gpu_layers)},
        {"n_cpu_moe", json_integer(0)},
        {"split_mode", json_string("none")},
        {"main_gpu", json_integer(vulkan ? row->device.index : 0)},
        {"no_kv_offload", json_false()},
        {"flash_attn", json_true()},
        {"devices", vulkan ? json_sprintf("Vulkan%d", row->device.index) : json_string("none")},
        {"tensor_split", json_string("0.00")},
        {"tensor_buft_overrides", json_string("none")},
        {"use_mmap", json_true()},
        {"use_direct_io", json_false()},
        {"embeddings", json_false()},
        {"no_op_offload", json_integer(1)},
        {"no_host", json_false()},
        {"fit_target", json_integer(0)},
        {"fit_min_ctx", json_integer(0)},
        {"n_prompt", json_integer(value[AXIS_PROMPT])},
        {"n_gen", json_integer(value[AXIS_GEN])},
        {"n_depth", json_integer(value[AXIS_DEPTH])},
        {"test_time", json_string(started)},
        {"avg_ns", json_integer(llround(row->seconds.mean * 1e9))},
        {"stddev_ns", json_integer(llround(row->seconds.deviation * 1e9))},
        {"avg_ts", json_real(row->rate.mean)},
        {"stddev_ts", json_real(row->rate.deviation)},
        {"samples_ns", samples_of(row->result->seconds, row->result->count, true)},
        {"samples_ts", samples_of(row->rates, row->result->count, false)},
        /* The rest are ours. */
        {"driver", json_text(row->device.driver)},
        {"timing", json_string(infer_timing_name(row->result->timing))},
        {"device_memory", json_integer((json_int_t)row->result->device_bytes)},
        {"n_parallel", json_integer(row->sequences)},
    };
    json_t *object = json_object();
    bool complete = true;
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        complete &= json_object_set_new(object, fields[i].name, fields[i].value) == 0;
    if (complete)
        return object;
    json_decref(object);
    return NULL;
}

static void print_csv_cell(const json_t *value)
{
    putchar('"');
    if (json_is_string(value))
        for (const char *next = json_string_value(value); *next; next++)
            printf(*next == '"' ? "%c\"" : "%c", *next);
    else if (json_is_boolean(value))
        putchar(json_is_true(value) ? '1' : '0');
    else if (!json_is_null(value))
        json_dumpf(value, stdout, JSON_ENCODE_ANY | JSON_DIGITS);
    putchar('"');
}

static void print_csv_line(json_t *object, bool names)
{
    const char *name, *separator = "";
    json_t *value;
    json_object_foreach(object, name, value)
    {
        if (json_is_array(value))
            continue;
        printf("%s%s", separator, names ? name : "");
        if (!names)
            print_csv_cell(value);
        separator = ",";
    }
    putchar('\n');
}

static bool print_fields(const struct report *report, const struct row *row)
{
    json_t *object = row_to_json(row);
    if (!object)
        return fail("out of memory");
    if (report->options->format == FORMAT_CSV) {
        if (report->rows == 0)
            print_csv_line(object, true);
        print_csv_line(object, false);
    } else if (report->options->format == FORMAT_JSONL) {
        json_dumpf(object, stdout, JSON_DIGITS);
        putchar('\n');
    } else {
        fputs(report->rows ? ",\n" : "[\n", stdout);
        json_dumpf(object, stdout, JSON_INDENT(2) | JSON_DIGITS);
    }
    json_decref(object);
    return true;
}

bool report_add(struct report *report, const struct test *test, const struct result *result)
{
    struct row row = {.test = test, .result = result, .model = INFER_MODEL_INFO_INIT, .device = INFER_DEVICE_INFO_INIT};
    if (!ok(infer_model_get_info(test->model, &row.model)) || !ok(infer_device_get_info(test->device, &row.device)))
        return false;
    double billions = (double)row.model.parameters / 1e9;
    snprintf(row.model_type, sizeof row.model_type, "%s %.3g%c %s", row.model.architecture,
             billions < 1 ? billions * 1e3 : billions, billions < 1 ? 'M' : 'B', row.model.file_type);
    row.sequences = test->value[AXIS_PARALLEL] ? test->value[AXIS_PARALLEL] : 1;
    for (uint32_t i = 0; i < result->count; i++)
        row.rates[i] = (double)row.sequences * (test->value[AXIS_PROMPT] + test->value[AXIS_GEN]) / result->seconds[i];
    row.seconds = spread_of(result->seconds, result->count);
    row.rate = spread_of(row.rates, result->count);

    if (report->options->format == FORMAT_MARKDOWN)
        print_markdown(report, &row);
    else if (!print_fields(report, &row))
        return false;
    report->rows++;
    return fflush(stdout) == 0;
}

void report_end(const struct report *report)
{
    if (report->options->format == FORMAT_JSON && report->rows)
        puts("\n]");
}
