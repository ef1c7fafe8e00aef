/* One refresh of `top`: as text, or on a screen. */
#ifndef ANALYZER_OUTPUT_TOP_H
#define ANALYZER_OUTPUT_TOP_H

#include "analyzer/analysis/activity.h"

/* The most that a frame may take. */
struct frame_size {
    size_t width;
    size_t contexts;
    size_t ops;
};

void frame_print(const struct activity *activity, const struct diagnostics *diagnostics, FILE *out,
                 struct frame_size size);

/* False where there is no terminal to draw on. The others need it to be open. */
bool screen_open(void);
void screen_close(void);
/* `activity` is NULL before the first frame. */
void screen_draw(const struct activity *activity, const struct diagnostics *diagnostics);
/* Waits so long for a key, and draws again if the screen is resized. False where the user quits or has gone. */
bool screen_wait(int ms, const struct activity *activity, const struct diagnostics *diagnostics);

#endif
