/* Seeded random data, and the tests' own reading of each element type. It shares no code with libinfer. */
#ifndef TESTS_SUPPORT_DATA_H
#define TESTS_SUPPORT_DATA_H

#include <infer/core.h>

/* The first ones differ in how a matmul takes their codes. The others only decode to codes like IQ4_NL's. */
enum { DISTINCT_TYPE_COUNT = 15, WEIGHT_TYPE_COUNT = 21 };
extern const infer_type weight_types[WEIGHT_TYPE_COUNT];

int64_t block_elements(infer_type type);
size_t block_bytes(infer_type type);

/* Zeroed memory; the test fails if there is none. */
void *test_alloc(size_t count, size_t size);

/* Any value is a good seed. */
struct rng {
    uint64_t state;
};

uint64_t rng_next(struct rng *rng);
int64_t rng_below(struct rng *rng, int64_t limit);
float rng_float(struct rng *rng); /* from -1 to 1 */

/* `count` elements in GGUF's layout: floats from -1 to 1, blocks whose weights are about as large and use
 * every bit of the format, or integers of any size. */
void random_elements(struct rng *rng, infer_type type, void *data, int64_t count);

void decode_elements(infer_type type, const void *data, float *values, int64_t count);
/* For F32, F16 and I32. */
void encode_elements(infer_type type, const float *values, void *data, int64_t count);

float half_value(uint16_t bits);
uint16_t half_bits(float value); /* rounds to the nearest, and a tie to even */

#endif
