// Flash attention on fragments, with all that it can do: Q8_0, wide heads, sinks and a packed result.
#version 450
#define BASIC 0
#include "fragment_attention.glsl"
