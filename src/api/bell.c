#include <errno.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "api/internal.h"
#include "core/error.h"

struct Bell {
    int fd;
    GMutex lock; /* for the rest */
    GPtrArray *calls;
    bool has_rung;
    bool dozing; /* so that the answers of one commit cost one wake-up */
    bool closed;
};

Bell *bell_new(GError **error)
{
    int fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (fd < 0) {
        outbox_fail(error, OUTBOX_ERROR_FAILED, "cannot start the API: %s", g_strerror(errno));
        return NULL;
    }
    Bell *bell = g_atomic_rc_box_new0(Bell);
    bell->fd = fd;
    bell->calls = g_ptr_array_new_with_free_func((GDestroyNotify)call_unref);
    return bell;
}

Bell *bell_ref(Bell *bell)
{
    return g_atomic_rc_box_acquire(bell);
}

static void bell_clear(void *data)
{
    Bell *bell = data;
    close(bell->fd);
    g_ptr_array_unref(bell->calls);
    g_mutex_clear(&bell->lock);
}

void bell_unref(Bell *bell)
{
    g_atomic_rc_box_release_full(bell, bell_clear);
}

int bell_fd(const Bell *bell)
{
    return bell->fd;
}

void bell_ring(Bell *bell, ApiCall *call)
{
    g_mutex_lock(&bell->lock);
    if (call != NULL && !bell->closed)
        g_ptr_array_add(bell->calls, g_steal_pointer(&call));
    /* Under the lock, since the call that keeps the bell alive is no longer ours. */
    if (bell->dozing)
        eventfd_write(bell->fd, 1);
    bell->dozing = false;
    bell->has_rung = true;
    g_mutex_unlock(&bell->lock);
    g_clear_pointer(&call, call_unref);
}

bool bell_doze(Bell *bell)
{
    g_mutex_lock(&bell->lock);
    bool dozing = bell->dozing = !bell->has_rung;
    g_mutex_unlock(&bell->lock);
    return dozing;
}

GPtrArray *bell_take(Bell *bell, GPtrArray *empty)
{
    g_mutex_lock(&bell->lock);
    GPtrArray *calls = bell->calls;
    bell->calls = empty;
    bell->dozing = bell->has_rung = false;
    g_mutex_unlock(&bell->lock);
    return calls;
}

void bell_close(Bell *bell)
{
    g_mutex_lock(&bell->lock);
    bell->closed = true;
    g_mutex_unlock(&bell->lock);
    g_ptr_array_set_size(bell->calls, 0);
}
