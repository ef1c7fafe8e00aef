// Writes block `block` of a Q8_0 view, in the planes of vulkan/planes.c. The values are divided by the scale as it is
// stored, so that its rounding adds no error.
void store_q8_0(uint64_t data, planes place, uint block, vec4 quads[8])
{
    float largest = 0;
    [[unroll]] for (uint i = 0; i < 8; i++)
        largest = max(largest, max_of(abs(quads[i])));
    uint scale = packHalf2x16(vec2(nearest_half(largest / 127), 0));
    float inverse = scale == 0 ? 0 : 1 / unpackHalf2x16(scale).x;
    uvec4 words[2];
    [[unroll]] for (uint i = 0; i < 8; i++) {
        uvec4 codes = uvec4(ivec4(roundEven(clamp(quads[i] * inverse, -127, 127)))) & 0xff;
        words[i / 4][i % 4] = codes.x | codes.y << 8 | codes.z << 16 | codes.w << 24;
    }
    block += place.first;
    U32x4(data).at[block] = words[0];
    U32x4(data).at[place.blocks + block] = words[1];
    U16(data).at[16 * place.blocks + block] = uint16_t(scale);
}
