/* Plan descriptions made by hand, for tests of what reads them. */
#ifndef TESTS_SUPPORT_TRACE_PLANS_H
#define TESTS_SUPPORT_TRACE_PLANS_H

#include "tracepoints/schema/desc.h"

/* Each letter of `layout` is a step, and step i computes 256 * (i + 1) floats from an input of as many:
 *
 *   s   a SCALE after a barrier       |   ends a submit
 *   o   a SCALE with no barrier       /   ends a segment; they are vulkan, cpu, vulkan...
 *   v   a view
 */
void sketch_plan(const char *layout, struct plan_desc *desc);

#endif
