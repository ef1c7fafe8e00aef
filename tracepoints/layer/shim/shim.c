/* Preloaded ahead of libllama. It needs nothing but libc, as every descendant of the traced command loads it. */
#include "tracepoints/layer/shim/shim.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdatomic.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>

#define EXPORTED __attribute__((visibility("default")))

/* A few tokens that all have logits are a draft being checked, and no prompt. */
enum { SEQUENCES = 256, RUNNING_SLOTS = 256, LONGEST_DRAFT = 32 };

/* As llama.h has it. It is passed in memory, so an older, longer one gets through whole. */
struct llama_batch {
    int32_t count;
    const void *tokens, *embeddings, *positions, *sequence_counts;
    const int32_t *const *sequences; /* NULL for all in one */
    const int8_t *logits;            /* NULL for only the last */
    uint64_t older[2];
};

typedef int32_t batch_function(void *context, struct llama_batch batch);
typedef void warmup_function(void *context, bool warmup);

EXPORTED batch_function llama_decode;
EXPORTED batch_function llama_encode;
EXPORTED warmup_function llama_set_warmup;

static _Thread_local struct batch current;
static _Thread_local bool in_batch;
static _Thread_local const void *warming_up; /* a context */
static atomic_uint_fast64_t serials;
static atomic_uint_fast64_t running[RUNNING_SLOTS];

static const struct batch *current_batch(void)
{
    return in_batch ? &current : NULL;
}

static bool is_running(uint64_t serial)
{
    return running[serial % RUNNING_SLOTS] == serial;
}

EXPORTED const struct shim infer_llama_shim_1 = {current_batch, is_running};

static void *find_in(const char *library, const char *name, const void *own)
{
    void *handle = dlopen(library, RTLD_LAZY | RTLD_NOLOAD);
    void *found = handle ? dlsym(handle, name) : NULL;
    if (handle)
        dlclose(handle);
    return found == own ? NULL : found;
}

/* A libllama that came with a plug-in is in no global scope, but is among what that plug-in needs. */
static void *find_real(const char *name, const void *caller, const void *own)
{
    void *found = dlsym(RTLD_NEXT, name);
    Dl_info info;
    return !found && dladdr(caller, &info) ? find_in(info.dli_fname, name, own) : found;
}

struct library {
    size_t skip;
    char path[PATH_MAX];
};

/* No library may be opened from here, so each is fetched by its place. */
static int fetch_library(struct dl_phdr_info *info, size_t size, void *data)
{
    struct library *library = data;
    (void)size;
    if (library->skip--)
        return 0;
    snprintf(library->path, sizeof library->path, "%s", info->dlpi_name);
    return 1;
}

/* After a tail call, the caller seems to be some other library. */
static void *require_real(const char *name, const void *caller, const void *own)
{
    void *found = find_real(name, caller, own);
    for (size_t place = 0; !found; place++) {
        struct library library = {.skip = place};
        if (!dl_iterate_phdr(fetch_library, &library)) {
            fprintf(stderr, "libinfer-llama-shim: %s was called, and no library has it\n", name);
            abort();
        }
        found = find_in(library.path, name, own);
    }
    return found;
}

static int count_unloads(struct dl_phdr_info *info, size_t size, void *count)
{
    (void)size;
    *(uint64_t *)count = info->dlpi_subs;
    return 1;
}

/* It holds for one caller, until any library is unloaded. */
struct binding {
    batch_function *real;
    const void *caller;
    uint64_t unloads;
};

static batch_function *bind_real(struct binding *binding, const char *name, const void *caller, const void *own)
{
    uint64_t unloads = 0;
    dl_iterate_phdr(count_unloads, &unloads);
    if (binding->caller != caller || binding->unloads != unloads)
        *binding = (struct binding){require_real(name, caller, own), caller, unloads};
    return binding->real;
}

static void describe(const struct llama_batch *batch, struct batch *described)
{
    struct {
        uint32_t tokens;
        uint32_t outputs;
    } sequences[SEQUENCES] = {0};
    bool has_prompt = false;
    bool has_decode = false;
    described->tokens = described->outputs = 0;
    for (int32_t i = 0; i < batch->count; i++) {
        uint32_t id = batch->sequences && batch->sequences[i] ? (uint32_t)batch->sequences[i][0] % SEQUENCES : 0;
        bool output = batch->logits ? batch->logits[i] : i == batch->count - 1;
        sequences[id].tokens++;
        sequences[id].outputs += output;
        described->tokens++;
        described->outputs += output;
    }
    for (size_t id = 0; id < SEQUENCES; id++)
        if (sequences[id].tokens)
            *(sequences[id].outputs == sequences[id].tokens && sequences[id].tokens <= LONGEST_DRAFT ? &has_decode
                                                                                                     : &has_prompt) =
                true;
    described->phase = has_decode ? (has_prompt ? "mixed" : "decode") : "prefill";
}

static void name_model(void *context, const void *real)
{
    static _Thread_local const void *named;
    if (context == named)
        return;
    const void *(*get_model)(const void *) = find_real("llama_get_model", real, NULL);
    int32_t (*describe_model)(const void *, char *, size_t) = find_real("llama_model_desc", real, NULL);
    current.model[0] = '\0';
    if (get_model && describe_model)
        describe_model(get_model(context), current.model, sizeof current.model);
    named = context;
}

static int32_t run_batch(batch_function *real, void *context, const struct llama_batch *batch)
{
    describe(batch, &current);
    name_model(context, real);
    if (context == warming_up)
        current.phase = "warmup";
    uint64_t serial = current.serial = ++serials;
    running[serial % RUNNING_SLOTS] = serial;
    in_batch = true;
    int32_t result = real(context, *batch);
    in_batch = false;
    atomic_compare_exchange_strong(&running[serial % RUNNING_SLOTS], &serial, 0);
    return result;
}

#define BATCH_WRAPPER(name)                                                                                            \
    int32_t name(void *context, struct llama_batch batch)                                                              \
    {                                                                                                                  \
        static _Thread_local struct binding binding;                                                                   \
        return run_batch(bind_real(&binding, #name, __builtin_return_address(0), name), context, &batch);              \
    }

BATCH_WRAPPER(llama_decode)
BATCH_WRAPPER(llama_encode)

void llama_set_warmup(void *context, bool warmup)
{
    warmup_function *real = require_real("llama_set_warmup", __builtin_return_address(0), llama_set_warmup);
    warming_up = warmup ? context : NULL;
    real(context, warmup);
}
