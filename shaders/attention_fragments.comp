// Flash attention on fragments, also for Q8_0, wide heads and sinks.
#version 450
#define BASIC 0
#define PACKING 0
#include "fragment_attention.glsl"
