#include "analyzer/history/read.h"

#include "analyzer/analysis/changes/changes.h"
#include "analyzer/analysis/diff/intervals.h"
#include "analyzer/analysis/report/report.h"
#include "analyzer/base/message.h"
#include "analyzer/history/archive.h"
#include "analyzer/history/totals.h"

char *history_folder(const char *input)
{
    g_autofree char *name = g_path_get_basename(input);
    g_autofree char *inside = g_build_filename(input, HISTORY_FILE, NULL);
    if (g_file_test(inside, G_FILE_TEST_IS_REGULAR))
        return g_strdup(input);
    return strcmp(name, HISTORY_FILE) == 0 && g_file_test(input, G_FILE_TEST_IS_REGULAR) ? g_path_get_dirname(input)
                                                                                         : NULL;
}

/* Where one set of settings is wanted, it is that of the latest runs, or after a given time of the earliest. */
static void choose_settings(struct archive *archive, const GArray *listed, bool earliest)
{
    for (guint i = 0; i < listed->len; i++) {
        const struct stored_record *stored = LISTED(listed, earliest ? i : listed->len - 1 - i);
        const struct context_summary *source = archive_source(archive, stored);
        if (source && stored->runs && !settings_filter_takes(archive->selection.one_set, source->event.settings))
            g_hash_table_remove(archive->sources, &stored->source);
    }
}

static int compare_sources(const void *a, const void *b)
{
    return COMPARE(((const struct stored_record *)a)->source, ((const struct stored_record *)b)->source);
}

static unsigned stored_groupings(unsigned groupings)
{
    unsigned stored = 0;
    for (enum grouping by = 0; by < GROUPING_COUNT; by++)
        stored |= groupings >> by & 1 ? 1U << finer_grouping(by) : 0;
    return stored;
}

/* Sums each source's records, and adds that to the readers. */
static bool read_totals(struct archive *archive, const GArray *listed, const struct history_readers *readers,
                        bool with_rows)
{
    g_autoptr(GArray) sorted = g_array_copy((GArray *)listed);
    g_array_sort(sorted, compare_sources);
    unsigned groupings = stored_groupings(readers->summary->profile->groupings) | (readers->stacks ? 1U << BY_NODE : 0);
    bool ok = true;
    for (guint first = 0, end = 0; ok && first < sorted->len; first = end) {
        struct record *record = record_create(with_rows << RECORD_PROFILE, groupings);
        for (; end < sorted->len && LISTED(sorted, end)->source == LISTED(sorted, first)->source; end++)
            archive_load(archive, LISTED(sorted, end), record);
        ok = totals_add(readers, record, archive_source(archive, LISTED(sorted, first)), &archive->selection,
                        archive->diagnostics);
        record_free(record);
    }
    return ok;
}

/* A cell with no runs is passed over. */
static void keep_if_selected(struct work_cell *cell, const struct selection *selection)
{
    if (selection->phases && !(selection->phases >> cell->class.phase & 1))
        memset(cell->sums, 0, sizeof cell->sums);
}

static void give_interval(const struct history_readers *readers, const struct work_interval *interval)
{
    if (readers->diff)
        diff_intervals_add(readers->diff, interval);
    if (readers->changes)
        changes_add(readers->changes, interval);
}

static void read_intervals(struct archive *archive, const GArray *listed, const struct history_readers *readers)
{
    for (guint i = 0; i < listed->len; i++) {
        const struct stored_record *stored = LISTED(listed, i);
        if (!stored->runs)
            continue;
        struct record *record = record_create(readers->report ? 0 : 1U << RECORD_WORK, 0);
        archive_load(archive, stored, record);
        struct work_interval interval = {stored->id, archive_source(archive, stored),
                                         (uint64_t)stored->since * SECOND_NS, (uint64_t)stored->until * SECOND_NS,
                                         .work = record->work};
        for (enum phase phase = 0; phase < PHASE_COUNT; phase++) {
            const struct tally *runs = tally_of(record->tallies, "runs", phase_names[phase]);
            interval.gpu[phase] = tally_gpu_use(tally_of(record->tallies, "gpu", phase_names[phase]));
            if (readers->report && selection_has_phase(&archive->selection, phase_names[phase]))
                report_add_interval(readers->report, phase, interval.since_ns, &runs->times, runs->sums[0]);
        }
        for (guint cell = record->work ? record->work->cells->len : 0; cell--;)
            keep_if_selected(record->work->cells->pdata[cell], &archive->selection);
        if (record->work)
            give_interval(readers, &interval);
        record_free(record);
    }
}

static void reload(void *user, int64_t id, struct work *work)
{
    struct record *record = record_create(1U << RECORD_WORK, 0);
    database_load(&((struct archive *)user)->sql, id, RECORD_WORK, record);
    work_merge(work, record->work);
    record_free(record);
}

/* A bound may fall inside an interval. The user is told where that adds much to what was asked for. */
static void warn_of_extent(const struct archive *archive, struct range extent)
{
    const struct selection *selection = &archive->selection;
    struct range asked = {selection->since.kind ? max_u64(selection->since.ns, extent.first) : extent.first,
                          selection->until.kind ? min_u64(selection->until.ns, extent.end) : extent.end};
    if (asked.first > extent.first || asked.end < extent.end)
        diagnostics_warn(archive->diagnostics,
                         "a history has whole intervals, so the figures are from %.19s to %.19s UTC",
                         clock_text(extent.first).text, clock_text(extent.end).text);
}

static bool read_archive(struct archive *archive, const struct history_readers *readers)
{
    bool with_rows = !readers->diff && !readers->changes;
    enum record_kind kind = with_rows ? RECORD_PROFILE : RECORD_WORK;
    if (readers->summary->profile->groupings >> BY_LABEL & 1)
        return FAILED("a history keeps no labels: choose another --by");
    g_autoptr(GArray) all = archive_list(archive, kind);
    choose_settings(archive, all, readers->diff && readers->diff->is_after);
    g_autoptr(GArray) listed = archive_list(archive, kind);
    struct range extent = archive_extent(listed);
    if (!read_totals(archive, listed, readers, with_rows))
        return false;
    if (!listed->len)
        return true;
    warn_of_extent(archive, extent);
    archive->selection.since = (struct moment){MOMENT_ABSOLUTE, extent.first};
    archive->selection.until = (struct moment){MOMENT_ABSOLUTE, extent.end};
    g_autoptr(GArray) intervals = archive_list(archive, RECORD_WORK);
    if (readers->report || !with_rows)
        read_intervals(archive, intervals, readers);
    if (readers->changes)
        changes_finish(readers->changes, reload, archive);
    return true;
}

bool history_read(const char *dir, struct selection *selection, const struct history_readers *readers,
                  struct diagnostics *diagnostics)
{
    struct archive archive;
    bool ok = archive_open(&archive, dir, selection, diagnostics) && read_archive(&archive, readers);
    return archive_close(&archive) && ok;
}

bool history_interval_at(const char *dir, struct selection selection, struct moment *moment, struct range *interval)
{
    struct archive archive;
    struct diagnostics diagnostics = {0};
    selection.since = *moment;
    bool ok = archive_open(&archive, dir, &selection, &diagnostics);
    if (ok) {
        *moment = selection.since;
        archive.selection.until = (struct moment){MOMENT_ABSOLUTE, figure_add(moment->ns, 1)};
        g_autoptr(GArray) listed = archive_list(&archive, RECORD_WORK);
        *interval = listed->len ? archive_extent(listed) : (struct range){moment->ns, moment->ns};
    }
    return archive_close(&archive) && ok;
}
