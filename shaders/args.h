/* The kernels' push constants, read by both C and GLSL so that the two cannot drift apart.
 *
 * Each struct fits the 128 bytes that every device has. Strides count elements (blocks, for a
 * quantised type), and are 0 where a dimension repeats. Sizes are capacities: extent() gives what
 * a run uses. A result with no strides of its own is dense at capacity.
 *
 * Each kernel lists its specialisation constants, from 2 up; 0 is the workgroup size and 1 the lanes. */
#ifndef SHADERS_ARGS_H
#define SHADERS_ARGS_H

#ifndef GL_core_profile
#include <stdint.h>
typedef uint32_t uint;
#endif

#define FOLD_GROUPS 32768 /* in each line of a grid that is too long for one */

struct head {
    uint64_t run; /* the run's lengths, as four words; then a start and an end stamp for each dispatch */
    uint stamp;   /* this dispatch's pair; 0 where it is not timed */
    uint zero;    /* which the compiler cannot know */
};

/* The address is in halves, so that the struct needs no padding. */
struct rows {
    uint low;
    uint high;
    uint nb[3]; /* of dimensions 1 to 3 */
};

struct strided {
    uint64_t data;
    uint nb[4];
};

/* A quantised buffer keeps each field of its blocks in a plane of its own, so a view of it needs
 * the buffer's address and size. Other types have `first` 0 and the view's address. */
struct weights {
    uint64_t data;
    uint blocks;
    uint first;
};

/* The same two numbers, for a quantised destination. Its address is the buffer's. */
struct planes {
    uint blocks;
    uint first;
};

#define MARK_BEGIN 0   /* copies the lengths from the host */
#define MARK_STAMP 1   /* only reads the clock */
#define MARK_COLLECT 2 /* moves stamps to the host, and clears them; the lengths' first word says how far along */

struct mark_args {
    struct head head;
    uint64_t host;
    uint mode;
    uint first; /* the pairs of stamps to collect */
    uint count;
};

#define PEAK_LAUNCH 0
#define PEAK_READ 1
#define PEAK_ARITHMETIC 2
#define PEAK_QUADS 8     /* that a thread reads, or independent sums that it keeps */
#define PEAK_ROUNDS 1024 /* of products for each sum */

struct peak_args {
    struct head head;
    uint64_t data;
    uint groups;
};

struct transfer_args {
    struct head head;
    uint64_t from;
    uint64_t to;
    uint64_t host; /* the lengths: an upload runs before the device has its copy */
    uint count;    /* size 0 */
    uint bytes;    /* of each */
};

#define ELEMENT_COPY 0
#define ELEMENT_ADD 1
#define ELEMENT_MUL 2
#define ELEMENT_DIV 3
#define ELEMENT_SCALE 4
#define ELEMENT_UNARY 5
#define ELEMENT_GLU 6
#define ELEMENT_CONCAT 7

struct elementwise_args {
    struct head head;
    struct strided a;
    struct strided b;
    struct strided dst;
    uint ne[4]; /* sizes 0 to 3 */
    uint b_ne[4];
    float scale;
};

#define MULTI_ADD_TERMS 9

struct multi_add_args {
    struct head head;
    uint64_t terms[MULTI_ADD_TERMS];
    uint64_t dst;
    uint ne[2];
};

struct get_rows_args {
    struct head head;
    struct weights table;
    uint64_t ids;
    uint64_t dst;
    uint ne[3]; /* of the result */
    uint rows;  /* size 3 */
    uint table_nb[2];
    uint ids_nb[2];
};

struct set_rows_args {
    struct head head;
    uint64_t ids;
    struct rows x;
    struct rows dst;
    uint ne[3]; /* of x */
    uint rows;  /* size 3 */
    uint ids_nb;
    struct planes planes;
};

struct rms_norm_args {
    struct head head;
    uint64_t dst;
    uint64_t sum; /* of x and the addend */
    struct rows x;
    struct rows addend;
    struct rows weight;
    uint ne[4];
    uint weight_ne[4];
    float epsilon;
};

/* SOFT_MAX, SUM_ROWS, TOP_K, CANDIDATES, and expert routing. */
struct row_args {
    struct head head;
    uint64_t dst;
    uint64_t ids;
    struct rows x;
    struct rows mask; /* or the routing's bias */
    uint ne[4];
    uint mask_ne[4];
    uint k;
    float scale;
};

#define MAX_EXPERTS 1024 /* that routing and grouping hold in shared memory */

#define MAX_TOP_K 64

