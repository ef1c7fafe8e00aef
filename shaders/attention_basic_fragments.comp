// Flash attention on fragments for F16 heads of up to 128 elements. The code for the rest is left out by the
// preprocessor: with it switched off only by constants, NVIDIA's compiler has made prompts' attention 3.6 times slower.
#version 450
#define BASIC 1
#include "fragment_attention.glsl"
