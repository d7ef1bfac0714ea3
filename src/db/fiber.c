#include "db/fiber.h"

#include <errno.h>
#include <poll.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#include "core/error.h"
#include "core/units.h"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/common_interface_defs.h>
#endif

#define STACK_BYTES ((size_t)1 << 20) /* only what is used takes memory */
#define GUARD_BYTES ((size_t)64 << 10)

/* Somewhere to switch to. */
typedef struct {
    ucontext_t registers;
    const void *stack;
    size_t stack_bytes;
} Context;

struct Fiber {
    FiberHost *host;
    GThreadFunc run;
    void *data;
    char *mapping;
    Context context;
    struct pollfd watched;
    int64_t until_us;
    atomic_bool woken;
    bool returned;
    bool joinable; /* under the host's lock */
};

struct FiberHost {
    GThread *thread;
    Context context;
    GPtrArray *fibers; /* the thread's own */
    int wake_fd;
    atomic_bool stirred; /* since it last looked at its fibers */
    GMutex lock;         /* for the rest */
    GCond changed;
    GPtrArray *arrivals;
    bool stopping;
};

static _Thread_local Fiber *running;

/* AddressSanitizer must be told which stack is in use. `saved` is NULL for one that is left for good. */
static void leave_stack(G_GNUC_UNUSED void **saved, G_GNUC_UNUSED const Context *to)
{
#ifdef __SANITIZE_ADDRESS__
    __sanitizer_start_switch_fiber(saved, to->stack, to->stack_bytes);
#endif
}

static void enter_stack(G_GNUC_UNUSED void *saved, G_GNUC_UNUSED Context *from)
{
#ifdef __SANITIZE_ADDRESS__
    __sanitizer_finish_switch_fiber(saved, &from->stack, &from->stack_bytes);
#endif
}

static void switch_context(Context *from, Context *to)
{
    void *saved = NULL;
    leave_stack(&saved, to);
    swapcontext(&from->registers, &to->registers);
    enter_stack(saved, to);
}

/* Returning from here resumes the host. */
static void begin(void)
{
    Fiber *fiber = running;
    enter_stack(NULL, &fiber->host->context);
    fiber->run(fiber->data);
    fiber->returned = true;
    leave_stack(NULL, &fiber->host->context);
}

static void run_due(FiberHost *host)
{
    int64_t now_us = g_get_monotonic_time();
    for (guint i = 0; i < host->fibers->len;) {
        Fiber *fiber = host->fibers->pdata[i];
        if (fiber->woken || fiber->watched.revents != 0 || now_us >= fiber->until_us) {
            fiber->woken = false;
            running = fiber;
            switch_context(&host->context, &fiber->context);
            running = NULL;
        }
        if (!fiber->returned) {
            i++;
            continue;
        }
        g_ptr_array_remove_index_fast(host->fibers, i);
        g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&host->lock);
        fiber->joinable = true;
        g_cond_broadcast(&host->changed);
    }
}

static void await_events(FiberHost *host)
{
    g_autofree struct pollfd *watched = g_new(struct pollfd, host->fibers->len + 1);
    watched[0] = (struct pollfd){.fd = host->wake_fd, .events = POLLIN};
    int64_t until_us = NEVER;
    for (guint i = 0; i < host->fibers->len; i++) {
        const Fiber *fiber = host->fibers->pdata[i];
        watched[i + 1] = fiber->watched;
        until_us = MIN(until_us, fiber->until_us);
    }
    int64_t left_us = CLAMP(until_us - g_get_monotonic_time(), 0, HOUR);
    /* After a failure no events are set, and fibers still meet their deadlines. */
    poll(watched, host->fibers->len + 1, host->stirred ? 0 : (int)(left_us / MILLISECOND) + 1);
    for (guint i = 0; i < host->fibers->len; i++)
        ((Fiber *)host->fibers->pdata[i])->watched.revents = watched[i + 1].revents;
    eventfd_t count = 0;
    if (watched[0].revents != 0)
        eventfd_read(host->wake_fd, &count);
}

/* False once it is to stop. */
static bool take_arrivals(FiberHost *host)
{
    host->stirred = false;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&host->lock);
    g_ptr_array_extend(host->fibers, host->arrivals, NULL, NULL);
    g_ptr_array_set_size(host->arrivals, 0);
    return !host->stopping;
}

