// Flash attention on fragments for F16 heads of up to 128 elements, with no code for the rest.
#version 450
#define BASIC 1
#define PACKING 0
#include "fragment_attention.glsl"
