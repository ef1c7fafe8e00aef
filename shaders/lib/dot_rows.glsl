// The heart of the mat-vec kernels. A workgroup spans a whole row, a unit to a thread, so each thread
// prepares its 32 activations once and keeps them in registers while it walks down the rows.
//
// An RMS_NORM and its MUL can come first. The norm's scale is the same for the whole row, so it waits
// until the sums are done, and costs no barrier.
//
// The kernel defines WIDE, and these:
//   float enter_unit(uint unit)                            what the thread's products are to be scaled by
//   Fetched fetch_slot(uint type, uint slot, uint unit)    a slot is one of the workgroup's rows

layout(constant_id = 13) const bool NORM = false;
layout(constant_id = 14) const float EPSILON = 0;

struct Vector {
    uint64_t data;
    uint64_t norm_weight;
    uint count;
};

shared float slot_sums[MATVEC_MAX_ROWS][TEAMS];
shared float square_sums[TEAMS];

struct Activations {
    vec4 quads[8];
    vec2 run_sums;
    float squares;
#if INTEGER_DOT
    // As 16-bit integers, in two planes of bytes: unlike 8 bits, that does not move the logits.
    uint high[8];
    uint low[8];
    float step;
#endif
};

float run_dot(Unit unit, Activations x, uint run)
{
#if INTEGER_DOT
    int high = 0;
    uint low = 0;
    [[unroll]] for (uint i = 0; i < 4; i++) {
        high += dotPacked4x8EXT(int(x.high[4 * run + i]), unit.codes[run][i]);
        low += dotPacked4x8EXT(x.low[4 * run + i], unit.codes[run][i]);
    }
    return float(high * 256 + int(low)) * x.step;
#else
    vec4 sums = vec4(0);
    [[unroll]] for (uint i = 4 * run; i < 4 * run + 4; i++)
        sums += code_quad(unit, i) * x.quads[i];
    return sum_of(sums);
#endif
}

#if INTEGER_DOT
void round_activations(inout Activations x)
{
    // Compared as integers, a NaN is the largest of all, and so reaches the result.
    uvec4 magnitudes = uvec4(floatBitsToUint(1e-30));
    [[unroll]] for (uint i = 0; i < 8; i++)
        magnitudes = max(magnitudes, floatBitsToUint(x.quads[i]) & 0x7fffffffu);
    float largest = uintBitsToFloat(max(max(magnitudes.x, magnitudes.y), max(magnitudes.z, magnitudes.w)));
    x.step = largest / 32700;
    float steps = 32700 / largest;
    [[unroll]] for (uint i = 0; i < 8; i++) {
        // Adding 1.5 * 2^23 leaves the rounded integer in the low bits.
        uvec4 bits = floatBitsToUint(fma(x.quads[i], vec4(steps), vec4(12582912.0)));
        uint even = bitfieldInsert(bits.x, bits.z, 16, 16);
        uint odd = bitfieldInsert(bits.y, bits.w, 16, 16);
        x.low[i] = (even & 0x00ff00ffu) | (odd << 8 & 0xff00ff00u);
        x.high[i] = (even >> 8 & 0x00ff00ffu) | (odd & 0xff00ff00u);
    }
    // The sums of what was rounded, or a type's offset would magnify the rounding.
    Unit ones;
    ones.codes[0] = ones.codes[1] = uvec4(0x01010101);
    x.run_sums = vec2(run_dot(ones, x, 0), run_dot(ones, x, 1));
}
#endif

Activations prepare_activations(uint type, Vector vector, uint unit)
{
    Activations x;
    x.run_sums = vec2(0);
    x.squares = 0;
    [[unroll]] for (uint i = 0; i < 8; i++) {
        uint position = quad_position(type, unit, i);
        x.quads[i] = load_quad(WIDE, vector.data, position, vector.count);
        if (NORM) {
            x.squares += dot(x.quads[i], x.quads[i]);
            x.quads[i] *= load_quad(WIDE, vector.norm_weight, position, vector.count);
        }
        x.run_sums[i / 4] += sum_of(x.quads[i]);
    }
#if INTEGER_DOT
    round_activations(x);
#endif
    return x;
}

float unit_dot(uint type, Fetched f, uint index, Activations x)
{
    if (is_quantised(type)) {
        Unit unit = decode_unit(type, f, index);
        return dot(unit.scale, vec2(run_dot(unit, x, 0), run_dot(unit, x, 1))) + dot(unit.offset, x.run_sums);
    }
    vec4 sums = vec4(0);
    [[unroll]] for (uint i = 0; i < 8; i++)
        sums += weight_quad(type, WIDE, f, index, i) * x.quads[i];
    return sum_of(sums);
}

// Multiplies `slots` rows by the vector; `slots` is a multiple of 4. slot_total() then has the results.
void dot_rows(uint type, uint slots, Vector vector)
{
    uint units = div_up(vector.count, 32);
    float squares = 0;
    for (uint first = 0; first < units; first += THREADS) {
        bool live = first + THREAD < units;
        uint unit = min(first + THREAD, units - 1);
        float factor = enter_unit(unit);
        // Floats take too many registers to have the next four rows on their way.
        bool ahead = is_quantised(type);
        Fetched next[4];
        [[unroll]] for (uint i = 0; i < 4 && ahead; i++)
            next[i] = fetch_slot(type, i, unit);
        Activations x = prepare_activations(type, vector, unit);
        squares += live ? x.squares : 0;

        for (uint slot = 0; slot < slots; slot += 4) {
            Fetched current[4];
            [[unroll]] for (uint i = 0; i < 4; i++)
                current[i] = ahead ? next[i] : fetch_slot(type, slot + i, unit);
            if (ahead && slot + 4 < slots)
                [[unroll]] for (uint i = 0; i < 4; i++)
                    next[i] = fetch_slot(type, slot + 4 + i, unit);
            vec4 dots;
            [[unroll]] for (uint i = 0; i < 4; i++)
                dots[i] = unit_dot(type, current[i], unit, x);
            float sum = team_sum_each(live ? dots * factor : vec4(0));
            if (LANE < 4)
                slot_sums[slot + LANE][TEAM] = first == 0 ? sum : sum + slot_sums[slot + LANE][TEAM];
        }
    }
    if (NORM) {
        squares = team_sum(squares);
        if (LANE == 0)
            square_sums[TEAM] = squares;
    }
    barrier();
}

float slot_total(uint slot, Vector vector)
{
    float total = 0;
    float squares = 0;
    [[unroll]] for (uint team = 0; team < TEAMS; team++) {
        total += slot_sums[slot][team];
        squares += NORM ? square_sums[team] : 0;
    }
    return NORM ? total * inversesqrt(squares / float(vector.count) + EPSILON) : total;
}
