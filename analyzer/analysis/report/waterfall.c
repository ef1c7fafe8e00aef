#include "analyzer/analysis/report/waterfall.h"

#include <stdlib.h>

static void show_latest(struct waterfall *waterfall)
{
    waterfall->count = min_u64(waterfall->added, WATERFALL_REQUESTS);
    memcpy(waterfall->shown, waterfall->latest, sizeof waterfall->shown);
}

void waterfall_add(struct waterfall *waterfall, const struct joined_request *joined)
{
    struct request request = request_keep(joined);
    waterfall->latest[waterfall->added++ % WATERFALL_REQUESTS] = request;
    if (request.delay_ns >= waterfall->largest_delay_ns) {
        waterfall->largest_delay_ns = request.delay_ns;
        waterfall->show_at = max_u64(waterfall->added + WATERFALL_REQUESTS / 2, WATERFALL_REQUESTS);
    }
    if (waterfall->added == waterfall->show_at)
        show_latest(waterfall);
}

static int compare_starts(const void *a, const void *b)
{
    return COMPARE(((const struct request *)a)->figures.started_ns, ((const struct request *)b)->figures.started_ns);
}

void waterfall_finish(struct waterfall *waterfall)
{
    if (waterfall->added < waterfall->show_at)
        show_latest(waterfall);
    qsort(waterfall->shown, waterfall->count, sizeof *waterfall->shown, compare_starts);
}
