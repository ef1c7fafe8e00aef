/* Which of a file's tensors has which role. */
#ifndef MODEL_LAYOUT_H
#define MODEL_LAYOUT_H

#include "model/config.h"

/* NULL for a role that is not filled. */
struct tensor_set {
    const struct gguf_tensor *of[ROLE_COUNT];
};

struct layout {
    struct tensor_set shared;
    struct tensor_set *layers;
};

/* Fails if a tensor is missing, has the wrong shape or type, or has no role. Call layout_release()
 * whether it fails or not. */
infer_status layout_find(const struct files *files, const struct config *config, struct layout *layout);
void layout_release(struct layout *layout);

#endif
