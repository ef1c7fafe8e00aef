// Activations as matmul_fragments reads them: halves, by tile of columns, step of k, turn, column and place. Each
// 16-byte piece is an octet of one column, with its quads in the order 0 2 1 3. Which octets a turn has follows the type
// of the weights. A layout is the tile's columns plus 256 times that type, or 0 for plain floats.

layout(constant_id = 13) const uint RESULT_LAYOUT = 0;

// The order in which matmul_fragments takes a unit's octets. The words of a 4-bit type are then done with sooner.
uint fragment_octet(uint turn)
{
    return turn % 2 * 2 + turn / 2;
}

// The piece of a step's first column that has `position` of the step's 128.
uint piece_in_step(uint packing, uint position)
{
    uvec2 unit_and_run = run_at(packing / 256, position);
    return fragment_octet(2 * unit_and_run.y + position / 8 % 2) * (packing % 256) * 4 + unit_and_run.x;
}

// The word of the result that has `row` of `column`, and the row two further on. A column has `rows`.
uint packed_word(uint row, uint column, uint rows)
{
    uint width = max(RESULT_LAYOUT % 256, 1);
    uint step = column / width * (rows / 128) + row / 128;
    uint piece = step * 16 * width + piece_in_step(RESULT_LAYOUT, row % 128) + column % width * 4;
    return 4 * piece + row / 4 % 2 * 2 + row % 2;
}

void store_packed_quad(uint64_t data, uint row, uint column, uint rows, vec4 quad)
{
    U32x2(data).at[packed_word(row, column, rows) / 2] = saturated_halves(quad.xzyw);
}
