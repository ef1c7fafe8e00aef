#include "tracepoints/layer/markers.h"

#include "tracepoints/base/support.h"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <stdatomic.h>

/* How a global of ggml's Vulkan backend begins. It is no stable interface, so every member is checked. */
struct ggml_instance {
    const void *instance;
    _Atomic unsigned char markers;
    unsigned char padding[sizeof(void *) - 1];
    const void *marker_functions[6];
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic(struct ggml_instance *) found;
static int wishes[MARKER_WISHES];
static unsigned unnamed;
static _Thread_local enum marker_wish own_wish;

static bool is_of_the_loader(const void *function)
{
    Dl_info info;
    return dladdr(function, &info) && strstr(info.dli_fname, "libvulkan");
}

/* ggml finds the functions only with its flag set, so the flag is the one byte before them that is not 0.
 * A sanitizer forbids looking between a program's globals. */
__attribute__((no_sanitize("address", "thread"))) static bool fits(const struct ggml_instance *at, const void *instance)
{
    bool fitting = at->instance == instance && at->markers == 1;
    for (size_t i = 0; fitting && i < LENGTH_OF(at->padding); i++)
        fitting = !at->padding[i];
    for (size_t i = 0; fitting && i < LENGTH_OF(at->marker_functions); i++)
        fitting = is_of_the_loader(at->marker_functions[i]);
    return fitting;
}

struct search {
    const ElfW(Phdr) * segment;
    uintptr_t base;
    const char *path;
};

/* A library's last writable segment has its variables. */
static int find_variables(struct dl_phdr_info *library, size_t size, void *user)
{
    (void)size;
    struct search *search = user;
    for (size_t i = 0; strstr(library->dlpi_name, "libggml-vulkan") && i < library->dlpi_phnum; i++)
        if (library->dlpi_phdr[i].p_type == PT_LOAD && library->dlpi_phdr[i].p_flags & PF_W)
            *search = (struct search){&library->dlpi_phdr[i], library->dlpi_addr, library->dlpi_name};
    return search->segment != NULL;
}

/* It starts as zeros, so it lies past the part of the segment that comes from the file.
 * ggml never destroys its instance, so nothing would tell that the library is gone: it is kept loaded. */
static struct ggml_instance *search_for(const void *instance)
{
    struct search search = {0};
    if (!instance || !dl_iterate_phdr(find_variables, &search))
        return NULL;
    uintptr_t start = search.base + search.segment->p_vaddr;
    uintptr_t at = (start + search.segment->p_filesz + sizeof at - 1) / sizeof at * sizeof at;
    for (; at + sizeof(struct ggml_instance) <= start + search.segment->p_memsz; at += sizeof at) {
        struct ggml_instance *candidate = (struct ggml_instance *)at; /* NOLINT(performance-no-int-to-ptr) */
        if (fits(candidate, instance))
            return dlopen(search.path, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE) ? candidate : NULL;
    }
    return NULL;
}

void markers_find(const void *instance)
{
    if (instance && found)
        return;
    struct ggml_instance *globals = search_for(instance);
    pthread_mutex_lock(&lock);
    found = globals;
    pthread_mutex_unlock(&lock);
}

static void apply_and_unlock(void)
{
    if (found)
        atomic_store_explicit(&found->markers, unnamed || wishes[MARKERS_ON] || !wishes[MARKERS_OFF],
                              memory_order_relaxed);
    pthread_mutex_unlock(&lock);
}

void markers_wish(enum marker_wish wish)
{
    if (wish == own_wish || (!found && wish != MARKERS_ANY))
        return;
    pthread_mutex_lock(&lock);
    wishes[own_wish]--;
    wishes[own_wish = wish]++;
    apply_and_unlock();
}

enum marker_wish markers_wished(void)
{
    return own_wish;
}

void markers_await_name(void)
{
    pthread_mutex_lock(&lock);
    unnamed++;
    apply_and_unlock();
}

void markers_note_name(void)
{
    pthread_mutex_lock(&lock);
    unnamed -= unnamed > 0;
    apply_and_unlock();
}
