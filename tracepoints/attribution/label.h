/* What reports call a step: its name, members, type, role and shape. */
#ifndef TRACEPOINTS_ATTRIBUTION_LABEL_H
#define TRACEPOINTS_ATTRIBUTION_LABEL_H

#include "tracepoints/schema/desc.h"

enum { LABEL_TEXT_MAX = 256 };

/* A split of a graph on a backend that tells only its time. It is a step of several members that is no fusion,
 * or else one opaque node, whose size counts the split's.
 */
#define SPLIT_OP "SPLIT"

/* The time before a submit in which a GPU waits for the host. A segment of these fills the gaps in the next one. */
#define LAUNCH_OP "LAUNCH"

/* Text that is cut short where it does not fit. */
struct label_text {
    size_t length;
    char text[LABEL_TEXT_MAX];
};

struct label_storage {
    struct label_text members, type, role, shape, tensor;
};

/* The label points into `desc` and `storage`. It does not depend on the KV length. */
struct step_label step_label(const struct plan_desc *desc, const struct desc_step *step,
                             const struct run_lengths *lengths, struct label_storage *storage);

/* The step's fusion, op or kind of transfer. */
const char *step_name(const struct plan_desc *desc, const struct desc_step *step);

#endif
