#include "tests/support/browser.h"

#include "tests/support/trace_rig.h"

#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

static struct paused chromium;
static char session[64];
static char page[PATH_MAX + 8];
static json_t *reply;
static json_int_t last_id;
static bool loaded;
static int requests;
static int complaints;

bool browser_is_installed(void)
{
    return system("command -v chromium >/dev/null") == 0; /* shell() works only inside a test */
}

static void take_event(const char *method, const json_t *parameters)
{
    loaded |= strcmp(method, "Page.loadEventFired") == 0;
    complaints += strcmp(method, "Log.entryAdded") == 0 || strcmp(method, "Runtime.exceptionThrown") == 0;
    if (strcmp(method, "Network.requestWillBeSent") == 0) {
        const char *url = text_of(json_object_get(parameters, "request"), "url");
        requests += strcmp(url, page) != 0 && strncmp(url, "data:", 5) != 0;
    }
}

/* Whether it was the reply to the last command. */
static bool read_message(void)
{
    char *text = NULL;
    size_t size = 0;
    ck_assert_msg(getdelim(&text, &size, '\0', chromium.from) > 0, "Chromium ended:\n%.2000s",
                  shell("cat chromium.log")->out);
    json_t *message = json_loads(text, 0, NULL);
    free(text);
    if (json_integer_value(json_object_get(message, "id")) == last_id) {
        json_decref(reply);
        reply = message;
        return true;
    }
    take_event(text_of(message, "method"), json_object_get(message, "params"));
    json_decref(message);
    return false;
}

/* Takes the parameters over. The result holds until the next call. */
static const json_t *call(const char *method, json_t *parameters)
{
    json_t *command = json_pack("{sI ss so ss*}", "id", ++last_id, "method", method, "params", parameters, "sessionId",
                                *session ? session : NULL);
    ck_assert(command && json_dumpf(command, chromium.to, 0) == 0);
    json_decref(command);
    fputc('\0', chromium.to);
    fflush(chromium.to);
    while (!read_message())
        continue;
    ck_assert_msg(json_object_get(reply, "result"), "%s: %s", method, json_dumps(reply, 0));
    return json_object_get(reply, "result");
}

void browser_command(const char *method, const char *parameters)
{
    call(method, json_loads(parameters, 0, NULL));
}

/* Its sandbox needs what a container often lacks. No name resolves, so that its own services reach nothing. */
void browser_start(void)
{
    signal(SIGPIPE, SIG_IGN);
    *session = '\0';
    chromium = paused_start(
        "echo; HOME=$PWD exec chromium --headless --no-sandbox --disable-gpu --disable-dev-shm-usage "
        "--no-first-run --disable-background-networking --disable-extensions --no-proxy-server "
        "--host-resolver-rules='MAP * ~NOTFOUND, EXCLUDE 127.0.0.1' --user-data-dir=profile --remote-debugging-pipe "
        "3<&0 4>&1 </dev/null >chromium.log 2>&1");
    const json_t *target = call("Target.createTarget", json_pack("{ss}", "url", "about:blank"));
    json_t *wanted = json_pack("{ss sb}", "targetId", text_of(target, "targetId"), "flatten", true);
    snprintf(session, sizeof session, "%s", text_of(call("Target.attachToTarget", wanted), "sessionId"));
    static const char *const domains[] = {"Page.enable", "Network.enable", "Log.enable", "Runtime.enable"};
    for (size_t i = 0; i < sizeof domains / sizeof *domains; i++)
        browser_command(domains[i], "{}");
}

void browser_stop(void)
{
    paused_finish(&chromium); /* it ends with its pipe */
    json_decref(reply);
    reply = NULL;
}

void browser_open(const char *path)
{
    char absolute[PATH_MAX];
    bool is_url = strstr(path, "://");
    ck_assert(is_url || realpath(path, absolute));
    snprintf(page, sizeof page, is_url ? "%s" : "file://%s", is_url ? path : absolute);
    requests = complaints = 0;
    call("Page.navigate", json_pack("{ss}", "url", page));
    for (loaded = false; !loaded;)
        read_message();
}

const char *browser_evaluate(const char *expression)
{
    json_t *text = json_sprintf("Promise.resolve(%s).then(String)", expression);
    const json_t *result = call("Runtime.evaluate", json_pack("{so sb}", "expression", text, "awaitPromise", true));
    ck_assert_msg(!json_object_get(result, "exceptionDetails"), "%s: %.2000s", expression, json_dumps(result, 0));
    return text_of(json_object_get(result, "result"), "value");
}

int browser_requests(void)
{
    return requests;
}

int browser_complaints(void)
{
    return complaints;
}
