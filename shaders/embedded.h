/* The SPIR-V that the build compiled. */
#ifndef SHADERS_EMBEDDED_H
#define SHADERS_EMBEDDED_H

#include <stddef.h>
#include <stdint.h>

struct embedded_shader {
    const char *name; /* NAME.FORM or NAME.FORM.clock; see build.mk */
    const uint32_t *code;
    size_t size;
};

/* Ends with a NULL name. */
extern const struct embedded_shader embedded_shaders[];

#endif
