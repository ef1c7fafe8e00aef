/* The CPU backend. */
#ifndef CPU_CPU_H
#define CPU_CPU_H

#include "plan/backend.h"

/* Cheap: every context opens one. An executor starts its threads when it first needs them. */
infer_status cpu_device_open(infer_device **device);

#endif
