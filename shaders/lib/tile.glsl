// Finds a workgroup's tile of a matmul with many columns.
layout(constant_id = 9) const uint TILE_ROWS = 64; // of weights: with a GLU, half as many of the result
layout(constant_id = 10) const uint TILE_COLUMNS = 64;

struct Tile {
    uint groups; // that have work
    uvec4 ne;
    uint first_row;
    uint first_column; // by expert: in the sorted list
    uint columns;
    uvec2 batch;
    uint matrix;
    uint part;       // of k, where that is split
    uint first_unit;
    uint end_unit;
};

// group_experts writes the number of tiles, then every (slot, token) sorted by expert, then the tiles.
uvec3 expert_tile(uint index)
{
    ConstU32 table = ConstU32(args.extra);
    uint at = 1 + args.n * args.ne2 + 3 * index;
    return uvec3(table.at[at], table.at[at + 1], table.at[at + 2]);
}

// False for a workgroup with no work. Parts of k hold whole steps.
bool find_tile(uint step_units, out Tile tile)
{
    tile.ne = result_extents();
    uint row_tiles = div_up(tile.ne.x, TILE_ROWS / MATRICES);
    uint column_tiles = BY_EXPERT ? ConstU32(args.extra).at[0] : div_up(tile.ne.y, TILE_COLUMNS);
    tile.groups = row_tiles * column_tiles * (BY_EXPERT ? 1 : args.share * tile.ne.z * tile.ne.w);
    if (GROUP >= tile.groups)
        return false;

    uint units = div_up(extent(4, args.k), 32);
    if (BY_EXPERT) {
        uvec3 entry = expert_tile(GROUP / row_tiles);
        tile.first_row = GROUP % row_tiles * (TILE_ROWS / MATRICES);
        tile.first_column = entry.y;
        tile.columns = entry.z;
        tile.matrix = entry.x * args.w_nb[1];
        tile.part = 0;
        tile.first_unit = 0;
        tile.end_unit = entry.x < args.experts ? units : 0;
        return true;
    }
    // Neighbouring workgroups take the same rows, so the weights come from memory only once.
    uvec3 rest = unflatten(GROUP / column_tiles, uvec4(0, row_tiles, args.share, 0));
    tile.first_row = rest.x * (TILE_ROWS / MATRICES);
    tile.first_column = GROUP % column_tiles * TILE_COLUMNS;
    tile.columns = min(TILE_COLUMNS, tile.ne.y - tile.first_column);
    tile.batch = uvec2(rest.z % tile.ne.z, rest.z / tile.ne.z);
    tile.matrix = batch_offset(uvec3(0, tile.batch));
    tile.part = rest.y;
    uint part_units = div_up(div_up(units, step_units), args.share) * step_units;
    tile.first_unit = min(tile.part * part_units, units);
    tile.end_unit = min(tile.first_unit + part_units, units);
    return true;
}

// Past the tile's last column, that one again.
uvec3 tile_column(Tile tile, uint index)
{
    index = tile.first_column + min(index, tile.columns - 1);
    if (!BY_EXPERT)
        return uvec3(index, tile.batch);
    uint pair = ConstU32(args.extra).at[1 + index];
    return uvec3(pair % args.n, pair / args.n, 0);
}

// Row `row` of the tile's gate (or only) matrix, or of its up matrix.
Fetched fetch_tile_unit(Tile tile, uint row, bool up, uint unit)
{
    uint offset = tile.matrix + min(tile.first_row + row, tile.ne.x - 1) * args.w_nb[0];
    return fetch_unit(TYPE, WIDE, either(up, args.w, args.other), offset, unit, WIDE ? 0 : extent(4, args.k));
}
