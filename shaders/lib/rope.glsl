// Pair `pair` of a head, turned for a token at `position`.
vec2 rope_turn(rope_params_args rope, uint pair, int position, vec2 values)
{
    const float TURN = 6.283185307179586;
    float frequency = rope.position_scale * exp2(float(pair) * rope.exponent);
    if (rope.divisors != 0)
        frequency /= ConstF32(rope.divisors).at[pair];
    // Vulkan promises sin and cos only from -pi to pi.
    precise float angle = float(position) * frequency;
    precise float whole = round(angle / TURN);
    angle = fma(whole, -1.9353071795864769e-3, fma(whole, -6.28125, angle));
    float cosine = cos(angle) * rope.magnitude;
    float sine = sin(angle) * rope.magnitude;
    return vec2(values.x * cosine - values.y * sine, values.x * sine + values.y * cosine);
}
