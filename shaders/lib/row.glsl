// For kernels in which a workgroup takes one row of x.
#include "reduce.glsl"

struct Row {
    uint groups;
    uint count;
    uvec3 index;
    uint dense; // its number among the rows of a dense result
    uint64_t x;
};

// False for a workgroup with no work.
bool find_row(out Row row)
{
    uvec4 ne = extents(args.ne);
    row.groups = ne.y * ne.z * ne.w;
    row.count = ne.x;
    row.index = unflatten(GROUP, ne);
    row.dense = dense_row(row.index, args.ne);
    row.x = row_address(args.x, row.index, 4);
    return GROUP < row.groups;
}
