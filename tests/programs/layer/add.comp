#version 450
// Each invocation changes one number in a way that depends on the order of dispatches.
layout(local_size_x = 8) in;
layout(constant_id = 0) const uint FACTOR = 1;
layout(binding = 0) buffer Numbers { uint numbers[]; };
layout(push_constant) uniform Arguments { uint first; uint term; };

void main()
{
    uint i = first + gl_GlobalInvocationID.y * gl_NumWorkGroups.x * 8 + gl_GlobalInvocationID.x;
    numbers[i] = numbers[i] * FACTOR + term;
}
