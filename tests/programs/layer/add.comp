#version 450
// Each invocation changes one number in a way that depends on the order of dispatches.
layout(local_size_x = 8) in;
layout(constant_id = 0) const uint FACTOR = 1;
layout(binding = 0) buffer Numbers { uint numbers[]; };
#if defined(full) // it takes all the push constants that there are
layout(constant_id = 1) const uint WORDS = 32;
layout(push_constant) uniform Arguments { uint words[WORDS]; };
#define first 0
#define term (words[0] + 3 * words[1] + words[WORDS - 2] + words[WORDS - 1])
#elif defined(bare)
const uint first = 0, term = 11;
#else
layout(push_constant) uniform Arguments { uint first; uint term; };
#endif

void main()
{
    uint i = first + gl_GlobalInvocationID.y * gl_NumWorkGroups.x * 8 + gl_GlobalInvocationID.x;
    numbers[i] = numbers[i] * FACTOR + term;
}
