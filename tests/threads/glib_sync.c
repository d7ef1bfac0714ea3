/*
 * Tells ThreadSanitizer what GLib's locks, queues and reference counts order. It cannot see that by itself: they rest
 * on futexes and atomics inside a library that is not instrumented. The linker sends our calls here (--wrap), and each
 * wrapper states only the ordering that the real function gives, so no race is hidden.
 */
#include <glib.h>

/* From the sanitizer's library, whose header only the compiler has, and not the linter. */
void acquire(void *address) __asm__("__tsan_acquire");
void release(void *address) __asm__("__tsan_release");
void AnnotateIgnoreWritesBegin(const char *file, int line);
void AnnotateIgnoreWritesEnd(const char *file, int line);

/* Declares real_NAME as GLib's function, and starts the definition of what stands in for it. */
#define WRAP(type, name, parameters)                         \
    type real_##name parameters __asm__("__real_" #name);    \
    type wrapped_##name parameters __asm__("__wrap_" #name); \
    type wrapped_##name parameters

WRAP(void, g_mutex_lock, (GMutex * mutex))
{
    real_g_mutex_lock(mutex);
    acquire(mutex);
}

WRAP(void, g_mutex_unlock, (GMutex * mutex))
{
    release(mutex);
    real_g_mutex_unlock(mutex);
}

WRAP(void, g_cond_wait, (GCond * cond, GMutex *mutex))
{
    release(mutex);
    real_g_cond_wait(cond, mutex);
    acquire(mutex);
}

WRAP(gboolean, g_cond_wait_until, (GCond * cond, GMutex *mutex, gint64 end_us))
{
    release(mutex);
    gboolean signalled = real_g_cond_wait_until(cond, mutex, end_us);
    acquire(mutex);
    return signalled;
}

/* A push allocates a list node that the popping thread frees, both under the queue's own lock. It runs none of ours. */
WRAP(void, g_async_queue_push, (GAsyncQueue * queue, void *item))
{
    release(queue);
    AnnotateIgnoreWritesBegin(__FILE__, __LINE__);
    real_g_async_queue_push(queue, item);
    AnnotateIgnoreWritesEnd(__FILE__, __LINE__);
}

static void *popped(GAsyncQueue *queue, void *item)
{
    if (item != NULL)
        acquire(queue);
    return item;
}

WRAP(void *, g_async_queue_pop, (GAsyncQueue * queue))
{
    return popped(queue, real_g_async_queue_pop(queue));
}

WRAP(void *, g_async_queue_try_pop, (GAsyncQueue * queue))
{
    return popped(queue, real_g_async_queue_try_pop(queue));
}

WRAP(void *, g_async_queue_timeout_pop, (GAsyncQueue * queue, guint64 timeout_us))
{
    return popped(queue, real_g_async_queue_timeout_pop(queue, timeout_us));
}

typedef struct {
    GFunc function;
    void *data;
} PoolWork;

static void run_pooled(void *item, void *data)
{
    PoolWork *work = data;
    acquire(item);
    work->function(item, work->data);
    release(work);
}

WRAP(GThreadPool *, g_thread_pool_new, (GFunc function, void *data, int threads, gboolean exclusive, GError **error))
{
    return real_g_thread_pool_new(run_pooled, g_memdup2(&(PoolWork){function, data}, sizeof(PoolWork)), threads,
                                  exclusive, error);
}

WRAP(gboolean, g_thread_pool_push, (GThreadPool * pool, void *item, GError **error))
{
    release(item);
    AnnotateIgnoreWritesBegin(__FILE__, __LINE__);
    gboolean pushed = real_g_thread_pool_push(pool, item, error);
    AnnotateIgnoreWritesEnd(__FILE__, __LINE__);
    return pushed;
}

WRAP(void, g_thread_pool_free, (GThreadPool * pool, gboolean immediate, gboolean wait))
{
    AnnotateIgnoreWritesBegin(__FILE__, __LINE__); /* the pool's last thread may be the one to free it */
    PoolWork *work = pool->user_data;
    real_g_thread_pool_free(pool, immediate, wait);
    AnnotateIgnoreWritesEnd(__FILE__, __LINE__);
    if (wait) {
        acquire(work);
        g_free(work);
    }
}

typedef struct {
    GOnce *once;
    GThreadFunc function;
    void *data;
} OnceWork;

/* The g_once macro, which is instrumented, reads the status with an acquiring load. */
static void *run_once(void *data)
{
    OnceWork *work = data;
    void *result = work->function(work->data);
    release((void *)&work->once->status);
    return result;
}

WRAP(void *, g_once_impl, (GOnce * once, GThreadFunc function, void *data))
{
    void *result = real_g_once_impl(once, run_once, &(OnceWork){once, function, data});
    acquire((void *)&once->status);
    return result;
}

static _Thread_local GDestroyNotify clear_box;

static void clear_last_reference(void *box)
{
    acquire(box);
    if (clear_box != NULL)
        clear_box(box);
}

WRAP(void, g_atomic_rc_box_release_full, (void *box, GDestroyNotify clear))
{
    release(box);
    clear_box = clear;
    real_g_atomic_rc_box_release_full(box, clear_last_reference);
}

/* GLib allocates the lock on its error domains at the first error, and publishes it with an atomic of its own. */
__attribute__((constructor)) static void make_first_error(void)
{
    g_error_free(g_error_new_literal(G_FILE_ERROR, G_FILE_ERROR_FAILED, "before any thread"));
}
