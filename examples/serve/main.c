/* infer-serve: load, build every plan, listen, and serve until a signal comes. */
#include "examples/common/json_text.h"
#include "examples/common/text.h"
#include "examples/serve/http.h"
#include "examples/serve/options.h"

#include <ctype.h>
#include <netdb.h>
#include <semaphore.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct program {
    struct options options;
    char *key_text;
    int listener;
    infer_tokenizer *tokenizer;
    infer_chat_template *chat;
    infer_device *device;
    infer_model *model;
    infer_engine *engine;
    struct served_model served;
};

static sem_t stop_asked;

/* The key is the first line, without the spaces or the byte order mark that an editor may add. */
static bool read_key(struct program *program)
{
    const char *path = program->options.api_key_file;
    size_t size;
    if (!read_text(path, '\n', &program->key_text, &size) || !check_text(path, program->key_text, size))
        return false;
    char *key = program->key_text;
    while (size && isspace((unsigned char)key[size - 1]))
        key[--size] = '\0';
    key += strncmp(key, "\ufeff", 3) == 0 ? 3 : 0;
    program->options.api_key = key + strspn(key, " \t");
    return *program->options.api_key || fail("%s has no key in its first line", path);
}

/* Ahead of the load, so that a port in use is reported at once. */
static bool bind_port(struct program *program)
{
    const struct options *options = &program->options;
    struct addrinfo *found, hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    int error = getaddrinfo(options->host, options->port, &hints, &found);
    if (error)
        return fail("cannot listen on %s: %s", options->host, gai_strerror(error));
    program->listener = socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    bool success = (program->listener >= 0 &&
                    setsockopt(program->listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
                    bind(program->listener, found->ai_addr, found->ai_addrlen) == 0) ||
                   fail("cannot listen on %s port %s: %m", options->host, options->port);
    freeaddrinfo(found);
    return success;
}

/* A model without a template can still complete text. */
static bool open_tokenizer(struct program *program)
{
    const char *path = program->options.chat_template;
    if (!ok(infer_tokenizer_load(program->options.model, &program->tokenizer)))
        return false;
    if (!load_chat_template(program->tokenizer, path, &program->chat) && !path)
        note("until then, /v1/chat/completions is refused");
    program->served.tokenizer = program->tokenizer;
    program->served.chat = program->chat;
    program->served.variables = program->options.chat_variables;
    return program->chat || !path;
}

static bool open_engine(struct program *program)
{
    const struct options *options = &program->options;
    infer_context_options context = INFER_CONTEXT_OPTIONS_INIT;
    context.model = options->alias;
    context.threads = options->threads;
    infer_engine_options chosen = options->engine;
    chosen.context = &context;
    infer_device_info device = INFER_DEVICE_INFO_INIT;
    infer_model_info model = INFER_MODEL_INFO_INIT;
    infer_engine_info engine = INFER_ENGINE_INFO_INIT;
    if (!ok(infer_device_open(&options->device, &program->device)) ||
        !ok(infer_device_get_info(program->device, &device)) ||
        !load_model(program->device, options->model, options->gpu_layers, &program->model) ||
        !ok(infer_model_get_info(program->model, &model)) ||
        !ok(infer_engine_create(program->model, program->tokenizer, &chosen, &program->engine)) ||
        !ok(infer_engine_get_info(program->engine, &engine)))
        return false;
    note("%s (%s, %s) on %s", model.name, model.architecture, model.file_type,
         model.gpu_layers ? device.name : "the CPU backend");
    note("%u requests at once share %u tokens of cache (%.0f MiB); one may have %u", engine.parallel, engine.capacity,
         (double)engine.cache_bytes / (1 << 20), engine.longest);
    program->options.engine.parallel = engine.parallel;
    program->served.name = json_text(options->alias ? options->alias : model.name);
    return (program->served.name || fail("out of memory")) && ok(infer_engine_prepare(program->engine));
}

static void announce(const struct program *program)
{
    struct sockaddr_storage address;
    socklen_t size = sizeof address;
    char host[NI_MAXHOST] = "", port[NI_MAXSERV] = "";
    if (getsockname(program->listener, (struct sockaddr *)&address, &size) == 0)
        getnameinfo((struct sockaddr *)&address, size, host, sizeof host, port, sizeof port,
                    NI_NUMERICHOST | NI_NUMERICSERV);
    if (!program->options.api_key && strncmp(host, "127.", 4) != 0 && strcmp(host, "::1") != 0)
        note("warning: there is no API key, so anyone who can reach %s may use the model", host);
    note(strchr(host, ':') ? "listening on http://[%s]:%s" : "listening on http://%s:%s", host, port);
}

static void on_signal(int number)
{
    (void)number;
    sem_post(&stop_asked);
}

/* A second Ctrl-C ends the program at once. SIGTERM does not, since wrappers such as timeout(1) send it twice. */
static void catch_signals(void)
{
    sem_init(&stop_asked, 0, 0);
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART};
    sigaction(SIGTERM, &action, NULL);
    action.sa_flags |= SA_RESETHAND;
    sigaction(SIGINT, &action, NULL);
    signal(SIGPIPE, SIG_IGN);
}

static bool serve(struct program *program)
{
    const struct options *options = &program->options;
    if (listen(program->listener, SOMAXCONN) != 0)
        return fail("cannot listen on %s port %s: %m", options->host, options->port);
    catch_signals();
    struct worker worker;
    if (!worker_start(&worker, program->engine, options->engine.parallel + options->queue))
        return false;
    struct server server = {&program->served, &worker, .api_key = options->api_key};
    bool started = server_start(&server, program->listener);
    if (started) {
        announce(program);
        while (sem_wait(&stop_asked) != 0)
            continue;
        note("stopping once the requests in progress are answered");
        server_stop(&server);
    }
    return worker_stop(&worker) && started;
}

int main(int argc, char **argv)
{
    struct program program = {.options = parse_options(argc, argv)};
    bool success = (!program.options.api_key_file || read_key(&program)) && bind_port(&program) &&
                   open_tokenizer(&program) && open_engine(&program) && serve(&program);
    json_decref(program.served.name);
    json_decref(program.options.chat_variables);
    infer_engine_free(program.engine);
    infer_model_free(program.model);
    infer_device_close(program.device);
    infer_chat_template_free(program.chat);
    infer_tokenizer_free(program.tokenizer);
    free(program.key_text);
    return exit_code(success);
}
