// Lets the last of several workgroups finish what they began, which saves a dispatch and a barrier.
// No workgroup waits for another, so their order does not matter.

// For what they hand over.
layout(buffer_reference, std430, buffer_reference_align = 4) coherent buffer SharedFloats { float at[]; };
layout(buffer_reference, std430, buffer_reference_align = 16) coherent buffer SharedQuads { vec4 at[]; };

shared uint arrivals;

// Cooperative matrices bring the Vulkan memory model, in which the device's scope is optional.
#if COOPERATIVE_MATRIX
#define ALL_GROUPS gl_ScopeQueueFamily
#else
#define ALL_GROUPS gl_ScopeDevice
#endif

void hand_over_in_group()
{
    controlBarrier(gl_ScopeWorkgroup, gl_ScopeWorkgroup, gl_StorageSemanticsBuffer | gl_StorageSemanticsShared,
                   gl_SemanticsAcquireRelease);
}

// Counter number `task` is zero before the first arrives, and again after the last.
//
// Each link releases and acquires buffer memory: from a workgroup's threads to its first, through the counter to the
// first of the last workgroup, and from there to its other threads. barrier() alone orders only shared memory.
bool arrived_last(uint64_t counters, uint task, uint groups)
{
    hand_over_in_group();
    if (THREAD == 0) {
        arrivals =
            atomicAdd(U32(counters).at[task], 1u, ALL_GROUPS, gl_StorageSemanticsBuffer, gl_SemanticsAcquireRelease);
        if (arrivals == groups - 1)
            atomicStore(U32(counters).at[task], 0u, ALL_GROUPS, 0, gl_SemanticsRelaxed);
    }
    hand_over_in_group();
    return arrivals == groups - 1;
}
