/* Finds the real function of libllama behind one of the shim's wrappers. `own` is the wrapper. */
#ifndef TRACEPOINTS_SHIM_INTERPOSE_H
#define TRACEPOINTS_SHIM_INTERPOSE_H

#include <stdint.h>

/* A cached look-up. It holds for one caller, until bindings_check_unloads() finds that a library was unloaded. */
struct binding {
    void *real;
    const void *caller;
    uint64_t unloads;
};

/* NULL where there is none. */
void *find_real(const char *name, const void *caller, const void *own);

/* Do not call it for each token: it takes the dynamic linker's lock, which a forked child may find held. */
void bindings_check_unloads(void);

/* Aborts where there is none, as the dynamic linker would have. */
void *bind_real(struct binding *binding, const char *name, const void *caller, const void *own);

#endif
