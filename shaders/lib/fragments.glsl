// The product of a 16x16 and a 16x8 matrix whose elements lie in known lanes, so that a kernel can make its operands
// in registers and work on the sums there. Vulkan leaves the layout open: probe_fragments.comp checks it.
//
// A team has 32 lanes: eight lines of four. With p for the pair 2 * PLACE and 2 * PLACE + 1, a lane holds:
//
//   left    four words of two halves   row LINE at k p and k p + 8, then the same of row LINE + 8
//   right   two words of two halves    column LINE at k p and k p + 8
//   sums    four floats                columns p of row LINE, then of row LINE + 8
//
// A sum does not depend on the order of k. So a lane may bring any four k, if the lanes at its PLACE bring the same.
#define LINE (LANE / 4)
#define PLACE (LANE % 4)

#if COOPERATIVE_MATRIX

#define UNROLL [[unroll]]
#define team_any subgroupAny
#define from_lane_xor subgroupShuffleXor

#define LeftFragment coopmat<float16_t, gl_ScopeSubgroup, 16, 16, gl_MatrixUseA>
#define RightFragment coopmat<float16_t, gl_ScopeSubgroup, 16, 8, gl_MatrixUseB>
#define SumFragment coopmat<float, gl_ScopeSubgroup, 16, 8, gl_MatrixUseAccumulator>

SumFragment multiply_add(uvec4 left, uvec2 right, SumFragment sums)
{
    LeftFragment a;
    RightFragment b;
    [[unroll]] for (int i = 0; i < 8; i++)
        a[i] = unpackFloat2x16(left[i / 2])[i % 2];
    [[unroll]] for (int i = 0; i < 4; i++)
        b[i] = unpackFloat2x16(right[i / 2])[i % 2];
    return coopMatMulAdd(a, b, sums);
}

#else

// The same through shared memory, so that a software driver can test the kernels. The whole workgroup makes each call.
#define UNROLL [[dont_unroll]]
#define team_any(condition) true
#define SumFragment vec4

shared uvec4 lefts[THREADS];
shared uvec2 rights[THREADS];

vec4 multiply_add(uvec4 left, uvec2 right, vec4 sums)
{
    barrier();
    lefts[THREAD] = left;
    rights[THREAD] = right;
    barrier();
    UNROLL for (uint place = 0; place < 4; place++) {
        uvec4 rows = lefts[THREAD - PLACE + place];
        mat2x4 columns = mat2x4(unpack_halves(rights[TEAM * LANES + 8 * PLACE + place]),
                                unpack_halves(rights[TEAM * LANES + 8 * PLACE + 4 + place]));
        sums += vec4(unpack_halves(rows.xy) * columns, unpack_halves(rows.zw) * columns);
    }
    return sums;
}

float from_lane_xor(float value, uint distance)
{
    barrier();
    rights[THREAD].x = floatBitsToUint(value);
    barrier();
    return uintBitsToFloat(rights[THREAD ^ distance].x);
}

#endif

vec4 sums_of(SumFragment sums)
{
    return vec4(sums[0], sums[1], sums[2], sums[3]);
}
