/* Which gaps between runs a user waited for. */
#include "analyzer/join/state.h"
#include "tests/support/main.h"
#include "tracepoints/base/support.h"

#include <stdlib.h>

/* A run is its phase's letter, then tokens/KV length/outputs/the gap in ms, and a mark: + if the gap is a wait, - if
 * not. `:` changes the label, and `?` skips a run. =N after the KV length is the true one. */
static const char *const examples[] = {
    "p16/16/1/0- d1/17/1/5+ d1/18/1/3000+",               /* a pause inside a request */
    "p16/16/1/0- d1/17/1/5+ d1/18/1/5+ d1/16/1/300-",     /* a cached prompt */
    "p16/16/1/0- d1/17/1/5+ : d1/17/1/300-",              /* a new label */
    "p16/16/1/0- d1/17/1/5+ : d1/18/1/300+",              /* a new label in the middle of an answer */
    "p16/16/1/0- d1/17/1/5+ : d1/18/1/3000-",             /* the same after idleness */
    "p16/16/1/0- d1/17/1/5+ p9/26/1/300- d1/27/1/5+",     /* the next turn of a chat */
    "p64/64/0/0- p64/128/0/3000+ p9/137/1/5+ p9/9/1/5-",  /* the chunks of a prompt */
    "p64/64/1/0- p9/73/1/3000-",                          /* a prefix that was evaluated in advance */
    "w1/1/1/0- d1/2/1/5-",                                /* after a warm-up */
    "p9/9/1/0- p50/50/1/5- d1/10/1/5+ d1/51/1/5+",        /* two sequences take turns */
    "d5/25/5/0- d5/27/5/5+",                              /* drafted tokens were rejected */
    "d1/0/1/0- d1/0/1/5+ d1/0/1/3000- d1/0/1/3000+",      /* no length is declared */
    "p16/256/1/0- d1/256/1/5+ d1/512/1/5+ d1/256/1/5-",   /* the layer's lengths are padded */
    "d1/256/1/0- d1/256/1/5+ d1/256/1/3000-",             /* a cached prompt under the layer */
    "d1/256=9/1/0- d1/256=10/1/5+ d1/256=11/1/3000+",     /* the shim tells a pause */
    "p8/256=8/1/0- d1/256=9/1/5+ d1/256=8/1/300-",        /* from a cached prompt */
    "d1/256=9/1/0- d2/256/2/5+ d1/256=11/1/5+",           /* a second sequence comes and goes */
    "p512/512/1/0- p512/512/1/5- p100/768/1/5+",          /* a repeated prompt, and its next chunk */
    "p16/256/1/0- p16/256/1/5- p500/512/1/5-",            /* separate prompts within the padding */
    "d0/256/0/0- u0/0/0/5+ u0/0/0/5+ d0/256/0/5+",        /* a token of three graphs */
    "u0/0/0/0- u0/0/0/5-",                                /* no model at all */
    "d1/17/1/0- ? d1/19/1/5+ ? d1/16/1/3000- ? p9/9/1/5-" /* runs are lost, or still to come */
};

START_TEST(a_gap_is_a_wait_only_inside_a_request)
{
    static const char *const phases[] = {['w'] = "warmup", ['p'] = "prefill", ['d'] = "decode", ['u'] = "unknown"};
    struct recent_run recent[RECENT_RUNS] = {0};
    struct run_timings_event event = {.run.label = ""};
    for (char *at = (char *)examples[_i]; *at; at += *at == ' ') {
        const char *word = at++;
        if (*word == ':')
            event.run.label = "another";
        event.run.run += *word != ':';
        if (strchr(":?", *word))
            continue;
        event.run.phase = phases[(int)*word];
        event.run.tokens = (uint32_t)strtoul(at, &at, 10);
        event.run.kv = (uint32_t)strtoul(at + 1, &at, 10);
        event.sequence_length = *at == '=' ? (uint32_t)strtoul(at + 1, &at, 10) : 0;
        event.run.outputs = (uint32_t)strtoul(at + 1, &at, 10);
        event.gap_ns = strtoull(at + 1, &at, 10) * 1000000;
        ck_assert_msg(waits_add(recent, &event) == (*at++ == '+' ? event.gap_ns : 0), "wrong at %s", word);
    }
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("waits");
    tcase_add_loop_test(add_case(suite, "waits"), a_gap_is_a_wait_only_inside_a_request, 0, LENGTH_OF(examples));
    return suite;
}
