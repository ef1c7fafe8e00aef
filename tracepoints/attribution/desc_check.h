/* Checks a plan's description, and gives each node its op's rule. */
#ifndef TRACEPOINTS_ATTRIBUTION_DESC_CHECK_H
#define TRACEPOINTS_ATTRIBUTION_DESC_CHECK_H

#include "tracepoints/schema/desc.h"

/* Completes a description. Returns what is wrong with it, or NULL; the rest of the library trusts it then. */
const char *desc_check(struct plan_desc *desc);

#endif
