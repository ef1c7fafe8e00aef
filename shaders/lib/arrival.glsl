// Lets the last of several workgroups finish what they began, which saves a dispatch and a barrier.
// No workgroup waits for another, so their order does not matter.

// For what they hand over.
layout(buffer_reference, std430, buffer_reference_align = 4) coherent buffer SharedFloats { float at[]; };
layout(buffer_reference, std430, buffer_reference_align = 16) coherent buffer SharedQuads { vec4 at[]; };

shared uint arrivals;

// Counter number `task` is zero before the first arrives, and again after the last.
bool arrived_last(uint64_t counters, uint task, uint groups)
{
    memoryBarrierBuffer();
    barrier();
    if (THREAD == 0) {
        arrivals = atomicAdd(U32(counters).at[task], 1);
        if (arrivals == groups - 1)
            atomicExchange(U32(counters).at[task], 0);
        memoryBarrierBuffer();
    }
    barrier();
    return arrivals == groups - 1;
}
