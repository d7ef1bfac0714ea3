#include "service/latch.h"

void latch_hold(Latch *latch)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&latch->lock);
    latch->holds++;
}

void latch_release(Latch *latch)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&latch->lock);
    g_assert(latch->holds > 0);
    if (--latch->holds == 0)
        g_cond_broadcast(&latch->opened);
}

bool latch_await(Latch *latch, int64_t deadline_us)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&latch->lock);
    for (bool in_time = true; in_time && latch->holds > 0;)
        in_time = g_cond_wait_until(&latch->opened, &latch->lock, deadline_us);
    return latch->holds == 0;
}

void latch_clear(Latch *latch)
{
    g_cond_clear(&latch->opened);
    g_mutex_clear(&latch->lock);
}
