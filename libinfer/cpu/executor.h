/* What the CPU backend's device and executor share. */
#ifndef CPU_EXECUTOR_H
#define CPU_EXECUTOR_H

#include "cpu/vector.h"
#include "plan/backend.h"

struct cpu_device {
    infer_device base;
    const struct vector_ops *vector;
};

infer_status cpu_executor_create(infer_device *device, const struct executor_options *options,
                                 struct executor **executor);

#endif
