/* What a template is parsed and run in. The sandbox owns all memory, enforces the limits, and ends the work at its
 * first failure with longjmp(), so that no code inside it checks a status or frees anything. */
#ifndef MODEL_CHAT_SANDBOX_H
#define MODEL_CHAT_SANDBOX_H

#include <infer/core.h>

#include <locale.h>
#include <setjmp.h>

/* Work is counted in characters read or written. Anything else that a template does is a step. */
enum { STEP = 16 };

/* Start from zeros. */
struct sandbox {
    struct allocation *allocations;
    size_t memory;
    uint64_t work;
    unsigned depth;
    const char *subject; /* with `line`, what a failure is blamed on */
    unsigned line;
    infer_status status;
    jmp_buf exit;
};

/* `locale` is the thread's meanwhile. What `fn` allocates lives until sandbox_release(). */
infer_status sandbox_run(struct sandbox *box, locale_t locale, void (*fn)(struct sandbox *box, void *user), void *user);
void sandbox_release(struct sandbox *box);

_Noreturn void sandbox_fail(struct sandbox *box, infer_status status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
#define SYNTAX_ERROR(box, ...) sandbox_fail(box, INFER_ERROR_FORMAT, __VA_ARGS__)
#define UNSUPPORTED(box, ...) sandbox_fail(box, INFER_ERROR_UNSUPPORTED, __VA_ARGS__)
/* The template cannot work with these messages or variables. */
#define RUN_ERROR(box, ...) sandbox_fail(box, INFER_ERROR_ARGUMENT, __VA_ARGS__)

/* The memory is zeroed. */
void *sandbox_alloc(struct sandbox *box, size_t count, size_t size);
void sandbox_spend(struct sandbox *box, uint64_t work);

/* Every recursion goes between these two. Entering costs a step. */
void sandbox_enter(struct sandbox *box);
void sandbox_leave(struct sandbox *box);

#endif
