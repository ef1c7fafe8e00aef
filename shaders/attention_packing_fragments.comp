// Flash attention on fragments with a packed result, for few rows. The other kernels leave that code out by the
// preprocessor: with it there at all, NVIDIA's compiler makes a prompt's attention 3.4 times slower.
#version 450
#define BASIC 0
#define PACKING 1
#include "fragment_attention.glsl"
