/* Makes llama-server's calls, as its arguments say. S is a slot, and P a position.
 *
 *   slots=N     sets them up               cut=S,P    keeps so much of its cache    answer=S  frees it after an answer
 *   prompt=N    tokenizes one so long      copy=S,S   copies its cache              free=S    frees it without one
 *   take=S      gives it a task            sample=S   takes a token                 sleep=MS
 *   add=S,P,N,O so many tokens join the batch, the last O with logits               decode=RESULT
 */
#include "tests/fake_server/library.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { SLOTS = 4, BATCH = 256 };

static int32_t context;
static void *chains[SLOTS];
static int32_t positions[BATCH];
static const int32_t *sequences[BATCH];
static int8_t logits[BATCH];
static int32_t count;

static void add(int32_t slot, int32_t position, int32_t tokens, int32_t outputs)
{
    static const int32_t ids[SLOTS] = {0, 1, 2, 3};
    for (int32_t i = 0; i < tokens; i++, count++) {
        positions[count] = position + i;
        sequences[count] = &ids[slot];
        logits[count] = (int8_t)(i >= tokens - outputs);
    }
}

static bool is(const char *action, const char *word)
{
    return strncmp(action, word, strlen(word)) == 0;
}

static void obey(char *action)
{
    int32_t values[4] = {0};
    char *at = strchr(action, '=');
    for (size_t i = 0; i < 4 && at && *at; i++)
        values[i] = (int32_t)strtol(at + 1, &at, 10);
    int32_t slot = values[0];
    if (is(action, "slots=") || is(action, "take="))
        chains[slot % SLOTS] = llama_sampler_chain_init(true);
    if (is(action, "answer="))
        llama_detokenize(NULL, NULL, 1, NULL, 1, false, true);
    if (is(action, "slots=")) {
        for (int32_t i = 0; i < values[0]; i++)
            llama_set_sampler(&context, i, NULL);
    } else if (is(action, "take=") || is(action, "answer=") || is(action, "free=")) {
        llama_set_sampler(&context, slot, NULL);
    } else if (is(action, "prompt=")) {
        llama_tokenize(NULL, NULL, values[0], NULL, values[0], true, true);
    } else if (is(action, "cut=")) {
        llama_memory_seq_rm(&context, slot, values[1], -1);
    } else if (is(action, "copy=")) {
        llama_memory_seq_cp(&context, slot, values[1], -1, -1);
    } else if (is(action, "sample=")) {
        llama_sampler_accept(chains[slot], 0);
    } else if (is(action, "add=")) {
        add(slot, values[1], values[2], values[3]);
    } else if (is(action, "decode=")) {
        context = values[0];
        llama_decode(&context,
                     (struct llama_batch){count, .positions = positions, .sequences = sequences, .logits = logits});
        count = 0;
    } else if (is(action, "sleep=")) {
        usleep((useconds_t)values[0] * 1000);
    } else {
        abort();
    }
}

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++)
        obey(argv[i]);
    return EXIT_SUCCESS;
}
