#include "model/chat/sandbox.h"

#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

/* The fuzzer sets lower limits, to spend its time on many inputs. */
#ifndef CHAT_MAX_STEPS
#define CHAT_MAX_STEPS 50000000
#define CHAT_MAX_MEBIBYTES 512
#endif

enum { MAX_DEPTH = 400 };

struct allocation {
    struct allocation *next;
    max_align_t data[];
};

infer_status sandbox_run(struct sandbox *box, locale_t locale, void (*fn)(struct sandbox *box, void *user), void *user)
{
    locale_t previous = uselocale(locale);
    if (setjmp(box->exit) == 0)
        fn(box, user);
    uselocale(previous);
    return box->status;
}

void sandbox_release(struct sandbox *box)
{
    for (struct allocation *next; box->allocations; box->allocations = next) {
        next = box->allocations->next;
        free(box->allocations);
    }
}

void sandbox_fail(struct sandbox *box, infer_status status, const char *format, ...)
{
    char cause[ERROR_MAX];
    va_list args;
    va_start(args, format);
    vsnprintf(cause, sizeof cause, format, args);
    va_end(args);
    box->status = box->line ? FAIL(status, "%s, line %u: %s", box->subject, box->line, cause)
                            : FAIL(status, "%s: %s", box->subject, cause);
    longjmp(box->exit, 1);
}

void *sandbox_alloc(struct sandbox *box, size_t count, size_t size)
{
    size_t left = ((size_t)CHAT_MAX_MEBIBYTES << 20) - box->memory, overhead = 2 * sizeof(struct allocation);
    if (left < overhead || count > (left - overhead) / size)
        sandbox_fail(box, INFER_ERROR_LIMIT, "it needs more memory than the limit, %d MiB", CHAT_MAX_MEBIBYTES);
    struct allocation *allocation = calloc(1, sizeof *allocation + count * size);
    if (!allocation)
        sandbox_fail(box, INFER_ERROR_MEMORY, "out of host memory");
    box->memory += overhead + count * size;
    allocation->next = box->allocations;
    box->allocations = allocation;
    return allocation->data;
}

void sandbox_spend(struct sandbox *box, uint64_t work)
{
    box->work += work;
    if (box->work > (uint64_t)CHAT_MAX_STEPS * STEP)
        sandbox_fail(box, INFER_ERROR_LIMIT, "it takes more steps than the limit, %d", CHAT_MAX_STEPS);
}

void sandbox_enter(struct sandbox *box)
{
    sandbox_spend(box, STEP);
    if (++box->depth > MAX_DEPTH)
        sandbox_fail(box, INFER_ERROR_LIMIT, "it nests deeper than the limit, %d", MAX_DEPTH);
}

void sandbox_leave(struct sandbox *box)
{
    box->depth--;
}
