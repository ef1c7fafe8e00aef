/* A model's GGUF files, mapped into memory: one, or the parts of a split one. */
#ifndef MODEL_FILES_H
#define MODEL_FILES_H

#include "model/gguf.h"

/* Maps and parses one file. On failure there is nothing to close. */
infer_status file_open(const char *path, struct gguf *gguf);
void file_close(struct gguf *gguf);

/* Puts the path before the message of a failure, and returns the status. */
infer_status file_blame(const char *path, infer_status status);

struct files {
    struct gguf *parts; /* the first has the model's keys */
    size_t count;
};

/* Opens every part, and locates the tensors. Call files_close() whether it fails or not. */
infer_status files_open(struct files *files, const char *path);
void files_close(struct files *files);

/* NULL if no part has it. */
const struct gguf_tensor *files_find_tensor(const struct files *files, const char *name);

/* Hints about a tensor's pages: read them from disk now; they are not needed again. */
void file_fetch(const struct gguf_tensor *tensor);
void file_forget(const struct gguf_tensor *tensor);

#endif
