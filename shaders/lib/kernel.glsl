// What every kernel starts with. Define ARGS, its struct in args.h, first.
#extension GL_EXT_buffer_reference : require
#extension GL_EXT_control_flow_attributes : require
#extension GL_EXT_shader_16bit_storage : require
#extension GL_EXT_shader_explicit_arithmetic_types_int64 : require
#extension GL_KHR_memory_scope_semantics : require
#if CLOCK
#extension GL_EXT_shader_realtime_clock : require
#endif
#if SUBGROUPS
#extension GL_KHR_shader_subgroup_arithmetic : require
#extension GL_KHR_shader_subgroup_shuffle : require
#extension GL_KHR_shader_subgroup_vote : require
#endif
#if INTEGER_DOT
#extension GL_EXT_integer_dot_product : require
#endif
#if HALF_ARITHMETIC
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#endif
#if COOPERATIVE_MATRIX
#extension GL_EXT_spirv_intrinsics : require
#extension GL_KHR_cooperative_matrix : require
// RoundingModeRTE, for halves.
spirv_execution_mode(capabilities = [4467], 4462, 16);
#endif

#include "args.glsl" // args.h, as the build rewrites it for GLSL

layout(local_size_x_id = 0) in;
layout(constant_id = 0) const uint THREADS = 64;
// A team is a subgroup of the size that the pipeline asked for, or else just so many neighbours.
layout(constant_id = 1) const uint LANES = 32;
const uint TEAMS = THREADS / LANES;
// A constant, since even an end stamp that is branched around slows a mat-vec by 2%.
layout(constant_id = 23) const bool END_STAMP = false;
// Two bits for each size of the kernel: the infer_length that it follows.
layout(constant_id = 24) const uint FOLLOWS = 0;

// With the clock: the workgroup that reads it, which is the first or the last. See only_stamps().
layout(constant_id = 25) const uint STAMPER = 0;

layout(push_constant) uniform Push { ARGS args; };

#define ARRAY(name, type, alignment) \
    layout(buffer_reference, std430, buffer_reference_align = alignment) buffer name { type at[]; }; \
    layout(buffer_reference, std430, buffer_reference_align = alignment) readonly buffer Const##name { type at[]; }
ARRAY(F16, float16_t, 2);
ARRAY(U16, uint16_t, 2);
ARRAY(F32, float, 4);
ARRAY(U32, uint, 4);
ARRAY(U32x2, uvec2, 8);
ARRAY(F32x4, vec4, 16);
ARRAY(U32x4, uvec4, 16);

// GGUF's type ids.
const uint TYPE_F32 = 0, TYPE_F16 = 1, TYPE_Q8_0 = 8, TYPE_BF16 = 30;

const float LOWEST = -3.0e38;

#if SUBGROUPS
#define LANE gl_SubgroupInvocationID
#define TEAM gl_SubgroupID
#else
#define LANE (gl_LocalInvocationIndex % LANES)
#define TEAM (gl_LocalInvocationIndex / LANES)
#endif
#define THREAD (TEAM * LANES + LANE)

// Grids are one line of workgroups, folded only to stay within the device's limit. The fold's width is fixed, since
// reading gl_NumWorkGroups delays an H200's kernels by 0.3 us. With the clock, there is an extra one.
// It is there in a run that takes no stamps too, since reading from the arguments whether it is costs 0.1 us.
#define GROUP (gl_WorkGroupID.y * FOLD_GROUPS + gl_WorkGroupID.x - (STAMPER == 0 ? CLOCK : 0))
#define IS_STAMPER (CLOCK != 0 && GROUP == (STAMPER == 0 ? ~0u : STAMPER))

uint div_up(uint value, uint unit)
{
    return (value + unit - 1) / unit;
}

uint extent_in(uint64_t lengths, uint size, uint capacity)
{
    uint follows = FOLLOWS >> 2 * size & 3;
    return follows == 0 ? capacity : ConstU32(lengths).at[follows];
}

// How much of the kernel's size number `size` this run uses.
uint extent(uint size, uint capacity)
{
    return extent_in(args.head.run, size, capacity);
}

uvec4 extents(uint ne[4])
{
    return uvec4(extent(0, ne[0]), extent(1, ne[1]), extent(2, ne[2]), extent(3, ne[3]));
}

void stamp(uint64_t block, uint which)
{
#if CLOCK
    if (gl_LocalInvocationIndex == 0 && args.head.stamp != 0)
        U32x2(block).at[2 + 2 * args.head.stamp + which] = clockRealtime2x32EXT();
#endif
}

