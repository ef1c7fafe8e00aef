#ifndef EXAMPLES_BENCH_PEAKS_H
#define EXAMPLES_BENCH_PEAKS_H

#include "examples/bench/options.h"

/* Measures the device's limits and prints them. */
bool report_peaks(infer_device *device, enum format format);

#endif
