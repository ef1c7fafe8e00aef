#include "examples/common/cli.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static void print_line(const char *format, va_list args)
{
    fprintf(stderr, "%s: ", program_name);
    vfprintf(stderr, format, args);
    fputc('\n', stderr);
}

void note(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    print_line(format, args);
    va_end(args);
}

void usage_error(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    print_line(format, args);
    va_end(args);
    fprintf(stderr, "Try '%s --help'.\n", program_name);
    exit(EXIT_USAGE);
}

int exit_code(bool success)
{
    if (fflush(stdout) != 0 || ferror(stdout))
        success = fail("cannot write the output");
    return success ? EXIT_SUCCESS : EXIT_FAILURE;
}

int next_option(int argc, char **argv, const char *letters, const struct option *options)
{
    /* The "only" form takes llama.cpp's spellings too, such as -ngl. */
    int option = getopt_long_only(argc, argv, letters, options, NULL);
    switch (option) {
    case 'h':
        fputs(program_help, stdout);
        exit(exit_code(true));
    case OPTION_VERSION:
        printf("%s %s\n", program_name, infer_version());
        exit(exit_code(true));
    case ':':
        usage_error("%s needs a value", argv[optind - 1]);
    case '?':
        usage_error("unknown option '%s'", argv[optind - 1]);
    default:
        return option;
    }
}

void refuse_arguments(int argc, char **argv)
{
    if (optind < argc)
        usage_error("unexpected argument '%s'", argv[optind]);
}

void require_model(bool named)
{
    if (!named)
        usage_error("name a model with -m");
}

uint64_t parse_integer(const char *option, const char *text, uint64_t min, uint64_t max)
{
    char *end;
    errno = 0;
    uint64_t value = strtoull(text, &end, 10);
    if (!isdigit((unsigned char)*text) || *end || errno || value < min || value > max)
        usage_error("%s takes a whole number from %" PRIu64 " to %" PRIu64 ", not '%s'", option, min, max, text);
    return value;
}

float parse_real(const char *option, const char *text, float min, float max)
{
    char *end;
    float value = strtof(text, &end);
    if (end == text || *end || !(value >= min && value <= max))
        usage_error("%s takes a number from %g to %g, not '%s'", option, min, max, text);
    return value;
}

size_t parse_choice(const char *option, const char *text, const char *const *choices, size_t count)
{
    char list[512] = "";
    for (size_t i = 0; i < count; i++) {
        if (strcmp(text, choices[i]) == 0)
            return i;
        size_t used = strlen(list);
        snprintf(list + used, sizeof list - used, "%s%s", i == 0 ? "" : i + 1 < count ? ", " : " or ", choices[i]);
    }
    usage_error("%s takes %s, not '%s'", option, list, text);
}

double seconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}