struct router_args {
    struct head head;
    uint64_t x;
    uint64_t norm_weight;
    uint64_t router;
    uint64_t bias;
    uint64_t normed;
    uint64_t logits;
    uint64_t counter; /* zero between runs */
    uint64_t ids;
    uint64_t dst;
    uint k;
    float epsilon;
};

struct rope_args {
    struct head head;
    uint64_t positions;
    uint64_t divisors;
    uint64_t dst;
    uint64_t ids;    /* of the rows to store into */
    uint64_t weight; /* of the norm */
    struct rows x;
    uint ne[4];
    uint dst_rows; /* size 4 */
    uint dst_nb;
    float epsilon;
    struct planes planes;
};

#define EPILOGUE_NONE 0
#define EPILOGUE_ADD 1   /* other.data is the addend; other.blocks and other.first, its strides */
#define EPILOGUE_SCALE 2 /* likewise, with one factor for each column */
#define EPILOGUE_GLU 3   /* other is the up matrix */

#define BAND_MAX_ROWS 64 /* in a mat-vec; see dot_rows.glsl */

/* The result is [m, n, ne2, ne3]. By expert, n counts slots and ne2 tokens. What a mat-vec needs to start loading
 * comes first. */
struct matmul_args {
    struct head head;
    struct weights w;
    struct weights other;
    uint64_t x;
    uint64_t extra; /* the experts' ids, or the tiles that group_experts made of them, or the norm's weight */
    uint m;         /* size 0 */
    uint share;     /* mat-vec: rows for each workgroup. Tiles: the parts that k is split into */
    uint w_nb[3];
    uint n;
    uint ne2;
    uint ne3;
    uint k; /* size 4 */
    uint x_nb[3];
    uint ids_nb;
    uint experts;
    uint64_t dst;
};

struct qkv_args {
    struct head head;
    struct weights w[3];
    uint64_t x;
    uint64_t norm_weight;
    uint64_t dst[3];
    uint64_t positions;
    uint64_t divisors;
    uint cache_rows; /* size 0 */
    uint row_word;   /* the caches' row is so many words past the position */
};

struct expert_glu_args {
    struct head head;
    struct weights w[2]; /* the gate's and up's */
    uint64_t x;
    uint64_t ids;
    uint m;
    uint w_nb[2];
    uint experts;
    uint share; /* rows of each for a workgroup */
    uint64_t biases[2];
    uint64_t dst;
};

struct expert_sum_args {
    struct head head;
    struct weights w;
    uint64_t x;
    uint64_t ids;
    uint64_t factors;
    uint64_t residual;
    uint64_t dst;
    uint m;
    uint w_nb[2];
    uint experts;
    uint share; /* rows for each workgroup */
    uint64_t biases;
};

struct to_half_args {
    struct head head;
    uint64_t dst; /* dense, with rows padded to whole units */
    struct rows x;
    uint ne[4];
};

struct group_experts_args {
    struct head head;
    uint64_t ids;
    uint64_t tiles;
    uint slots;
    uint tokens; /* size 0 */
    uint ids_nb;
    uint experts;
};

/* Where a dispatch of attention finds its queries. */
#define QUERIES_ALL 0    /* they are of one sequence, whose positions are the rows of k and v */
#define QUERIES_CHUNKS 1 /* in the page table; see serving.h */
#define QUERIES_SLICES 2

struct attention_args {
    struct head head;
    uint64_t q;
    uint64_t k;
    uint64_t v;
    uint64_t mask; /* or the page table */
    uint64_t dst;
    uint64_t parts; /* each split's share, where there are several */
    uint64_t sinks;
    uint counters; /* the low half of their address, which is near head.run; zero between runs */
    uint q_nb[2];
    uint k_nb[2];
    uint v_nb[2];
    uint mask_nb;
    uint queries;  /* size 0; with a page table, its room for slices */
    uint kv;       /* size 1 */
    uint k_blocks; /* in the whole buffer, if it is quantised */
    uint v_blocks;
    uint splits;
    uint window; /* the positions that a causal query sees; 0 when it is not causal */
};

struct conv_args {
    struct head head;
    uint64_t x;
    uint64_t tails;
    uint64_t taps;
    uint64_t spans;
    uint64_t dst;
    uint channels;
    uint tokens; /* size 0 */
    uint span_count;
};

struct delta_args {
    struct head head;
    uint64_t qkv;
    uint64_t states;
    uint64_t alpha;
    uint64_t beta;
    uint64_t bias;
    uint64_t rate;
    uint64_t spans;
    uint64_t dst;
    uint heads;
    uint groups; /* of queries, and of keys */
    uint span_count;
    float epsilon;
};

#endif
