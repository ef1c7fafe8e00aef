#include "analyzer/input/ctf/progress.h"

#include <stdio.h>
#include <unistd.h>

/* Less is read before anyone could see the line. */
enum { SMALLEST_BYTES = 2 << 20 };

/* The cursor is left at the line's start, so that a message writes over it. */
static void show(const struct progress *progress)
{
    fprintf(stderr, "reading %.0f MB: %u%%\033[K\r", (double)progress->total / 1e6, progress->percent);
}

void progress_start(struct progress *progress, uint64_t total_bytes)
{
    *progress = (struct progress){.total = total_bytes >= SMALLEST_BYTES && isatty(STDERR_FILENO) ? total_bytes : 0};
    if (progress->total)
        show(progress);
}

void progress_add(struct progress *progress, uint64_t bytes)
{
    progress->done += bytes;
    if (!progress->total || progress->done * 100 / progress->total == progress->percent)
        return;
    progress->percent = (unsigned)(progress->done * 100 / progress->total);
    show(progress);
}

void progress_stop(struct progress *progress)
{
    if (progress->total)
        fputs("\033[K", stderr);
    progress->total = 0;
}