static void *serve(void *data)
{
    for (FiberHost *host = data; take_arrivals(host); await_events(host))
        run_due(host);
    return NULL;
}

static void stir(FiberHost *host)
{
    if (!atomic_exchange(&host->stirred, true) && (running == NULL || running->host != host))
        eventfd_write(host->wake_fd, 1);
}

FiberHost *fiber_host_new(const char *name, GError **error)
{
    int wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (wake_fd < 0) {
        outbox_fail(error, OUTBOX_ERROR_FAILED, "cannot start a thread for connections: %s", g_strerror(errno));
        return NULL;
    }
    FiberHost *host = g_new0(FiberHost, 1);
    host->fibers = g_ptr_array_new();
    host->arrivals = g_ptr_array_new();
    host->wake_fd = wake_fd;
    host->thread = g_thread_new(name, serve, host);
    return host;
}

void fiber_host_free(FiberHost *host)
{
    g_mutex_lock(&host->lock);
    host->stopping = true;
    g_mutex_unlock(&host->lock);
    stir(host);
    g_thread_join(host->thread);
    g_assert(host->fibers->len == 0);
    g_ptr_array_unref(host->fibers);
    g_ptr_array_unref(host->arrivals);
    close(host->wake_fd);
    g_cond_clear(&host->changed);
    g_mutex_clear(&host->lock);
    g_free(host);
}

static void make_context(Fiber *fiber)
{
    fiber->mapping = mmap(NULL, GUARD_BYTES + STACK_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
    if (fiber->mapping == MAP_FAILED || mprotect(fiber->mapping + GUARD_BYTES, STACK_BYTES, PROT_READ | PROT_WRITE) < 0)
        g_error("no memory for a stack: %s", g_strerror(errno));
    ucontext_t *registers = &fiber->context.registers;
    getcontext(registers);
    registers->uc_stack = (stack_t){.ss_sp = fiber->mapping + GUARD_BYTES, .ss_size = STACK_BYTES};
    registers->uc_link = &fiber->host->context.registers;
    makecontext(registers, begin, 0);
    fiber->context.stack = fiber->mapping + GUARD_BYTES;
    fiber->context.stack_bytes = STACK_BYTES;
}

Fiber *fiber_new(FiberHost *host, GThreadFunc run, void *data)
{
    Fiber *fiber = g_new(Fiber, 1);
    *fiber = (Fiber){host, run, data};
    make_context(fiber);
    g_mutex_lock(&host->lock);
    g_ptr_array_add(host->arrivals, fiber);
    g_mutex_unlock(&host->lock);
    stir(host);
    return fiber;
}

void fiber_wake(Fiber *fiber)
{
    fiber->woken = true;
    stir(fiber->host);
}

void fiber_join(Fiber *fiber)
{
    FiberHost *host = fiber->host;
    g_mutex_lock(&host->lock);
    while (!fiber->joinable)
        g_cond_wait(&host->changed, &host->lock);
    g_mutex_unlock(&host->lock);
    munmap(fiber->mapping, GUARD_BYTES + STACK_BYTES);
    g_free(fiber);
}

bool fiber_is_running(void)
{
    return running != NULL;
}

int fiber_wait(int socket, int events, int64_t until_us)
{
    Fiber *fiber = running;
    fiber->watched = (struct pollfd){.fd = socket, .events = (short)events};
    fiber->until_us = until_us;
    switch_context(&fiber->context, &fiber->host->context);
    return fiber->watched.revents;
}

typedef struct {
    void (*run)(void *data);
    void *data;
    Fiber *fiber;
    atomic_bool done;
} Aside;

static void *work_aside(void *data)
{
    Aside *aside = data;
    aside->run(aside->data);
    aside->done = true;
    fiber_wake(aside->fiber);
    return NULL;
}

void fiber_run_aside(void (*run)(void *data), void *data)
{
    if (running == NULL) {
        run(data);
        return;
    }
    Aside aside = {run, data, running};
    GThread *thread = g_thread_new("aside", work_aside, &aside);
    while (!aside.done)
        fiber_wait(-1, 0, NEVER);
    g_thread_join(thread);
}
