/* Finding the function of libllama's that a wrapper stands in front of. `own` is the wrapper. */
#ifndef TRACEPOINTS_SHIM_BINDING_H
#define TRACEPOINTS_SHIM_BINDING_H

#include <stdint.h>

/* Zeroed, it is ready. It holds for one caller, until bindings_review() finds that a library was unloaded. */
struct binding {
    void *real;
    const void *caller;
    uint64_t unloads;
};

/* NULL where there is none. */
void *find_real(const char *name, const void *caller, const void *own);

/* It takes a lock of the dynamic linker's, which a forked child may find held: not for each token. */
void bindings_review(void);

/* Aborts where there is none, as the dynamic linker would have. */
void *bind_real(struct binding *binding, const char *name, const void *caller, const void *own);

#endif
