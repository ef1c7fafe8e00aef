// Finds a workgroup's tile of a matmul with many columns.
layout(constant_id = 9) const uint TILE_ROWS = 64; // of weights: with a GLU, half as many of the result
layout(constant_id = 10) const uint TILE_COLUMNS = 64;

struct Tile {
    uint groups; // that have work
    uvec4 ne;
    uint first_row;
    uint across;       // its number among the tiles of the same rows
    uint first_column; // by expert: in the sorted list
    uint columns;
    uvec2 batch;
    uint matrix;
    bool exists;     // its expert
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

uint tiles_across(uvec4 ne)
{
    return BY_EXPERT ? ConstU32(args.extra).at[0] : div_up(ne.y, TILE_COLUMNS) * ne.z * ne.w;
}

// Sets what depends on the columns alone. False where there are no more.
bool find_columns(uint across, inout Tile tile)
{
    if (across >= tiles_across(tile.ne))
        return false;
    tile.across = across;
    tile.exists = true;
    if (BY_EXPERT) {
        uvec3 entry = expert_tile(across);
        tile.first_column = entry.y;
        tile.columns = entry.z;
        tile.matrix = entry.x * args.w_nb[1];
        tile.exists = entry.x < args.experts;
        return true;
    }
    uvec3 place = unflatten(across, uvec4(0, div_up(tile.ne.y, TILE_COLUMNS), tile.ne.z, 0));
    tile.first_column = place.x * TILE_COLUMNS;
    tile.columns = min(TILE_COLUMNS, tile.ne.y - tile.first_column);
    tile.batch = place.yz;
    tile.matrix = batch_offset(uvec3(0, tile.batch));
    return true;
}

// False for a workgroup with no work. Parts of k hold whole steps.
bool find_tile(uint step_units, out Tile tile)
{
    tile.ne = result_extents();
    uint row_tiles = div_up(tile.ne.x, TILE_ROWS / MATRICES);
    uint across = tiles_across(tile.ne);
    tile.groups = row_tiles * across * args.share;
    if (GROUP >= tile.groups)
        return false;

    // Neighbouring workgroups take the same weights, or the same expert's columns, so those come from memory only once.
    uvec3 place = BY_EXPERT ? uvec3(GROUP / row_tiles, GROUP % row_tiles, 0)
                            : unflatten(GROUP, uvec4(0, across, row_tiles, 0));
    find_columns(place.x, tile);
    tile.first_row = place.y * (TILE_ROWS / MATRICES);
    tile.part = place.z;
    uint units = tile.exists ? div_up(extent(4, args.k), 32) : 0;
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
