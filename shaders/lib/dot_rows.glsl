// The heart of the mat-vec kernels. A band of SPAN threads spans a whole row, a unit to a thread, so each thread keeps
// its 32 activations in registers while it walks down the rows. A workgroup's bands take four rows each in turn.
//
// An RMS_NORM and its MUL can come first. The norm's scale is the same for the whole row, so it waits
// until the sums are done, and costs no barrier.
//
// The kernel defines WIDE, and these:
//   float enter_unit(uint unit)                            what the thread's products are to be scaled by
//   Fetched fetch_slot(uint type, uint slot, uint unit)    a slot is one of the workgroup's rows

layout(constant_id = 10) const bool ONE_PASS = false; // a row has just SPAN units
layout(constant_id = 11) const uint BANDS = 1;
// The next rows are asked for before the present ones are multiplied. That takes registers and code.
layout(constant_id = 12) const bool EARLY = false;
layout(constant_id = 13) const bool NORM = false;
layout(constant_id = 14) const float EPSILON = 0;

const uint SPAN = THREADS / BANDS;
const uint BAND_TEAMS = TEAMS / BANDS;

struct Vector {
    uint64_t data;
    uint64_t norm_weight;
    uint count;
};

shared float slot_sums[BAND_MAX_ROWS * BANDS][BAND_TEAMS];
shared float square_sums[TEAMS];

#include "activations.glsl"

float unit_dot(uint type, Fetched f, uint index, Activations x)
{
    if (is_quantised(type))
        return quantised_dot(type, f, index, x);
    vec4 sums = vec4(0);
    [[unroll]] for (uint i = 0; i < 8; i++)
        sums += weight_quad(type, WIDE, f, index, i) * x.quads[i];
    return sum_of(sums);
}

void fetch_rows(uint type, uint four, uint unit, out Fetched fetched[4])
{
    [[unroll]] for (uint i = 0; i < 4; i++)
        fetched[i] = fetch_slot(type, 4 * four + i, unit);
}

// Multiplies `slots` rows by the vector; `slots` is a multiple of 4 * BANDS. slot_total() then has the results.
void dot_rows(uint type, uint slots, Vector vector)
{
    vector.count = ONE_PASS ? 32 * SPAN : vector.count;
    uint units = div_up(vector.count, 32);
    uint turns = slots / (4 * BANDS);
    uint band = BANDS == 1 ? 0 : TEAM / BAND_TEAMS;
    uint place = THREAD - band * SPAN;
    float squares = 0;
    for (uint first = 0; first < units; first += SPAN) {
        bool live = ONE_PASS || first + place < units;
        uint unit = live ? first + place : units - 1;
        fetch_activations(type, vector, first);
        float factor = enter_unit(unit);
        // Floats take too many registers to be fetched ahead, and narrow subgroups have too few.
        bool ahead = is_quantised(type) && LANES >= 32;
        Fetched next[4];
        if (ahead)
            fetch_rows(type, band, unit, next);
        Activations x = prepare_activations(type, vector, first, place, squares);
        factor *= x.step;

        [[dont_unroll]] for (uint four = band, turn = 1;; turn++) {
            Fetched current[4] = next;
            if (EARLY && ahead && turn < turns)
                fetch_rows(type, four + BANDS, unit, next);
            vec4 dots = vec4(0);
            [[unroll]] for (uint i = 0; i < 4 && LANES >= 32; i++)
                dots[i] = unit_dot(type, ahead ? current[i] : fetch_slot(type, 4 * four + i, unit), unit, x);
            [[dont_unroll]] for (uint i = 0; i < 4 && LANES < 32; i++)
                dots = vec4(dots.yzw, unit_dot(type, fetch_slot(type, 4 * four + i, unit), unit, x));
            float sum = team_sum_each(live ? dots * factor : vec4(0));
            if (LANE < 4)
                slot_sums[4 * four + LANE][TEAM % BAND_TEAMS] =
                    first == 0 ? sum : sum + slot_sums[4 * four + LANE][TEAM % BAND_TEAMS];
            if (turn == turns)
                break;
            four += BANDS;
            if (!EARLY && ahead)
                fetch_rows(type, four, unit, next);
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
    [[unroll]] for (uint team = 0; team < BAND_TEAMS; team++)
        total += slot_sums[slot][team];
    [[unroll]] for (uint team = 0; team < TEAMS && NORM; team++)
        squares += square_sums[team];
    return NORM ? total * inversesqrt(squares / float(vector.count) + EPSILON) : total;
}
