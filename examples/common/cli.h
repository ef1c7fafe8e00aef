/* What the programs share: options, messages and exit codes. */
#ifndef EXAMPLES_COMMON_CLI_H
#define EXAMPLES_COMMON_CLI_H

#include <infer/core.h>

#include <getopt.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

enum { EXIT_USAGE = 2, OPTION_VERSION = 256, FIRST_DEVICE_OPTION, FIRST_PROGRAM_OPTION = 512 };

/* Each program defines these. */
extern const char program_name[], program_help[];

#define CLI_OPTIONS                                                                                                    \
    {"help", no_argument, NULL, 'h'},                                                                                  \
    {                                                                                                                  \
        "version", no_argument, NULL, OPTION_VERSION                                                                   \
    }

/* Like getopt_long(), but it deals with --help, --version and mistakes itself. `letters` starts with ":h". */
int next_option(int argc, char **argv, const char *letters, const struct option *options);

/* After the last option. Each is a usage error unless no argument is left, or a model was named. */
void refuse_arguments(int argc, char **argv);
void require_model(bool named);

/* A bad value is a usage error. */
uint64_t parse_integer(const char *option, const char *text, uint64_t min, uint64_t max);
float parse_real(const char *option, const char *text, float min, float max);
size_t parse_choice(const char *option, const char *text, const char *const *choices, size_t count);

_Noreturn void usage_error(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Both print a line on stderr. fail() returns false. */
void note(const char *format, ...) __attribute__((format(printf, 1, 2)));
#define fail(...) (note(__VA_ARGS__), false)

/* Prints the library's message if the call failed. */
static inline bool ok(infer_status status)
{
    return status == INFER_OK || fail("%s", infer_last_error());
}

/* What main() returns. Output that could not be written is a failure too. */
int exit_code(bool success);

double seconds_now(void);

#endif
