// Brings each thread of dot_rows.glsl the activations of its unit. A pass covers SPAN units from `first`.

struct Activations {
    vec4 quads[8];
    vec2 run_sums;
    float step; // what products with these are to be scaled by
#if INTEGER_DOT
    // As 16-bit integers, in a high and a low signed byte: unlike 8 bits, that does not move the logits.
    ivec2 bytes[8];
    ivec2 rounded_sums;
#endif
};

vec4 load_norm_weight(Vector vector, uint position)
{
    return NORM ? load_quad(WIDE, vector.norm_weight, position, vector.count) : vec4(1);
}

Activations load_floats(uint type, Vector vector, uint unit, inout float squares)
{
    uint units = div_up(vector.count, 32);
    Activations x;
    x.run_sums = vec2(0);
    x.step = 1;
    [[unroll]] for (uint i = 0; i < 8; i++) {
        uint position = quad_position(type, min(unit, units - 1), i);
        x.quads[i] = load_quad(WIDE, vector.data, position, vector.count);
        squares += NORM && unit < units && THREAD < SPAN ? dot(x.quads[i], x.quads[i]) : 0;
        x.quads[i] *= load_norm_weight(vector, position);
        x.run_sums[i / 4] += sum_of(x.quads[i]);
    }
    return x;
}

#if INTEGER_DOT

// The workgroup rounds the activations once for all its bands, a quad to a thread, so that neighbours read neighbours.
const uint QUAD_LOADS = (8 + BANDS - 1) / BANDS;

shared ivec2 rounded[8][SPAN + 2]; // the padding spreads a unit's quads over the banks
shared float rounding_steps[SPAN];

vec4 quads_ahead[QUAD_LOADS];
vec4 norm_weights_ahead[QUAD_LOADS];

// SPAN is a multiple of 32, and so the positions are evenly spaced.
uint own_position(uint type, uint first, uint i)
{
    return quad_position(type, THREAD / 8, THREAD % 8) + 32 * first + i * 4 * THREADS;
}

// False only in a thread's last load, and only where the bands do not divide the quads evenly.
bool in_span(uint i)
{
    return (i + 1) * BANDS <= 8 || THREAD + i * THREADS < 8 * SPAN;
}

void fetch_activations(uint type, Vector vector, uint first)
{
    [[unroll]] for (uint i = 0; i < QUAD_LOADS && is_quantised(type); i++) {
        uint position = own_position(type, first, i);
        if (!ONE_PASS || (i + 1) * BANDS > 8)
            position = min(position, vector.count - 4);
        quads_ahead[i] = load_quad(WIDE, vector.data, position, vector.count);
        norm_weights_ahead[i] = load_norm_weight(vector, position);
    }
}

// The eight threads that have a unit agree on its step.
void round_quad(vec4 quad, uint place)
{
    const float MOST_STEPS = 32600;
    // Compared as integers, a NaN is the largest of all, and so reaches the result.
    uvec4 sizes = floatBitsToUint(quad) & 0x7fffffffu;
    uint size = max(max(max(sizes.x, sizes.y), max(sizes.z, sizes.w)), floatBitsToUint(1e-30));
    [[unroll]] for (uint distance = 1; distance < 8; distance *= 2)
        size = max(size, subgroupShuffleXor(size, distance));
    float largest = uintBitsToFloat(size);
    // Adding 1.5 * 2^23 leaves the rounded integer in the low bits. With 128 more, its low byte can be signed.
    uvec4 bits = floatBitsToUint(fma(quad, vec4(MOST_STEPS / largest), vec4(12582912.0 + 128)));
    uint even = bitfieldInsert(bits.x, bits.z, 16, 16);
    uint odd = bitfieldInsert(bits.y, bits.w, 16, 16);
    if (8 % BANDS != 0 && place == SPAN)
        return;
    rounded[THREAD % 8][place] = ivec2((even >> 8 & 0x00ff00ffu) | (odd & 0xff00ff00u),
                                       ((even & 0x00ff00ffu) | (odd << 8 & 0xff00ff00u)) ^ 0x80808080u);
    if (THREAD % 8 == 0)
        rounding_steps[place] = largest / MOST_STEPS;
}

// In steps. Both operands are signed, since RDNA2 has no product of mixed signs.
int run_dot(uvec4 codes, int addend, Activations x, uint run)
{
    int sum = 0;
    [[unroll]] for (uint plane = 0; plane < 2; plane++) {
        sum = plane == 0 ? 0 : 256 * sum + addend;
        [[unroll]] for (uint i = 0; i < 4; i++)
            sum += dotPacked4x8EXT(x.bytes[4 * run + i][plane], int(codes[i]));
    }
    return sum;
}

Activations prepare_activations(uint type, Vector vector, uint first, uint place, inout float squares)
{
    if (!is_quantised(type))
        return load_floats(type, vector, first + place, squares);
    if (first > 0)
        barrier();
    [[unroll]] for (uint i = 0; i < QUAD_LOADS; i++) {
        bool live = in_span(i) && (ONE_PASS || own_position(type, first, i) < vector.count);
        squares += NORM && live ? dot(quads_ahead[i], quads_ahead[i]) : 0;
        round_quad(quads_ahead[i] * norm_weights_ahead[i], in_span(i) ? (THREAD + i * THREADS) / 8 : SPAN);
    }
    barrier();
    Activations x;
    [[unroll]] for (uint i = 0; i < 8; i++)
        x.bytes[i] = rounded[i][place];
    x.step = rounding_steps[place];
    // The sums of what was rounded, or a type's offset would magnify the rounding.
    uvec4 ones = uvec4(0x01010101 + args.head.zero);
    x.rounded_sums = ivec2(run_dot(ones, 0, x, 0), run_dot(ones, 0, x, 1));
    x.run_sums = vec2(x.rounded_sums);
    return x;
}

float quantised_dot(uint type, Fetched f, uint index, Activations x)
{
    Unit unit = decode_unit(type, f, index);
    vec2 dots;
    [[unroll]] for (uint run = 0; run < 2; run++) {
        // Upper nibbles stay in place, as 16 times themselves. A code of 8 bits is signed once 128 is taken off.
        uint shift = has_plain_nibbles(type) ? 4 * run : 0;
        bool full = shift > 0 || unit.zero == 128;
        uvec4 codes = shift > 0 ? f.words[0] & 0xf0f0f0f0u ^ 0x80808080u + args.head.zero
                      : type == TYPE_Q8_0 ? f.words[run] : unit.codes[run] ^ (full ? 0x80808080u : 0);
        int addend = ((full ? 128 : 0) - (int(unit.zero) << shift)) * x.rounded_sums[run];
        dots[run] = float(run_dot(codes, addend, x, run)) / float(1 << shift);
    }
    float sum = dot(unit.scale, dots);
    return unit.zero != 0 ? sum : fma(unit.offset.x, x.run_sums.x, fma(unit.offset.y, x.run_sums.y, sum));
}

#else

void fetch_activations(uint type, Vector vector, uint first)
{
}

Activations prepare_activations(uint type, Vector vector, uint first, uint place, inout float squares)
{
    return load_floats(type, vector, first + place, squares);
}

float quantised_dot(uint type, Fetched f, uint index, Activations x)
{
    Unit unit = decode_unit(type, f, index);
    vec4 sums[2] = {vec4(0), vec4(0)};
    [[unroll]] for (uint i = 0; i < 8; i++)
        sums[i / 4] += code_quad(unit, i) * x.quads[i];
    return dot(unit.scale, vec2(sum_of(sums[0]), sum_of(sums[1]))) + dot(unit.offset, x.run_sums);
}

#endif
