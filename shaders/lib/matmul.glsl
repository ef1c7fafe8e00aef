// What the matmul kernels share: their constants, and what happens to a finished dot product.
#include "activation.glsl"

layout(constant_id = 2) const uint TYPE = 0;
layout(constant_id = 3) const bool WIDE = true;
layout(constant_id = 4) const bool BY_EXPERT = false;
layout(constant_id = 5) const uint EPILOGUE = EPILOGUE_NONE;
layout(constant_id = 6) const uint ACTIVATION = 0;
// How many neighbouring matrices of x share one of the weights, in dimensions 2 and 3.
layout(constant_id = 7) const uint REPEAT_2 = 1;
layout(constant_id = 8) const uint REPEAT_3 = 1;

// With a GLU, rows of the gate and of up take turns.
const uint MATRICES = EPILOGUE == EPILOGUE_GLU ? 2 : 1;

uvec4 result_extents()
{
    return uvec4(extent(0, args.m), extent(1, args.n), extent(2, args.ne2), extent(3, args.ne3));
}

// A column is its indices in dimensions 1 to 3 of the result.
uint x_offset(uvec3 column)
{
    return column.x * args.x_nb[0] + column.y * args.x_nb[1] + column.z * args.x_nb[2];
}

uint batch_offset(uvec3 column)
{
    return column.y / REPEAT_2 * args.w_nb[1] + column.z / REPEAT_3 * args.w_nb[2];
}

uint result_index(uint row, uvec3 column)
{
    return ((column.z * args.ne2 + column.y) * args.n + column.x) * args.m + row;
}

// The addend or the factor.
float load_operand(uint row, uvec3 column)
{
    if (EPILOGUE != EPILOGUE_ADD && EPILOGUE != EPILOGUE_SCALE)
        return 0;
    uint index = column.x * args.other.blocks + column.y * args.other.first;
    return ConstF32(args.other.data).at[EPILOGUE == EPILOGUE_ADD ? index + row : index];
}

// With a GLU, `operand` is the product with up.
float apply_epilogue(float product, float operand)
{
    if (EPILOGUE == EPILOGUE_GLU)
        return glu(ACTIVATION, product, operand);
    return EPILOGUE == EPILOGUE_ADD ? product + operand : EPILOGUE == EPILOGUE_SCALE ? product * operand : product;
}
