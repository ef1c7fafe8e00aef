/* From a run's pieces to its plan: dispatches become steps, with ggml's ops where they can be told.
 * None of this needs Vulkan's types, so it can be tested alone. */
#ifndef TRACEPOINTS_LAYER_PLANS_H
#define TRACEPOINTS_LAYER_PLANS_H

#include "tracepoints/attribution/attribution.h"
#include "tracepoints/emit/definitions.h"
#include "tracepoints/ggml/types.h"

enum { KERNEL_CONSTANTS = 16, MAX_PUSH_WORDS = 64 };

/* Whether the next dispatch is of the same op as one with these push constants. */
typedef bool op_continues_test(const uint32_t *words, uint32_t count);

/* What a compute pipeline runs. Equal ones are kept once, for as long as their device. */
struct kernel {
    const char *text;                     /* the name, the SPIR-V's hash and the specialisation constants */
    const char *name;                     /* the debug name, or one made from the hash */
    const char *identity;                 /* the end of `text`, after the name */
    uint32_t constants[KERNEL_CONSTANTS]; /* by id; 0 where none was given */
    uint64_t code;                        /* the SPIR-V's hash */
    struct kernel_event statistics;       /* its `kernel` is NULL where there are none */
    bool named;
    op_continues_test *op_continues; /* or NULL */
};

enum dispatch_kind { DISPATCH_DIRECT, DISPATCH_INDIRECT, DISPATCH_COPY, DISPATCH_FILL };

/* A recorded dispatch, copy or fill. */
struct dispatch {
    enum dispatch_kind kind;
    const struct kernel *kernel;
    uint32_t groups[3];
    uint64_t bytes;        /* of a copy or a fill */
    const uint32_t *words; /* the push constants, which are kept only for ggml */
    uint32_t word_count;
    const char *label; /* the commands inside one label share the pointer */
    uint32_t position; /* in the shim's batch, when it was submitted */
    bool overlaps;     /* no barrier lies between it and the one before, other than within an op */
    bool opens;        /* it begins a span: commands with a query before and after them */
};

static inline bool is_transfer(enum dispatch_kind kind)
{
    return kind == DISPATCH_COPY || kind == DISPATCH_FILL;
}

static inline const char *kernel_text(const struct dispatch *dispatch)
{
    return dispatch->kernel ? dispatch->kernel->text : (dispatch->kind == DISPATCH_COPY ? "copy" : "fill");
}

/* Where the span that begins at `first` ends. */
static inline size_t span_end(const struct dispatch *dispatches, size_t first, size_t count)
{
    size_t end = first + 1;
    while (end < count && !dispatches[end].opens)
        end++;
    return end;
}

enum piece_kind {
    PIECE_COMMANDS, /* of a Vulkan queue */
    PIECE_NODES,    /* that the CPU computed */
    PIECE_OPAQUE,   /* a split of which only the time is known */
    PIECE_LAUNCH,   /* the time before each span of the next piece's commands, which it has too */
    PIECE_UPLOAD,
    PIECE_DOWNLOAD,
};

/* What a run did on one backend without a break. It becomes a segment of the plan. */
struct piece {
    enum piece_kind kind;
    const char *backend;       /* these two outlast the plan */
    const char *device;        /* ggml's name for it; the kernel of a step that is no dispatch */
    const struct graph *graph; /* or NULL. A copy's has only its result. */
    struct stamps host;        /* within which it was done, by monotonic_ns() */
    struct stamps busy;        /* when exactly, for any but commands; of a launch, only its first */
    const uint64_t *starts;    /* of each of the graph's tensors; 0 for those that the CPU did not begin with */
    const struct dispatch *dispatches;
    const struct stamps *stamps; /* one for each */
    size_t count;
    uint64_t header;      /* of the commands' segment */
    bool is_before_split; /* they were submitted as the scheduler copied its inputs */
};

struct shape {
    uint32_t size[DESC_DIMS];
};

