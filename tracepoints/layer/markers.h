/* Turns ggml's debug markers off while they would tell nothing new.
 *
 * The layer needs GGML_VK_DEBUG_MARKERS for the names of pipelines. But with it, newer builds also compose two labels
 * for each dispatch, which adds a third to their work on the host. ggml reads the variable once, into a flag that it
 * tests before each marker, and the layer swallows the labels, so the flag may change at any time.
 *
 * Where the flag is not found, the markers stay on. */
#ifndef TRACEPOINTS_LAYER_MARKERS_H
#define TRACEPOINTS_LAYER_MARKERS_H

#include <stdbool.h>

/* They are off while some thread has no use for them, and none needs them. */
enum marker_wish { MARKERS_ANY, MARKERS_OFF, MARKERS_ON, MARKER_WISHES };

/* Both are for the calling thread. */
void markers_wish(enum marker_wish wish);
enum marker_wish markers_wished(void);

/* For ggml's VkInstance, once it has set that up; NULL before it is destroyed. */
void markers_find(const void *instance);

/* They stay on from when a pipeline is made until ggml has named it. */
void markers_await_name(void);
void markers_note_name(void);

#endif
