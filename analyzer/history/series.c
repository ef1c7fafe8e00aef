#include "analyzer/history/series.h"

#include "analyzer/history/archive.h"

static struct latency latency_of(const struct tally *tally)
{
    const struct histogram *times = &tally->times;
    return (struct latency){times->count, histogram_percentile(times, 50), histogram_percentile(times, 99)};
}

static void fill_point(struct history_point *point, struct tallies *tallies)
{
    for (enum phase phase = 0; phase < PHASE_COUNT; phase++) {
        const struct tally *runs = tally_of(tallies, "runs", phase_names[phase]);
        point->phases[phase].runs = latency_of(runs);
        point->phases[phase].elapsed_ns = runs->sums[0];
        point->phases[phase].tokens = runs->sums[1];
    }
    point->first_token = latency_of(tally_of(tallies, "latency", latency_names[REQUEST_FIRST_TOKEN]));
    point->token_gap = latency_of(tally_of(tallies, "latency", latency_names[REQUEST_TOKEN_GAP]));
    point->lost_runs = tally_of(tallies, "loss", "")->sums[0];
}

/* Points never overlap, so one takes every record that begins within it. */
static GArray *make_points(struct archive *archive, size_t most)
{
    GArray *points = g_array_new(false, false, sizeof(struct history_point));
    g_autoptr(GArray) listed = archive_list(archive, RECORD_WORK);
    struct range extent = archive_extent(listed);
    uint64_t least_ns = (extent.end - extent.first) / MAX(most, 1);
    for (guint i = 0; i < listed->len;) {
        struct history_point point = {.start_ns = (uint64_t)LISTED(listed, i)->since * SECOND_NS};
        struct record *record = record_create(0, 0);
        do {
            archive_load(archive, LISTED(listed, i), record);
            point.end_ns = max_u64(point.end_ns, (uint64_t)LISTED(listed, i)->until * SECOND_NS);
        } while (++i < listed->len &&
                 (uint64_t)LISTED(listed, i)->since * SECOND_NS < max_u64(point.end_ns, point.start_ns + least_ns));
        fill_point(&point, record->tallies);
        record_free(record);
        g_array_append_val(points, point);
    }
    return points;
}

GArray *history_series(const char *dir, struct selection selection, size_t most)
{
    struct archive archive;
    struct diagnostics diagnostics = {0};
    GArray *points = archive_open(&archive, dir, &selection, &diagnostics) ? make_points(&archive, most) : NULL;
    if (!archive_close(&archive))
        g_clear_pointer(&points, g_array_unref);
    diagnostics_clear(&diagnostics);
    return points;
}
