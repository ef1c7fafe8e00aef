/* infer-analyze monitor: its options. analyzer/monitor/ has the rest. */
#include "analyzer/monitor/monitor.h"
#include "analyzer/commands/commands.h"

#define DAY_NS (86400 * SECOND_NS)

enum { KEEP_MIN_BYTES = 16 << 20, SOURCES_MAX = 10000 };

static struct monitor_options chosen = {
    .listen = "127.0.0.1:9464",
    .interval_ns = 60 * SECOND_NS,
    .keep_bytes = 1 << 30,
    .keep_ns = 30 * DAY_NS,
    .most_sources = 32,
};

static bool parse_text(const struct option_spec *spec, const char *value, G_GNUC_UNUSED struct options *options)
{
    *(const char **)spec->variable = value;
    return *value || FAILED("--%s takes a %s, not an empty text", spec->name, spec->value);
}

static bool parse_address(const struct option_spec *spec, const char *value, struct options *options)
{
    const char *colon = strrchr(value, ':');
    uint64_t port;
    return (colon && colon > value && read_number(colon + 1, &port) && port <= UINT16_MAX &&
            parse_text(spec, value, options)) ||
           FAILED("--listen takes an address such as 127.0.0.1:9464, 0.0.0.0:9464 or [::1]:9464, not '%s'", value);
}

static bool parse_time(const struct option_spec *spec, const char *value, G_GNUC_UNUSED struct options *options)
{
    uint64_t *ns = spec->variable;
    return (duration_parse(value, ns) && *ns && *ns % SECOND_NS == 0) ||
           FAILED("--%s takes whole seconds, such as 30s, 5m, 12h or 30d, not '%s'", spec->name, value);
}

static bool parse_size(const struct option_spec *spec, const char *value, G_GNUC_UNUSED struct options *options)
{
    static const char units[] = "KMGT";
    char *rest;
    double size = g_ascii_strtod(value, &rest);
    const char *unit = *rest ? strchr(units, g_ascii_toupper(*rest)) : NULL;
    if (unit) {
        size = ldexp(size, 10 * (int)(unit - units + 1));
        rest += rest[1] == 'i' ? 2 : 1;
    }
    if (!g_ascii_isdigit(*value) || rest[*rest == 'B'] || size < KEEP_MIN_BYTES || size > (double)INT64_MAX)
        return FAILED("--%s takes a size of 16M or more, such as 500M or 1.5G, not '%s'", spec->name, value);
    *(uint64_t *)spec->variable = (uint64_t)size;
    return true;
}

static bool check(const struct options *options)
{
    if (options->operands[0])
        return FAILED("monitor takes no operand, such as '%s': its folder follows --dir", options->operands[0]);
    if (chosen.interval_ns > DAY_NS)
        return FAILED("--interval is at most 1d");
    if (chosen.most_sources > SOURCES_MAX)
        return FAILED("--max-sources is at most %d", SOURCES_MAX);
    return chosen.dir || FAILED("monitor needs a folder for its history: --dir DIR");
}

static int run(G_GNUC_UNUSED struct options *options)
{
    return exit_status(monitor_run(&chosen));
}

static const struct option_spec own_options[] = {
    {"dir", "DIR", "where the history and the captures go", parse_text, .variable = &chosen.dir},
    {"listen", "HOST:PORT", "where to serve; default 127.0.0.1:9464", parse_address, .variable = &chosen.listen},
    {"interval", "TIME", "the history's finest step; default 60s", parse_time, .variable = &chosen.interval_ns},
    {"keep-size", "SIZE", "what DIR may take; default 1G", parse_size, .variable = &chosen.keep_bytes},
    {"keep-time", "TIME", "how long to keep things; default 30d", parse_time, .variable = &chosen.keep_ns},
    {"otlp", "URL", "send each request's spans to this OpenTelemetry collector", parse_text, .variable = &chosen.otlp},
    {"relay", "FOLDER", "follow an lttng-relayd's folder, not this host", parse_text, .variable = &chosen.relay},
    {"max-sources", "N", "so many sets of labels have their own series; default 32", parse_count,
     .variable = &chosen.most_sources},
    {0},
};

const struct command monitor_command = {
    .name = "monitor",
    .line = "keep metrics, a history and captures of slow moments",
    .usage = "--dir DIR [OPTION]...",
    .help = "Trace every program until stopped. Serve /metrics and a live page, and keep in\n"
            "DIR a history, which is an INPUT to other commands, and each slow moment.\n"
            "Example: infer-analyze monitor --dir ~/infer-monitor\n",
    .options = {own_options},
    .check = check,
    .run = run,
};
