#include "failing_malloc.h"

#include <errno.h>
#include <stdlib.h>

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define REAL(name) __interceptor_##name
#else
#define REAL(name) __libc_##name
#endif

void *REAL(malloc)(size_t size);
void *REAL(calloc)(size_t nmemb, size_t size);
void *REAL(realloc)(void *ptr, size_t size);

/* The sanitizers allocate before they can check anything. */
#define UNCHECKED __attribute__((no_sanitize("address", "thread", "undefined")))

static volatile long countdown;

void fail_allocation(long nth)
{
    countdown = nth;
}

bool allocation_has_failed(void)
{
    return countdown == 0;
}

UNCHECKED static bool fails(void)
{
    if (countdown == 0 || --countdown > 0)
        return false;
    errno = ENOMEM;
    return true;
}

UNCHECKED void *malloc(size_t size)
{
    return fails() ? NULL : REAL(malloc)(size);
}

UNCHECKED void *calloc(size_t nmemb, size_t size)
{
    return fails() ? NULL : REAL(calloc)(nmemb, size);
}

UNCHECKED void *realloc(void *ptr, size_t size)
{
    return fails() ? NULL : REAL(realloc)(ptr, size);
}