/* A step being built. Zeroed but for `desc`, it is ready. Once memory has run out, the functions do nothing. */
struct step {
    struct plan_desc *desc;
    enum desc_step_kind kind;
    const struct dispatch *main; /* names the kernel; the first, unless it is set */
    const char *fusion;          /* ggml's name for the members' ops, unless it is set */
    const char *tensor;          /* its name; the label, or a decoded step's workgroup counts, unless it is set */
    uint32_t members[DESC_MAX_MEMBERS];
    uint32_t inputs[DESC_MAX_INPUTS];
    uint32_t member_count;
    uint32_t input_count;
    uint32_t written;       /* besides the last member, which always is */
    struct desc_node spare; /* takes the writes after memory has run out */
    bool failed;
};

/* Both return the node's number. An operand may be NO_NODE. */
uint32_t step_input(struct step *step, const struct type_info *type, struct shape shape);
uint32_t step_op(struct step *step, const char *op, const struct type_info *type, struct shape shape, uint32_t first,
                 uint32_t second);

/* A copy of up to `length` bytes, which lasts as long as the description. */
const char *step_keep(struct step *step, const char *text, size_t length);

/* It holds until the next node is added. */
struct desc_node *step_node(struct step *step, uint32_t number);

/* A copy or a fill with its bytes, or a kernel of unknown work. */
void step_describe_undecoded(struct step *step, const struct dispatch *dispatch);

/* These add it to the description's last submit, and are false where memory ran out. The first is for nodes that are
 * named already. */
bool step_add(struct step *step, const char *kernel, uint32_t dispatches, bool overlaps);
bool step_finish(struct step *step, const struct dispatch *dispatches, size_t count);

/* The queue label that begins each graph. Older builds never end it. */
#define GGML_GRAPH_LABEL "ggml_backend_vk_graph_compute"

/* An op's label begins with a capital. ggml's other labels only number the submits and repeat the kernels' names. */
static inline bool ggml_is_op_label(const char *label)
{
    return *label >= 'A' && *label <= 'Z';
}

/* What the decoder has learnt of a graph. Zeroed, it is ready. */
struct ggml_graph {
    uint32_t unnamed;  /* dispatches whose pipeline has no name */
    uint32_t experts;  /* how many the latest router chose among; 0 before one */
    const char *phase; /* these four are set by ggml_finish_graph() */
    uint32_t kv;
    uint32_t tokens; /* 0 where the phase is unknown */
    uint32_t outputs;
};

/* Describes the op that the dispatches begin with, and returns how many it takes. 0 leaves `step` as it was. */
size_t ggml_decode(struct ggml_graph *graph, struct step *step, const struct dispatch *dispatches, size_t count);

/* Gives a described step the tensor, layer and role that its label tells of, if it has one. */
void ggml_name_step(struct step *step, const char *label);

/* NULL for a pipeline whose op is not known to go on in the next dispatch. */
op_continues_test *ggml_op_continues_test(const char *kernel);

/* Once all steps are described: finds the phase, fills in layers, and marks the dimensions that are the KV length.
 * `is_connected` says that the nodes came from graphs, and were not decoded one step at a time. */
void ggml_finish_graph(struct ggml_graph *graph, struct plan_desc *desc, bool is_connected);

/* A step's first and last command, or its first tensor, in its piece. */
struct origin {
    uint32_t first;
    uint32_t last;
};

struct plan {
    struct plan_desc desc;
    LIST(struct origin) origins; /* for each step but the views */
    LIST(uint32_t) submit_ends;  /* for each submit, where its part of those ends */
    struct ggml_graph graph;
    struct defined_plan defined;
    struct attribution *attribution; /* made when it is first needed */
    uint64_t key;                    /* of all in the pieces that the description depends on */
};

/* Fills a zeroed plan, up to its encoding. False without memory. */
bool plan_describe(struct plan *plan, const struct piece *pieces, size_t count, bool ggml);

/* A step takes about 300 bytes. The latest plan is kept, however long. */
enum { MAX_PLANS = 64, MAX_KEPT_STEPS = 1 << 17 };

/* Zeroed, it is empty. */
struct plans {
    struct plan *kept[MAX_PLANS]; /* the latest used first */
    size_t count;
};

/* The plan holds until the next call. NULL without memory. */
struct plan *plans_find(struct plans *plans, struct definitions *definitions, const struct piece *pieces, size_t count,
                        bool ggml, uint64_t next_run);

void plans_clear(struct plans *plans);

#endif
