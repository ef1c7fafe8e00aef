// RoPE's arithmetic. Its parameters are the same in every layer, so they are constants.
layout(constant_id = 16) const bool HALVES = false;
layout(constant_id = 17) const bool DIVIDED = false;
layout(constant_id = 18) const uint HEAD_SIZE = 2;
layout(constant_id = 19) const uint ROPE_DIMS = 2;
layout(constant_id = 20) const float EXPONENT = 0; // pair i has the frequency 2^(i * EXPONENT)
layout(constant_id = 21) const float POSITION_SCALE = 1;
layout(constant_id = 22) const float MAGNITUDE = 1;

// The two elements of a head that make a pair. Those that do not turn pair with their neighbours.
uvec2 pair_elements(uint pair)
{
    return HALVES && 2 * pair < ROPE_DIMS ? uvec2(pair, pair + ROPE_DIMS / 2) : uvec2(2 * pair, 2 * pair + 1);
}

// The cosine and the sine by which a pair turns.
vec2 rotation_of(uint pair, int position, uint64_t divisors)
{
    const float TURN = 6.283185307179586;
    if (2 * pair >= ROPE_DIMS)
        return vec2(1, 0);
    float frequency = POSITION_SCALE * exp2(float(pair) * EXPONENT);
    if (DIVIDED)
        frequency /= ConstF32(divisors).at[pair];
    // Vulkan promises sin and cos only from -pi to pi. A turn is taken off in two exact parts.
    precise float angle = float(position) * frequency;
    precise float whole = round(angle / TURN);
    angle = fma(whole, -1.9353071795864769e-3, fma(whole, -6.28125, angle));
    return vec2(cos(angle), sin(angle)) * MAGNITUDE;
}

vec2 rotate(vec2 values, vec2 rotation)
{
    return vec2(values.x * rotation.x - values.y * rotation.y, values.x * rotation.y + values.y * rotation.x);
}
