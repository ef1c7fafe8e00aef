/* Times runs of many sequences, without a scheduler or a sampler. INFER_PERF_LOGGER shows their steps.
 *
 *   bench-batches MODEL f16|q8_0 DECODES,LEAST,MOST[,CHUNK,POSITION]...
 *
 * A run has so many decodes at depths spread evenly from LEAST to MOST, and a chunk of a prompt from that position. */
#include "base/util.h"
#include "model/batch.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SPANS = 64, TOKENS = 512, RUNS = 21, MAX_LOADS = 64 };

struct load {
    uint32_t decodes, least, depth, chunk, position;
};

static void check(infer_status status)
{
    if (status != INFER_OK) {
        fprintf(stderr, "bench-batches: %s\n", infer_last_error());
        exit(1);
    }
}

static uint32_t next_number(char **list)
{
    return *list ? (uint32_t)strtoul(strsep(list, ","), NULL, 10) : 0;
}

static uint32_t pages_for(uint32_t tokens)
{
    return (uint32_t)div_up(tokens, PAGE_TOKENS);
}

static int compare_times(const void *a, const void *b)
{
    return (*(const uint64_t *)a > *(const uint64_t *)b) - (*(const uint64_t *)a < *(const uint64_t *)b);
}

static void measure(struct batcher *batcher, struct load load, const uint32_t *pages)
{
    static infer_token tokens[TOKENS];
    for (infer_token i = 0; i < TOKENS; i++)
        tokens[i] = i;
    struct span spans[SPANS + 1];
    uint32_t count = 0;
    for (; count < load.decodes; count++, pages += pages_for(load.depth + 1)) {
        uint32_t depth = load.depth - (load.depth - load.least) * (count * 37 % load.decodes) / load.decodes;
        spans[count] = (struct span){tokens + count, 1, depth, pages, true, {1, count}, count};
    }
    if (load.chunk)
        spans[count++] = (struct span){tokens, load.chunk, load.position, pages, true, {1, 0}, SPANS - 1};

    uint64_t times[RUNS];
    for (int run = 0; run < RUNS; run++) {
        const struct candidates *rows;
        uint64_t start = now_ns();
        check(batcher_run(batcher, spans, count, load.chunk ? INFER_PHASE_MIXED : INFER_PHASE_DECODE, &rows));
        times[run] = now_ns() - start;
    }
    qsort(times, RUNS, sizeof *times, compare_times);
    uint64_t median = times[RUNS / 2];
    printf("%2u decodes at %5u to %5u, %3u prompt tokens at %5u: %7.3f ms, %6.0f tokens/s\n", load.decodes, load.least,
           load.depth, load.chunk, load.position, (double)median / 1e6,
           (load.decodes + load.chunk) * 1e9 / (double)median);
    fflush(stdout);
}

int main(int argc, char **argv)
{
    if (argc < 4 || argc > 3 + MAX_LOADS) {
        fputs("Usage: bench-batches MODEL f16|q8_0 DECODES,LEAST,MOST[,CHUNK,POSITION]...\n", stderr);
        return 2;
    }
    struct load loads[MAX_LOADS];
    struct batcher_options options = {.tokens = TOKENS, .spans = SPANS, .longest = 8192};
    options.cache_type = strcmp(argv[2], "q8_0") == 0 ? INFER_TYPE_Q8_0 : INFER_TYPE_F16;
    for (int i = 3; i < argc; i++) {
        struct load *load = &loads[i - 3];
        uint32_t decodes = next_number(&argv[i]);
        load->decodes = MIN(decodes, SPANS);
        uint32_t least = next_number(&argv[i]);
        load->depth = next_number(&argv[i]);
        load->least = MIN(least, load->depth);
        load->chunk = next_number(&argv[i]);
        load->position = next_number(&argv[i]);
        options.longest = MAX(options.longest, MAX(load->depth + 1, load->position + load->chunk));
        options.pages =
            MAX(options.pages, load->decodes * pages_for(load->depth + 1) + pages_for(load->position + load->chunk));
    }
    options.pages = MAX(options.pages, pages_for(options.longest));
    uint32_t *pages = calloc(options.pages, sizeof *pages);
    if (!pages)
        return 1;
    /* Scattered, as in a server that has run for a while. */
    for (uint32_t i = 0; i < options.pages; i++) {
        uint32_t other = scramble(i) % (i + 1);
        pages[i] = pages[other];
        pages[other] = i;
    }

    infer_device *device;
    infer_model *model;
    struct batcher *batcher;
    check(infer_device_open(NULL, &device));
    check(infer_model_load(device, argv[1], NULL, &model));
    check(batcher_create(model, &options, &batcher));
    for (int i = 3; i < argc; i++)
        measure(batcher, loads[i - 3], pages);
    batcher_free(batcher);
    infer_model_free(model);
    infer_device_close(device);
    free(pages);
    return 0;
}