// Reading the clock stalls a subgroup, and a short kernel is as slow as its slowest one. So the start
// is read by a workgroup that has nothing else to do, and for which this is true.
bool only_stamps()
{
    if (!IS_STAMPER)
        return false;
    stamp(args.head.run, 0);
    return true;
}

// `last` is true in the workgroup that should finish last.
void stamp_end(bool last)
{
    if (END_STAMP && last)
        stamp(args.head.run, 1);
}

// Row number `row` of a tensor with those extents, as indices of dimensions 1 to 3.
uvec3 unflatten(uint row, uvec4 ne)
{
    return uvec3(row % ne.y, row / ne.y % ne.z, row / ne.y / ne.z);
}

uint dense_row(uvec3 i, uint ne[4])
{
    return (i.z * ne[2] + i.y) * ne[1] + i.x;
}

uint64_t row_address(rows tensor, uvec3 i, uint element_bytes)
{
    uint index = i.x * tensor.nb[0] + i.y * tensor.nb[1] + i.z * tensor.nb[2];
    return packUint2x32(uvec2(tensor.low, tensor.high)) + uint64_t(index) * element_bytes;
}

uint bytes_of(uint type)
{
    return type == TYPE_F32 ? 4 : 2;
}

vec4 unpack_halves(uvec2 words)
{
    return vec4(unpackHalf2x16(words.x), unpackHalf2x16(words.y));
}

// Vulkan lets a conversion round either way. Truncation would bias every activation, key and value.
float nearest_half(float value)
{
    uint bits = floatBitsToUint(value);
    bool normal = abs(value) >= 6.103515625e-5 && abs(value) < 65536.0;
    return normal ? uintBitsToFloat((bits + 0xfff + (bits >> 13 & 1)) & ~0x1fffu) : value;
}

uvec2 pack_halves(vec4 values)
{
#if COOPERATIVE_MATRIX
    return uvec2(packFloat2x16(f16vec2(values.xy)), packFloat2x16(f16vec2(values.zw)));
#else
    [[unroll]] for (uint i = 0; i < 4; i++)
        values[i] = nearest_half(values[i]);
    return uvec2(packHalf2x16(values.xy), packHalf2x16(values.zw));
#endif
}

// Saturating keeps one outlier from turning a whole column into NaN.
uvec2 saturated_halves(vec4 values)
{
    return pack_halves(mix(clamp(values, -65504.0, 65504.0), values, isnan(values)));
}

float load(uint type, uint64_t data, uint index)
{
    if (type == TYPE_F16)
        return float(ConstF16(data).at[index]);
    if (type == TYPE_BF16)
        return uintBitsToFloat(uint(ConstU16(data).at[index]) << 16);
    return ConstF32(data).at[index];
}

void store(uint type, uint64_t data, uint index, float value)
{
    if (type == TYPE_F16)
        F16(data).at[index] = float16_t(nearest_half(value));
    else
        F32(data).at[index] = value;
}

// Elements `index` to `index + 3` of an F32 row of `count`, with zeros past its end. A `wide` row is
// aligned to 16 bytes and has whole quads.
vec4 load_quad(bool wide, uint64_t data, uint index, uint count)
{
    if (wide)
        return ConstF32x4(data).at[index / 4];
    vec4 quad = vec4(0);
    [[unroll]] for (uint i = 0; i < 4; i++)
        if (index + i < count)
            quad[i] = ConstF32(data).at[index + i];
    return quad;
}

void store_quad(bool wide, uint64_t data, uint index, uint count, vec4 quad)
{
    if (wide) {
        F32x4(data).at[index / 4] = quad;
        return;
    }
    [[unroll]] for (uint i = 0; i < 4; i++)
        if (index + i < count)
            F32(data).at[index + i] = quad[i];
}

float sum_of(vec4 values)
{
    return values.x + values.y + (values.z + values.w);
}

float max_of(vec4 values)
{
    return max(max(values.x, values.y), max(values.z, values.w));
}

// Unsigned integers that sort as the floats do, with no gaps in the order for NaN to fall through.
uint sort_key(float value)
{
    uint bits = value == 0 ? 0 : floatBitsToUint(value);
    return bits >= 0x80000000u ? ~bits : bits | 0x80000000u;
}

float key_value(uint key)
{
    return uintBitsToFloat(key >= 0x80000000u ? key & 0x7fffffffu : ~key);
}
