// Attention whose positions are split among workgroups. Each leaves a part, and the last to finish joins them.
//
// The kernel defines ROWS, for each workgroup; BATCH, the parts to read at once; and this:
//   void write_quad(uint row, uint quad, vec4 sum, float total)

const uint ROW_QUADS = (VALUE_SIZE + 3) / 4;
// A split's share of one row: its values, then its maximum and its sum.
const uint PART_QUADS = ROW_QUADS + 1;

// The splits take the tiles of a range in turn. This many have any.
uint count_splits(uvec2 range, uint tile)
{
    return clamp(div_up(range.y - range.x, tile), 1, task.splits);
}

bool is_last_split(uint splits)
{
    return arrived_last(args.head.run + (args.counters - uint(args.head.run)), task.first_part, splits);
}

void write_part(uint part, uint row, uint quad, vec4 sum, float top, float total)
{
    uint at = (part * ROWS + row) * PART_QUADS;
    SharedQuads(args.parts).at[at + quad] = sum;
    if (quad == 0)
        SharedQuads(args.parts).at[at + ROW_QUADS] = vec4(top, total, 0, 0);
}

// Always in the same order, so the result does not depend on which split came last.
void join_splits(uint first_part, uint splits, uint rows)
{
    for (uint i = THREAD; i < rows * ROW_QUADS; i += THREADS) {
        uint row = i / ROW_QUADS;
        uint quad = i % ROW_QUADS;
        vec4 sum = vec4(0);
        float top = LOWEST;
        float total = 0;
        for (uint first = 0; first < splits; first += BATCH) {
            vec4 shares[BATCH];
            vec2 scales[BATCH];
            [[unroll]] for (uint j = 0; j < BATCH; j++) {
                uint at = ((first_part + min(first + j, splits - 1)) * ROWS + row) * PART_QUADS;
                shares[j] = SharedQuads(args.parts).at[at + quad];
                scales[j] = SharedQuads(args.parts).at[at + ROW_QUADS].xy;
            }
            float before = top;
            [[unroll]] for (uint j = 0; j < BATCH; j++)
                top = max(top, scales[j].x);
            sum *= weight_of(before, top);
            total *= weight_of(before, top);
            [[unroll]] for (uint j = 0; j < BATCH; j++) {
                float weight = first + j < splits ? weight_of(scales[j].x, top) : 0;
                sum += weight * shares[j];
                total += weight * scales[j].y;
            }
        }
        write_quad(row, quad, sum, total);
    }
}
